// Package sortcmd holds SORT, which reads lists, sets and sorted sets alike. It
// may import whatever a command family may.
package sortcmd

import (
	"bytes"
	"cmp"
	"slices"

	"shoal/internal/data"
	"shoal/internal/data/list"
	"shoal/internal/data/value"
	"shoal/internal/data/zset"
	"shoal/internal/engine"
)

// Commands returns the family.
func Commands() []*engine.Spec {
	read := []engine.KeySpec{engine.Key(1, engine.RO|engine.Reads), {Access: engine.RO | engine.Reads}}
	const (
		categories = engine.CollectionCategories | engine.DangerousCategory
		difference = "`ALPHA` compares bytes, whatever the locale, and elements that tie are in their own order. " +
			"With a `*` in a pattern, it waits for every slot."
	)
	return []*engine.Spec{{
		Name: "SORT", Arity: -2, Flags: engine.Write | engine.DenyOOM, Group: engine.Generic, Categories: categories,
		Keys: append(slices.Clone(read), engine.KeySpec{Access: engine.OW | engine.Updates}), FindKeys: findKeys, Refine: engine.When(hasPattern, engine.WholeKeyspace),
		Summary: "Sorts a list, a set or a sorted set, and returns or stores the result.", Difference: difference,
		Run: sort,
	}, {
		Name: "SORT_RO", Arity: -2, Flags: engine.ReadOnly, Group: engine.Generic, Categories: categories,
		Keys: read, FindKeys: func(dst, args [][]byte) [][]byte { return append(dst, args[1]) }, Refine: engine.When(hasPattern, engine.WholeKeyspace),
		Summary: "SORT without STORE.", Difference: difference,
		Run: sort,
	}}
}

// item is small enough for a comparison to get two in registers.
type item struct {
	element []byte
	// It is sorted by one of these, or by its element. A nil text comes before any other.
	text   *[]byte
	number float64
}

func sort(c *engine.Call) error {
	o, err := parse(c)
	if err != nil {
		return err
	}
	var items []item
	v, found := c.Keys.Get(c.Args[1])
	if !found {
		c.Missed(c.Args[1])
	}
	if found {
		elements := data.Of(v.Type).Elements
		if elements == nil {
			return engine.ErrWrongType
		}
		items = make([]item, 0, data.Of(v.Type).Len(v))
		block := []byte{}
		for element := range elements(v) {
			if len(element) > cap(block)-len(block) {
				block = make([]byte, 0, max(len(element), min(16*(cap(items)-len(items)), 64<<10)))
			}
			block = append(block, element...)
			items = append(items, item{element: slices.Clip(block[len(block)-len(element):])})
		}
	}
	if o.unsorted && (o.stores || c.InScript()) && v.Type == value.Set { // a set has no order of its own for a write to rest on
		o.unsorted, o.alphabetic, o.by = false, true, nil
	}
	if !o.unsorted {
		if err := o.order(c, items); err != nil {
			return err
		}
	}
	if o.descending && (!o.unsorted || v.Type != value.Set) {
		slices.Reverse(items)
	}
	if items = items[min(max(0, o.offset), int64(len(items))):]; o.count >= 0 {
		items = items[:min(o.count, int64(len(items)))]
	}
	if o.gets == nil {
		o.gets = []pattern{pattern(itself)}
	}
	results, err := o.results(c, items)
	if err != nil {
		return err
	}
	if err := c.Keys.Fault(); err != nil { // a pattern has met a value that the disk does not give
		return err
	}
	if o.stores {
		store(c, o.store, results)
		return nil
	}
	c.Reply.Array(len(results))
	for _, result := range results {
		if result == nil {
			c.Reply.Null()
		} else {
			c.Reply.Bulk(result)
		}
	}
	return nil
}

// results returns what each GET names for each item.
func (o *options) results(c *engine.Call, items []item) ([][]byte, error) {
	const overhead = 24 // of a slice
	results, size := make([][]byte, 0, len(items)), 0
	for _, it := range items {
		for _, get := range o.gets {
			result := get.lookup(c, it.element)
			if results = append(results, result); len(o.gets) == 1 && string(get) == itself {
				continue // the collection bounds these
			}
			size += overhead + len(result)
			if err := c.CheckSize(size); err != nil {
				return nil, err
			}
		}
	}
	return results, nil
}

func (o *options) order(c *engine.Call, items []item) error {
	for i := range items {
		text := items[i].element
		if o.by != nil {
			text = o.by.lookup(c, text)
		}
		if o.alphabetic {
			if o.by != nil && text != nil {
				items[i].text = new(text)
			}
		} else if len(text) > 0 {
			number, ok := zset.ReadScore(bytes.TrimLeft(text, " \t\n\v\f\r"), c.Replaying())
			if !ok {
				return engine.Error("ERR One or more scores can't be converted into double")
			}
			items[i].number = number
		}
	}
	slices.SortFunc(items, o.comparison())
	return nil
}

func (o *options) comparison() func(a, b item) int {
	switch {
	case !o.alphabetic:
		return func(a, b item) int {
			if a.number != b.number {
				return cmp.Compare(a.number, b.number)
			}
			return bytes.Compare(a.element, b.element)
		}
	case o.by == nil:
		return func(a, b item) int { return bytes.Compare(a.element, b.element) }
	}
	return func(a, b item) int {
		switch {
		case a.text == nil && b.text == nil:
			return bytes.Compare(a.element, b.element)
		case a.text == nil:
			return -1
		case b.text == nil:
			return 1
		}
		return cmp.Or(bytes.Compare(*a.text, *b.text), bytes.Compare(a.element, b.element))
	}
}

// store logs the result itself, since a replica may break ties in another way.
func store(c *engine.Call, key []byte, results [][]byte) {
	c.Reply.Count(len(results))
	if _, found := c.Keys.Stat(key); found {
		c.LogCommand("DEL", key)
	}
	if len(results) == 0 {
		c.Delete(key)
		return
	}
	l := list.Edit(value.Value{}, c.Keys.Heap(key), list.Limit(c.Settings.ListMaxListpackSize))
	defer l.Close()
	for _, result := range results {
		l.Push(result, true)
	}
	c.Keys.Put(key, l.Value(0))
	c.Notify(onStore, key)
	if log := c.Log(2 + len(results)); log != nil {
		log.BulkString("RPUSH")
		log.Bulk(key)
		for _, result := range results {
			log.Bulk(result)
		}
	}
}
