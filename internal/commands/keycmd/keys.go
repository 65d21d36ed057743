// Package keycmd holds the commands that work on keys of any type, and on the
// keyspace as a whole. It may import whatever a command family may.
package keycmd

import (
	"cmp"
	"slices"

	"shoal/internal/data"
	"shoal/internal/engine"
)

const (
	reading = engine.ReadOnly | engine.Fast
	writing = engine.Write | engine.Fast

	errSameKey engine.Error = "ERR source and destination objects are the same"
)

// Commands returns the family.
func Commands() []*engine.Spec {
	specs := slices.Concat(keyCommands(), expiryCommands(), keyspaceCommands(), databaseCommands())
	for _, spec := range specs {
		spec.Group = cmp.Or(spec.Group, engine.Generic)
		spec.Categories |= engine.KeyspaceCategory
	}
	return append(specs, objectCommands()...)
}

// counting declares a command that counts the keys for which test is true.
func counting(name string, flags engine.Flags, access engine.Access, summary string, test func(*engine.Call, []byte) bool) *engine.Spec {
	return &engine.Spec{
		Name: name, Arity: -2, Flags: flags, Keys: []engine.KeySpec{engine.KeysFrom(1, access)}, Summary: summary,
		Tips:  []string{"request_policy:multi_shard", "response_policy:agg_sum"},
		Split: engine.SumOverKeys, SkipsValues: engine.Always,
		Run: func(c *engine.Call) error {
			count := 0
			for _, key := range c.Args[1:] {
				if test(c, key) {
					count++
				}
			}
			c.Reply.Count(count)
			return nil
		},
	}
}

// reported makes a test raise the event for a missing key.
func reported(test func(*engine.Call, []byte) bool) func(*engine.Call, []byte) bool {
	return func(c *engine.Call, key []byte) bool {
		found := test(c, key)
		if !found {
			c.Missed(key)
		}
		return found
	}
}

// rename moves a key that is there. The target counts as new even if it was there too.
func rename(c *engine.Call, from, to []byte) {
	if string(from) != string(to) {
		c.Keys.Delete(to)
		c.Keys.Rename(from, to)
		c.Notify(onRenameFrom, from)
		c.Notify(onRenameTo, to)
	}
}

func exists(c *engine.Call, key []byte) bool {
	_, found := c.Keys.Stat(key)
	return found
}

func touch(c *engine.Call, key []byte) bool { return c.Keys.Touch(key) }

func keyCommands() []*engine.Spec {
	source := engine.Key(1, engine.RW|engine.Reads|engine.Deletes)
	return []*engine.Spec{
		counting("DEL", engine.Write, engine.RM|engine.Deletes, "Deletes keys. A large value is freed in the background.", (*engine.Call).Delete),
		counting("UNLINK", writing, engine.RM|engine.Deletes, "The same as DEL.", (*engine.Call).Delete),
		counting("EXISTS", reading, engine.RO, "Counts the keys that are there.", reported(exists)),
		counting("TOUCH", reading, engine.RO, "Marks keys as accessed, and counts those that are there.", reported(touch)),
		{
			Name: "TYPE", Arity: 2, Flags: reading, Keys: engine.FirstKey(engine.RO), SkipsValues: engine.Always,
			Summary: "Returns the type of a key's value.",
			Run: func(c *engine.Call) error {
				if v, found := c.Keys.Stat(c.Args[1]); found {
					c.Reply.Status(data.Of(v.Type).Name)
				} else {
					c.Missed(c.Args[1])
					c.Reply.Status("none")
				}
				return nil
			},
		},
		{
			Name: "RENAME", Arity: 3, Flags: engine.Write, Keys: []engine.KeySpec{source, engine.Key(2, engine.OW|engine.Updates)},
			Summary: "Moves a value to another key, whatever that held.",
			Run: func(c *engine.Call) error {
				if !exists(c, c.Args[1]) {
					return engine.ErrNoSuchKey
				}
				rename(c, c.Args[1], c.Args[2])
				return c.OK()
			},
		},
		{
			Name: "RENAMENX", Arity: 3, Flags: writing, Keys: []engine.KeySpec{source, engine.Key(2, engine.OW|engine.Inserts)},
			Summary: "Moves a value to a key that is missing.",
			Run: func(c *engine.Call) error {
				if !exists(c, c.Args[1]) {
					return engine.ErrNoSuchKey
				}
				free := !exists(c, c.Args[2])
				if c.Reply.Flag(free); free {
					rename(c, c.Args[1], c.Args[2])
				}
				return nil
			},
		},
		{
			Name: "COPY", Arity: -3, Flags: engine.Write | engine.DenyOOM,
			Keys:      []engine.KeySpec{engine.Key(1, engine.RO|engine.Reads), engine.Key(2, engine.OW|engine.Updates)},
			Summary:   "Copies a value and its expiry to another key.",
			Databases: copyDatabases,
			Refine:    engine.When(func(args [][]byte) bool { return copyDatabases(args) != nil }, engine.CrossesDatabases),
			Run:       copyKey,
		},
	}
}

func copyKey(c *engine.Call) error {
	from, to, db, replace := c.Args[1], c.Args[2], c.Keys.DB, false
	for i := 3; i < len(c.Args); i++ {
		switch {
		case c.Is(i, "REPLACE"):
			replace = true
		case c.Is(i, "DB") && i+1 < len(c.Args):
			i++
			var err error
			if db, err = c.Database(i); err != nil {
				return err
			}
		default:
			return engine.ErrSyntax
		}
	}
	if db == c.Keys.DB && string(from) == string(to) {
		return errSameKey
	}
	taken := existsIn(c, db, to) && !replace
	if !taken && exists(c, from) {
		size, _ := c.Keys.Usage(from)
		if err := c.CheckGrowth(0, size); err != nil {
			return err
		}
		c.In(db, func() { c.Keys.Delete(to) }) // so that it counts as new
	}
	v, found := c.Keys.Get(from)
	if !found {
		c.Missed(from)
	}
	if c.Reply.Flag(found && !taken); found && !taken {
		if v.Object != nil {
			v.Object = v.Object.Clone()
		}
		c.In(db, func() {
			c.Keys.Put(to, v)
			c.Notify(onCopyTo, to)
		})
	}
	return nil
}
