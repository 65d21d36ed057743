// Package stringcmd holds the commands on strings. It may import whatever a
// command family may.
package stringcmd

import (
	"slices"

	"shoal/internal/data/value"
	"shoal/internal/engine"
)

const (
	reading = engine.ReadOnly | engine.Fast
	writing = engine.Write | engine.DenyOOM

	keyRead    = engine.RO | engine.Reads
	keyUpdated = engine.RW | engine.Reads | engine.Updates
)

// Commands returns the family.
func Commands() []*engine.Spec {
	specs := slices.Concat(getCommands(), setCommands(), rangeCommands(), counterCommands(), lcsCommands(), compareCommands(), leaseCommands())
	for _, spec := range specs {
		spec.Group = engine.Strings
	}
	return specs
}

func getCommands() []*engine.Spec {
	return []*engine.Spec{{
		Name: "GET", Arity: 2, Flags: reading, Keys: engine.FirstKey(keyRead),
		Summary: "Returns a string.",
		Run:     get,
	}, {
		Name: "GETDEL", Arity: 2, Flags: engine.Write | engine.Fast, Keys: engine.FirstKey(engine.RW | engine.Reads | engine.Deletes),
		Summary: "Returns a string and deletes its key.",
		Run: func(c *engine.Call) error {
			_, err := replyWithString(c)
			if err == nil {
				c.Delete(c.Args[1])
			}
			return err
		},
	}, {
		Name: "GETEX", Arity: -2, Flags: engine.Write | engine.Fast, Keys: engine.FirstKey(keyUpdated),
		Summary: "Returns a string and changes when it expires.",
		Run:     getEx,
	}, {
		Name: "MGET", Arity: -2, Flags: reading, Keys: []engine.KeySpec{engine.KeysFrom(1, keyRead)},
		Tips:    []string{"request_policy:multi_shard"},
		Summary: "Returns several strings.",
		Split:   splitMGet,
		Run: func(c *engine.Call) error {
			start := c.Reply.Mark()
			c.Reply.Array(len(c.Args) - 1)
			for _, key := range c.Args[1:] {
				if err := c.CheckReply(start); err != nil {
					return err
				}
				if v, found := c.Keys.Get(key); found && v.Type == value.String {
					c.Reply.Bulk(v.Bytes)
				} else if c.Reply.Null(); !found {
					c.Missed(key)
				}
			}
			return nil
		},
	}, {
		Name: "STRLEN", Arity: 2, Flags: reading, Keys: engine.FirstKey(engine.RO),
		Summary: "Returns the length of a string.",
		Run: func(c *engine.Call) error {
			v, _, err := c.Get(c.Args[1], value.String)
			c.Reply.Count(len(v.Bytes))
			return err
		},
	}}
}

// get is replyWithString for a command that leaves the string as it is.
func get(c *engine.Call) error {
	switch v, found := c.Keys.Get(c.Args[1]); {
	case !found:
		c.Missed(c.Args[1])
		c.Reply.Null()
	case v.Type != value.String:
		return engine.ErrWrongType
	default:
		c.ReplyWithValue(c.Args[1], v.Bytes)
	}
	return nil
}

func replyWithString(c *engine.Call) (found bool, err error) {
	v, found := c.Keys.Get(c.Args[1])
	switch {
	case !found:
		c.Missed(c.Args[1])
		c.Reply.Null()
	case v.Type != value.String:
		return false, engine.ErrWrongType
	default:
		c.Reply.Bulk(v.Bytes)
	}
	return found, nil
}

func getEx(c *engine.Call) error {
	var o options
	if err := o.parse(c, 2, persist); err != nil {
		return err
	}
	expireAt, err := o.expireAt(c)
	if err != nil {
		return err
	}
	if found, err := replyWithString(c); !found {
		if expireAt != 0 && expireAt <= c.Keys.Now {
			c.VoidLease(c.Args[1])
		}
		return err
	}
	if key := c.Args[1]; expireAt != 0 {
		c.Expire(key, expireAt)
	} else if v, _ := c.Keys.Peek(key); o.given&persist != 0 && v.ExpireAt != 0 {
		c.Keys.SetExpiry(key, 0)
		c.Notify(engine.Persisted, key)
		c.LogCommand("PERSIST", key)
	}
	return nil
}
