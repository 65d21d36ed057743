package stringcmd

import (
	"math"
	"slices"

	"shoal/internal/data/value"
	"shoal/internal/engine"
)

func setCommands() []*engine.Spec {
	overwritten := engine.FirstKey(engine.OW | engine.Updates)
	pairs := func(access engine.Access) []engine.KeySpec {
		return []engine.KeySpec{{Access: engine.OW | access, Index: 1, Last: -1, Step: 2}}
	}
	return []*engine.Spec{{
		Name: "SET", Arity: -3, Flags: writing, Keys: engine.FirstKey(keyUpdated | engine.VariableFlags), AccessOf: setAccess, SkipsValues: setSkipsValue,
		Summary:    "Stores a string, whatever the key held.",
		Difference: "Also takes Valkey's `IFEQ`, and Redis 8's `IFNE`, `IFDEQ` and `IFDNE`.",
		Run: func(c *engine.Call) error {
			if len(c.Args) == 3 {
				c.Keys.Put(c.Args[1], value.Value{Bytes: c.Args[2]})
				c.Notify(onSet, c.Args[1])
				return c.OK()
			}
			var o options
			if err := o.parse(c, 3, conditions|returnOld|keepTTL); err != nil {
				return err
			}
			return set(c, c.Args[2], o)
		},
	}, {
		Name: "SETEX", Arity: 4, Flags: writing, Keys: overwritten, SkipsValues: engine.Always,
		Summary: "Stores a string that expires after some seconds.",
		Run:     func(c *engine.Call) error { return set(c, c.Args[3], options{time: 2, form: engine.EX}) },
	}, {
		Name: "PSETEX", Arity: 4, Flags: writing, Keys: overwritten, SkipsValues: engine.Always,
		Summary: "Stores a string that expires after some milliseconds.",
		Run:     func(c *engine.Call) error { return set(c, c.Args[3], options{time: 2, form: engine.PX}) },
	}, {
		Name: "GETSET", Arity: 3, Flags: writing | engine.Fast, Keys: engine.FirstKey(keyUpdated),
		Summary: "Stores a string and returns the one before.",
		Run:     func(c *engine.Call) error { return set(c, c.Args[2], options{given: returnOld}) },
	}, {
		Name: "SETNX", Arity: 3, Flags: writing | engine.Fast, Keys: engine.FirstKey(engine.OW | engine.Inserts), SkipsValues: engine.Always,
		Summary: "Stores a string if its key is missing.",
		Run:     setPairsIfMissing,
	}, {
		Name: "MSETNX", Arity: -3, Flags: writing, Keys: pairs(engine.Inserts), SkipsValues: engine.Always,
		Summary: "Stores several strings if all their keys are missing.",
		Split:   splitMSetNX,
		Run:     setPairsIfMissing,
	}, {
		Name: "MSET", Arity: -3, Flags: writing, Keys: pairs(engine.Updates), SkipsValues: engine.Always,
		Tips:    []string{"request_policy:multi_shard", "response_policy:all_succeeded"},
		Summary: "Stores several strings.",
		Split:   splitMSet,
		Run: func(c *engine.Call) error {
			if len(c.Args)%2 == 0 {
				return c.Spec.WrongArity()
			}
			setPairs(c)
			return c.OK()
		},
	}, {
		Name: "MSETEX", Arity: -4, Flags: writing, Keys: []engine.KeySpec{{Access: engine.OW | engine.Updates, Index: 1, Counted: true, Step: 2}}, SkipsValues: engine.Always,
		Tips:    []string{"request_policy:multi_shard", "response_policy:all_succeeded"},
		Summary: "Stores several strings with one expiry, if all their keys meet a condition.",
		Run:     setPairsWithOptions,
		Split:   splitMSetEX,
	}}
}

func set(c *engine.Call, text []byte, o options) error {
	key := c.Args[1]
	expireAt, err := o.expireAt(c)
	if err != nil {
		return err
	}
	if o.given&returnOld != 0 {
		if _, err := replyWithString(c); err != nil {
			return err
		}
	}
	var old value.Value
	allowed := true
	if o.given&(conditions|keepTTL) != 0 {
		var found bool
		if o.given&comparisons != 0 {
			old, found = c.Keys.Peek(key)
		} else {
			old, found = c.Keys.Stat(key)
		}
		if allowed, err = o.allows(c, old, found); err != nil {
			return err
		}
	}
	switch {
	case o.given&returnOld != 0:
	case !allowed:
		c.Reply.Null()
	default:
		c.Reply.OK()
	}
	if allowed {
		o.store(c, key, text, expireAt, old.ExpireAt)
	} else {
		c.VoidLease(key) // It was to replace the value, so the one being loaded is old.
	}
	return nil
}

