package setcmd

import (
	"shoal/internal/commands/members"
	"shoal/internal/data/set"
	"shoal/internal/data/value"
	"shoal/internal/engine"
)

func memberCommands() []*engine.Spec {
	const reads, writes = engine.ReadOnly | engine.Fast, engine.Write | engine.Fast
	content, shape := engine.FirstKey(engine.RO|engine.Reads), engine.FirstKey(engine.RO)
	return []*engine.Spec{
		{
			Name: "SADD", Arity: -3, Member: 2, Flags: writes | engine.DenyOOM, Keys: engine.FirstKey(engine.RW | engine.Inserts),
			Run: sadd, Summary: "Adds members to a set.",
		},
		{
			Name: "SREM", Arity: -3, Member: 2, Flags: writes, Keys: engine.FirstKey(engine.RW | engine.Deletes),
			Run: srem, Summary: "Removes members from a set.",
		},
		{
			Name: "SMOVE", Arity: 4, Flags: writes,
			Keys: []engine.KeySpec{engine.Key(1, engine.RW|engine.Reads|engine.Deletes), engine.Key(2, engine.RW|engine.Inserts)},
			Run:  smove, Split: splitMove, Summary: "Moves a member to another set.",
		},
		{Name: "SCARD", Arity: 2, Flags: reads, Keys: shape, Run: scard, Summary: "Counts the members of a set."},
		{Name: "SISMEMBER", Arity: 3, Member: 2, Flags: reads, Keys: shape, Run: sismember, Summary: "Tells whether a set has a member."},
		{Name: "SMISMEMBER", Arity: -3, Flags: reads, Keys: content, Run: smismember, Summary: "Tells which of several members a set has."},
		{
			Name: "SMEMBERS", Arity: 2, Flags: engine.ReadOnly, Keys: content, Tips: members.AnyOrder,
			Run: smembers, Summary: "Returns every member of a set.",
		},
		{
			Name: "SSCAN", Arity: -3, Flags: engine.ReadOnly, Keys: content, Tips: members.AnyOutput,
			Run: sscan, Summary: "Goes through the members of a set, a few at a time.",
		},
	}
}

func sadd(c *engine.Call) error {
	var s edited
	if err := s.open(c, c.Args[1]); err != nil {
		return err
	}
	added := s.AddAll(c.Args[2:])
	if added > 0 {
		s.save(c, onAdd, c.Args[1])
	}
	c.Reply.Count(added)
	return nil
}

func srem(c *engine.Call) error {
	var s edited
	if err := s.open(c, c.Args[1]); err != nil {
		return err
	}
	removed := members.Remove(c.Args[2:], s.Remove)
	if removed > 0 {
		s.save(c, onRemove, c.Args[1])
	}
	c.Reply.Count(removed)
	return nil
}

func smove(c *engine.Call) error {
	from, to, member := c.Args[1], c.Args[2], c.Args[3]
	var source, target edited
	if err := source.open(c, from); err != nil {
		return err
	}
	if source.Len() == 0 || string(from) == string(to) {
		c.Reply.Flag(source.Has(member))
		return nil
	}
	if err := target.open(c, to); err != nil {
		return err
	}
	moved := source.Remove(member)
	if moved {
		source.save(c, onRemove, from)
		if target.Add(member) {
			target.save(c, onAdd, to)
		}
	}
	c.Reply.Flag(moved)
	return nil
}

func scard(c *engine.Call) error {
	var s set.Set
	if err := read(c, c.Args[1], &s); err != nil {
		return err
	}
	c.Reply.Count(s.Len())
	return nil
}

func sismember(c *engine.Call) error {
	var s set.Set
	if err := read(c, c.Args[1], &s); err != nil {
		return err
	}
	c.Reply.Flag(s.Has(c.Args[2]))
	return nil
}

func smismember(c *engine.Call) error {
	var s set.Set
	if err := read(c, c.Args[1], &s); err != nil {
		return err
	}
	c.Reply.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		c.Reply.Flag(s.Has(member))
	}
	return nil
}

func smembers(c *engine.Call) error {
	var s set.Set
	if err := read(c, c.Args[1], &s); err != nil {
		return err
	}
	writeMembers(c, &s)
	return nil
}

func sscan(c *engine.Call) error {
	return members.Scan(c, value.Set, func(v value.Value, page *members.Page) uint64 {
		var s set.Set
		s.Open(&v)
		return s.Scan(page.Cursor, page.Count, func(member []byte) { page.Add(member, nil) })
	})
}
