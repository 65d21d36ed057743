// Package keycmd holds the commands that work on keys of any type, and on the
// keyspace as a whole. It may import whatever a command family may.
package keycmd

import (
	"cmp"
	"slices"

	"shoal/internal/command"
)

const (
	reading = command.ReadOnly | command.Fast
	writing = command.Write | command.Fast

	errSameKey command.Error = "ERR source and destination objects are the same"
)

// Commands returns the family.
func Commands(encodings Encodings) []*command.Spec {
	specs := slices.Concat(keyCommands(), expiryCommands(), keyspaceCommands(), databaseCommands())
	for _, spec := range specs {
		spec.Group = cmp.Or(spec.Group, command.Generic)
		spec.Categories |= command.KeyspaceCategory
	}
	return append(specs, objectCommands(encodings)...)
}

// counting declares a command that counts the keys for which test is true.
func counting(name string, flags command.Flags, access command.Access, summary string, test func(*command.Call, []byte) bool) *command.Spec {
	return &command.Spec{
		Name: name, Arity: -2, Flags: flags, Keys: []command.KeySpec{command.KeysFrom(1, access)}, Summary: summary,
		Tips: []string{"request_policy:multi_shard", "response_policy:agg_sum"},
		Run: func(c *command.Call) error {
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
func reported(test func(*command.Call, []byte) bool) func(*command.Call, []byte) bool {
	return func(c *command.Call, key []byte) bool {
		found := test(c, key)
		if !found {
			c.Missed(key)
		}
		return found
	}
}

// rename moves a key that is there. The target counts as new even if it was there too.
func rename(c *command.Call, from, to []byte) {
	if string(from) != string(to) {
		c.Keys.Delete(to)
		c.Keys.Rename(from, to)
		c.Notify(onRenameFrom, from)
		c.Notify(onRenameTo, to)
	}
}

func exists(c *command.Call, key []byte) bool {
	_, found := c.Keys.Peek(key)
	return found
}

func touch(c *command.Call, key []byte) bool {
	was := c.Keys.NoTouch
	c.Keys.NoTouch = false
	_, found := c.Keys.Get(key)
	c.Keys.NoTouch = was
	return found
}

func keyCommands() []*command.Spec {
	source := command.Key(1, command.RW|command.Reads|command.Deletes)
	return []*command.Spec{
		counting("DEL", command.Write, command.RM|command.Deletes, "Deletes keys. A large value is freed in the background.", (*command.Call).Delete),
		counting("UNLINK", writing, command.RM|command.Deletes, "The same as DEL.", (*command.Call).Delete),
		counting("EXISTS", reading, command.RO, "Counts the keys that are there.", reported(exists)),
		counting("TOUCH", reading, command.RO, "Marks keys as accessed, and counts those that are there.", reported(touch)),
		{
			Name: "TYPE", Arity: 2, Flags: reading, Keys: command.FirstKey(command.RO),
			Summary: "Returns the type of a key's value.",
			Run: func(c *command.Call) error {
				if v, found := c.Keys.Peek(c.Args[1]); found {
					c.Reply.Status(v.Type.String())
				} else {
					c.Missed(c.Args[1])
					c.Reply.Status("none")
				}
				return nil
			},
		},
		{
			Name: "RENAME", Arity: 3, Flags: command.Write, Keys: []command.KeySpec{source, command.Key(2, command.OW|command.Updates)},
			Summary: "Moves a value to another key, whatever that held.",
			Run: func(c *command.Call) error {
				if !exists(c, c.Args[1]) {
					return command.ErrNoSuchKey
				}
				rename(c, c.Args[1], c.Args[2])
				c.Reply.OK()
				return nil
			},
		},
		{
			Name: "RENAMENX", Arity: 3, Flags: writing, Keys: []command.KeySpec{source, command.Key(2, command.OW|command.Inserts)},
			Summary: "Moves a value to a key that is missing.",
			Run: func(c *command.Call) error {
				if !exists(c, c.Args[1]) {
					return command.ErrNoSuchKey
				}
				free := !exists(c, c.Args[2])
				if c.Reply.Flag(free); free {
					rename(c, c.Args[1], c.Args[2])
				}
				return nil
			},
		},
		{
			Name: "COPY", Arity: -3, Flags: command.Write | command.DenyOOM,
			Keys:    []command.KeySpec{command.Key(1, command.RO|command.Reads), command.Key(2, command.OW|command.Updates)},
			Summary: "Copies a value and its expiry to another key.", Difference: onlyDatabaseZero,
			Run: copyKey,
		},
	}
}

func copyKey(c *command.Call) error {
	from, to, replace := c.Args[1], c.Args[2], false
	for i := 3; i < len(c.Args); i++ {
		switch {
		case c.Is(i, "REPLACE"):
			replace = true
		case c.Is(i, "DB") && i+1 < len(c.Args):
			i++
			if err := checkDatabase(c, i); err != nil {
				return err
			}
		default:
			return command.ErrSyntax
		}
	}
	if string(from) == string(to) {
		return errSameKey
	}
	taken := exists(c, to) && !replace
	if !taken && exists(c, from) {
		size, _ := c.Keys.Usage(from)
		if err := c.CheckGrowth(0, size); err != nil {
			return err
		}
		c.Keys.Delete(to) // so that it counts as new
	}
	v, found := c.Keys.Get(from)
	if !found {
		c.Missed(from)
	}
	if c.Reply.Flag(found && !taken); found && !taken {
		if v.Object != nil {
			v.Object = v.Object.Clone()
		}
		c.Keys.Put(to, v)
		c.Notify(onCopyTo, to)
	}
	return nil
}