// store gives a key its string, and expireAt or, with KEEPTTL, the time that it had.
func (o *options) store(c *engine.Call, key, text []byte, expireAt, had int64) {
	switch {
	case o.given&keepTTL != 0:
		c.Keys.Put(key, value.Value{Bytes: text, ExpireAt: had})
		c.Notify(onSet, key)
		if o.given&notLoggedAsSent != 0 {
			c.LogCommand("SET", key, text, []byte("KEEPTTL"))
		}
	case expireAt == 0:
		c.Keys.Put(key, value.Value{Bytes: text})
		c.Notify(onSet, key)
		if o.given&notLoggedAsSent != 0 {
			c.LogCommand("SET", key, text)
		}
	case !c.DeleteIfPast(key, expireAt):
		c.Keys.Put(key, value.Value{Bytes: text, ExpireAt: expireAt})
		c.Notify(onSet, key)
		c.Notify(engine.Expiring, key)
		logSet(c, key, text, expireAt)
	}
}

func logSet(c *engine.Call, key, text []byte, expireAt int64) {
	if expireAt == 0 {
		c.LogCommand("SET", key, text)
	} else if w := c.Log(5); w != nil {
		w.BulkString("SET")
		w.Bulk(key)
		w.Bulk(text)
		w.BulkString("PXAT")
		w.BulkInt(expireAt)
	}
}

// parsePairs reads the arguments of MSETEX.
func parsePairs(c *engine.Call) (o options, pairs [][]byte, expireAt int64, err error) {
	n, err := c.Int(1)
	if err != nil || n < 1 || n > math.MaxInt32 {
		return o, nil, 0, engine.Error("ERR invalid numkeys value or out of range")
	}
	o, end := options{given: several}, 2+2*int(n)
	if end > len(c.Args) {
		return o, nil, 0, engine.ErrSyntax
	} else if err = o.parse(c, end, ifMissing|ifPresent|keepTTL); err == nil {
		expireAt, err = o.expireAt(c)
	}
	return o, c.Args[2:end], expireAt, err
}

func setPairsWithOptions(c *engine.Call) error {
	o, pairs, expireAt, err := parsePairs(c)
	if err != nil {
		return err
	}
	allowed := true
	for i := 0; i < len(pairs) && allowed && o.given&conditions != 0; i += 2 {
		_, found := c.Keys.Stat(pairs[i])
		allowed = found == (o.given&ifPresent != 0)
	}
	for pair := range slices.Chunk(pairs, 2) {
		if allowed {
			old, _ := c.Keys.Stat(pair[0])
			o.store(c, pair[0], pair[1], expireAt, old.ExpireAt)
		} else {
			c.VoidLease(pair[0])
		}
	}
	c.Reply.Flag(allowed)
	return nil
}

func setPairs(c *engine.Call) {
	for i := 1; i < len(c.Args); i += 2 {
		c.Keys.Put(c.Args[i], value.Value{Bytes: c.Args[i+1]})
		c.Notify(onSet, c.Args[i])
	}
}

func setPairsIfMissing(c *engine.Call) error {
	if len(c.Args)%2 == 0 {
		return c.Spec.WrongArity()
	}
	found := false
	for i := 1; i < len(c.Args) && !found; i += 2 {
		_, found = c.Keys.Stat(c.Args[i])
	}
	if !found {
		setPairs(c)
	}
	c.Reply.Flag(!found)
	return nil
}

// setAccess says that SET reads its key only with GET.
func setAccess(args [][]byte) engine.Access {
	for _, option := range args[3:] {
		if engine.Is(option, "GET") {
			return keyUpdated
		}
	}
	return engine.OW | engine.Updates
}

// setSkipsValue reports whether SET neither returns the old string nor compares it.
func setSkipsValue(args [][]byte) bool {
	for _, arg := range args[3:] {
		if slices.ContainsFunc(optionWords, func(w optionWord) bool { return w.is&(returnOld|comparisons) != 0 && engine.Is(arg, w.word) }) {
			return false
		}
	}
	return true
}
