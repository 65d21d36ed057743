package setcmd

import (
	"shoal/internal/commands/members"
	"shoal/internal/data/set"
	"shoal/internal/engine"
)

const (
	errNoKeys        engine.Error = "ERR numkeys should be greater than 0"
	errTooFewKeys    engine.Error = "ERR Number of keys can't be greater than number of args"
	errNegativeLimit engine.Error = "ERR LIMIT can't be negative"
)

// operation fills an empty set from others.
type operation func(result *set.Set, sets []*set.Set)

func algebraCommands() []*engine.Spec {
	const source = engine.RO | engine.Reads
	replying := func(name, what string, run func(*engine.Call) error, split rule) *engine.Spec {
		return &engine.Spec{
			Name: name, Arity: -2, Flags: engine.ReadOnly, Keys: []engine.KeySpec{engine.KeysFrom(1, source)}, Tips: members.AnyOrder,
			Run: run, Split: split, Summary: "Returns the members " + what + ".",
		}
	}
	storing := func(name, what string, op operation, split rule) *engine.Spec {
		return &engine.Spec{
			Name: name, Arity: -3, Flags: engine.Write | engine.DenyOOM,
			Keys: []engine.KeySpec{engine.Key(1, engine.OW|engine.Updates), engine.KeysFrom(2, source)},
			Run:  op.store, Split: split, Summary: "Stores the members " + what + ".",
		}
	}
	const all, either, first = "that all the sets have", "that any of the sets has", "that only the first set has"
	return []*engine.Spec{
		replying("SINTER", all, sinter, splitIntersection),
		replying("SUNION", either, operation((*set.Set).AddUnion).reply, engine.Gather),
		replying("SDIFF", first, operation((*set.Set).AddDifference).reply, splitDifference),
		storing("SINTERSTORE", all, (*set.Set).AddIntersection, splitIntersection),
		storing("SUNIONSTORE", either, (*set.Set).AddUnion, engine.Gather),
		storing("SDIFFSTORE", first, (*set.Set).AddDifference, splitDifference),
		{
			Name: "SINTERCARD", Arity: -3, Flags: engine.ReadOnly, Keys: []engine.KeySpec{engine.CountedKeys(1, source)},
			Run: sintercard, Split: splitIntersection, Summary: "Counts the members " + all + ".",
		},
	}
}

func readAll(c *engine.Call, keys [][]byte) ([]*set.Set, error) {
	sets, views := make([]*set.Set, len(keys)), make([]set.Set, len(keys))
	for i, key := range keys {
		sets[i] = &views[i]
		if err := read(c, key, sets[i]); err != nil {
			return nil, err
		}
	}
	return sets, nil
}

// apply fills result, which is meant for the command's first key.
func (op operation) apply(c *engine.Call, result *set.Set, keys [][]byte) error {
	sets, err := readAll(c, keys)
	if err == nil {
		result.Allow(c.Keys.Heap(c.Args[1]), &c.Settings.Encodings)
		op(result, sets)
	}
	return err
}

func (op operation) reply(c *engine.Call) error {
	var result set.Set
	if err := op.apply(c, &result, c.Args[1:]); err != nil {
		return err
	}
	writeMembers(c, &result)
	result.Discard()
	return nil
}

func (op operation) store(c *engine.Call) error {
	var result edited
	if err := op.apply(c, &result.Set, c.Args[2:]); err != nil {
		return err
	}
	c.Reply.Count(result.Len())
	if result.Len() == 0 {
		result.Discard()
		c.Delete(c.Args[1])
	} else {
		result.save(c, onStore(c), c.Args[1])
	}
	return nil
}

func sinter(c *engine.Call) error {
	sets, err := readAll(c, c.Args[1:])
	if err != nil {
		return err
	}
	start, count := c.Reply.Mark(), 0
	for member := range set.Intersection(sets) {
		c.Reply.Bulk(member)
		count++
	}
	c.Reply.SetAt(start, count)
	return nil
}

func sintercard(c *engine.Call) error {
	keys, err := c.Int(1)
	if err != nil || keys < 1 {
		return errNoKeys
	}
	if keys > int64(len(c.Args)-2) {
		return errTooFewKeys
	}
	var limit, count int64
	for i := 2 + int(keys); i < len(c.Args); i += 2 {
		if !c.Is(i, "LIMIT") || i+1 == len(c.Args) {
			return engine.ErrSyntax
		}
		if limit, err = c.Int(i + 1); err != nil || limit < 0 {
			return errNegativeLimit
		}
	}
	sets, err := readAll(c, c.Args[2:2+keys])
	if err != nil {
		return err
	}
	for range set.Intersection(sets) {
		if count++; count == limit {
			break
		}
	}
	c.Reply.Int(count)
	return nil
}
