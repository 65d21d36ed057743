package listcmd

import (
	"bytes"
	"cmp"

	"shoal/internal/commands/ordered"
	"shoal/internal/data/pack"
	"shoal/internal/engine"
)

func editCommands() []*engine.Spec {
	inserted, removed := engine.FirstKey(engine.RW|engine.Inserts), engine.FirstKey(engine.RW|engine.Deletes)
	pushing := func(name string, tail, creates bool, summary string) *engine.Spec {
		return &engine.Spec{
			Name: name, Arity: -3, Flags: growing | engine.Fast, Keys: inserted, Summary: summary,
			Run: func(c *engine.Call) error { return push(c, tail, creates) },
		}
	}
	return []*engine.Spec{
		pushing("LPUSH", false, true, "Adds elements at the head of a list."),
		pushing("RPUSH", true, true, "Adds elements at the tail of a list."),
		pushing("LPUSHX", false, false, "Adds elements at the head of a list that is there."),
		pushing("RPUSHX", true, false, "Adds elements at the tail of a list that is there."),
		{Name: "LINSERT", Arity: 5, Flags: growing, Keys: inserted, Summary: "Adds an element before or after another.", Run: linsert},
		{Name: "LSET", Arity: 4, Flags: growing, Keys: engine.FirstKey(engine.RW | engine.Updates), Summary: "Replaces the element at an index.", Run: lset, Difference: "An index near -2^63 is out of range; in Valkey it wraps around."},
		{Name: "LREM", Arity: 4, Flags: engine.Write, Keys: removed, Summary: "Removes elements that equal a string.", Run: lrem},
		{Name: "LTRIM", Arity: 4, Flags: engine.Write, Keys: removed, Summary: "Keeps only the elements between two indexes.", Run: ltrim},
	}
}

func push(c *engine.Call, tail, creates bool) error {
	l, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	if creates || l.Len() > 0 {
		for _, element := range c.Args[2:] {
			l.Push(element, tail)
		}
	}
	c.Reply.Count(l.Len())
	l.save(c, onPush(tail))
	return nil
}

func linsert(c *engine.Call) error {
	after := c.Is(2, "AFTER")
	if !after && !c.Is(2, "BEFORE") {
		return engine.ErrSyntax
	}
	l, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	if l.Len() == 0 {
		c.Reply.Int(0)
		l.Close()
		return nil
	}
	pivot, cursor := pack.Append(nil, c.Args[3]), l.End(false)
	for i := range l.Len() {
		if bytes.Equal(cursor.Next(), pivot) {
			if after {
				i++
			}
			l.Insert(i, c.Args[4])
			c.Reply.Count(l.Len())
			l.save(c, onInsert)
			return nil
		}
	}
	c.Reply.Int(-1)
	l.Close()
	return nil
}

func lset(c *engine.Call) error {
	l, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	index, err := c.Int(2)
	switch i, inRange := position(index, l.List); {
	case l.Len() == 0:
		err = engine.ErrNoSuchKey
	case err != nil:
	case !inRange:
		err = engine.Error("ERR index out of range")
	default:
		l.Set(i, c.Args[3])
		l.save(c, onSet)
		return c.OK()
	}
	l.Close()
	return err
}

func lrem(c *engine.Call) error {
	count, err := signedCount(c, 2)
	if err != nil {
		return err
	}
	l, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	removed := l.Remove(c.Args[3], cmp.Or(int(max(count, -count)), l.Len()), count < 0)
	if c.Reply.Count(removed); removed > 0 {
		l.save(c, onRemove)
	} else {
		l.Close()
	}
	return nil
}

func ltrim(c *engine.Call) error {
	first, firstErr := c.Int(2)
	last, lastErr := c.Int(3)
	if err := cmp.Or(firstErr, lastErr); err != nil {
		return err
	}
	l, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	c.Reply.OK()
	switch start, count := ordered.Clamp(first, last, l.Len()); count {
	case l.Len():
		if count > 0 {
			c.Notify(onTrim, l.key)
		}
		l.Close()
	case 0:
		l.Close()
		c.DeleteEmptied(onTrim, l.key)
	default:
		l.Drop(start, false)
		l.Drop(l.Len()-count, true)
		l.save(c, onTrim)
	}
	return nil
}
