// Package listcmd holds the commands on lists. It may import whatever a command
// family may.
package listcmd

import (
	"slices"

	"shoal/internal/data/list"
	"shoal/internal/data/pack"
	"shoal/internal/data/value"
	"shoal/internal/engine"
)

const growing = engine.Write | engine.DenyOOM

// Commands returns the family.
func Commands() []*engine.Spec {
	specs := slices.Concat(readCommands(), editCommands(), popCommands(), moveCommands())
	for _, spec := range specs {
		spec.Group = engine.Lists
	}
	return specs
}

// read opens the list at the first key. A missing key gives an empty list. Unless
// there is an error, the caller must close it.
func read(c *engine.Call) (*list.List, error) {
	v, _, err := c.Get(c.Args[1], value.List)
	if err != nil {
		return nil, err
	}
	return list.Read(v), nil
}

// edited is a list that is open for changing. It must be saved or closed.
type edited struct {
	*list.List
	key      []byte
	expireAt int64
}

func edit(c *engine.Call, key []byte) (edited, error) {
	v, _, err := c.Edit(key, value.List)
	if err != nil {
		return edited{}, err
	}
	return edited{list.Edit(v, c.Keys.Heap(key), list.Limit(c.Settings.ListMaxListpackSize)), key, v.ExpireAt}, nil
}

// save stores the list, or deletes its key if it is empty, and closes it.
func (l edited) save(c *engine.Call, event engine.Event) {
	if l.Len() == 0 {
		c.DeleteEmptied(event, l.key)
	} else {
		c.Keys.Put(l.key, l.Value(l.expireAt))
		c.Notify(event, l.key)
	}
	l.Close()
}

// replyWith replies with the n elements from a cursor on, without announcing them.
func replyWith(c *engine.Call, cursor list.Cursor, n int, backward bool) {
	var digits pack.Digits
	for range n {
		c.Reply.Bulk(cursor.Step(backward).Text(&digits))
	}
}

// position turns an index that counts from the end if negative into one from the head.
func position(index int64, l *list.List) (i int, inRange bool) {
	if index < 0 {
		index += int64(l.Len())
	}
	return int(index), index >= 0 && index < int64(l.Len())
}
