package hashcmd

import (
	"strconv"

	"shoal/internal/commands/members"
	"shoal/internal/data/longdouble"
	"shoal/internal/data/pack"
	"shoal/internal/engine"
)

const (
	errNotInteger  engine.Error = "ERR hash value is not an integer"
	errNotFloat    engine.Error = "ERR hash value is not a float"
	errOverflow    engine.Error = "ERR increment or decrement would overflow"
	errInfinite    engine.Error = "ERR value is NaN or Infinity"
	errInfiniteSum engine.Error = "ERR increment would produce NaN or Infinity"
)

func writes() []*engine.Spec {
	const grows = engine.Write | engine.DenyOOM | engine.Fast
	updates := engine.FirstKey(engine.RW | engine.Updates)
	inserts := engine.FirstKey(engine.RW | engine.Inserts)
	increments := engine.FirstKey(engine.RW | engine.Reads | engine.Updates)
	return []*engine.Spec{
		{Name: "HSET", Arity: -4, Member: 2, Flags: grows, Keys: updates, Run: hset, Summary: "Sets fields of a hash, and counts the new ones."},
		{Name: "HMSET", Arity: -4, Flags: grows, Keys: updates, Run: hmset, Summary: "Sets fields of a hash."},
		{Name: "HSETNX", Arity: 4, Flags: grows, Keys: inserts, Run: hsetnx, Summary: "Sets a field unless the hash has it."},
		{Name: "HINCRBY", Arity: 4, Member: 2, Flags: grows, Keys: increments, Run: hincrby, Summary: "Adds an integer to a field's value."},
		{Name: "HINCRBYFLOAT", Arity: 4, Flags: grows, Keys: increments, Run: hincrbyfloat, Summary: "Adds a number to a field's value."},
		{
			Name: "HDEL", Arity: -3, Member: 2, Flags: engine.Write | engine.Fast, Keys: engine.FirstKey(engine.RW | engine.Deletes),
			Run: hdel, Summary: "Removes fields from a hash.",
		},
	}
}

// setPairs sets fields to the values that follow them, and counts the new ones.
func setPairs(c *engine.Call, pairs [][]byte) (added int, err error) {
	if len(pairs)%2 != 0 {
		return 0, c.Spec.WrongArity()
	}
	var h edited
	if err := h.open(c, pairs, 2); err != nil {
		return 0, err
	}
	h.Expect(len(pairs) / 2)
	for i := 0; i < len(pairs); i += 2 {
		if h.Put(pairs[i], pairs[i+1]) {
			added++
		}
	}
	h.save(c, onSet)
	return added, nil
}

func hset(c *engine.Call) error {
	added, err := setPairs(c, c.Args[2:])
	if err == nil {
		c.Reply.Count(added)
	}
	return err
}

func hmset(c *engine.Call) error {
	_, err := setPairs(c, c.Args[2:])
	return c.OKUnless(err)
}

func hsetnx(c *engine.Call) error {
	var h edited
	if err := h.open(c, c.Args[2:3], 1); err != nil {
		return err
	}
	missing := h.Find(c.Args[2]) == nil
	if missing {
		h.Put(c.Args[2], c.Args[3])
		h.save(c, onSet)
	}
	c.Reply.Flag(missing)
	return nil
}

func hdel(c *engine.Call) error {
	var h edited
	if err := h.open(c, c.Args[2:], 1); err != nil {
		return err
	}
	removed := members.Remove(c.Args[2:], h.Delete)
	if removed > 0 {
		h.save(c, onDelete)
	}
	c.Reply.Count(removed)
	return nil
}

func hincrby(c *engine.Call) error {
	increment, err := c.Int(3)
	if err != nil {
		return err
	}
	var h edited
	if err := h.open(c, c.Args[2:3], 1); err != nil {
		return err
	}
	var old, deadline int64
	if r := h.Find(c.Args[2]); r != nil {
		var ok bool
		if old, ok = r.Value().Int(); !ok {
			return errNotInteger
		}
		deadline = r.Deadline()
	}
	sum := old + increment
	if sum < old != (increment < 0) {
		return errOverflow
	}
	var digits pack.Digits
	h.PutUntil(c.Args[2], strconv.AppendInt(digits[:0], sum, 10), deadline)
	h.save(c, onIncrBy)
	c.Reply.Int(sum)
	return nil
}

func hincrbyfloat(c *engine.Call) error {
	increment, ok := longdouble.Parse(c.Args[3])
	if !ok {
		return engine.ErrNotFloat
	}
	if increment.IsInf() {
		return errInfinite
	}
	var h edited
	if err := h.open(c, c.Args[2:3], 1); err != nil {
		return err
	}
	var old longdouble.Number
	var deadline int64
	if r := h.Find(c.Args[2]); r != nil {
		if old, ok = longdouble.Parse(r.Value().Text(new(pack.Digits))); !ok {
			return errNotFloat
		}
		deadline = r.Deadline()
	}
	sum, finite := old.Add(increment)
	if !finite {
		return errInfiniteSum
	}
	text := sum.Text()
	h.PutUntil(c.Args[2], text, deadline)
	h.save(c, onIncrByFloat)
	// Another machine might round the sum differently.
	logSet(c, [][]byte{c.Args[2], text}, deadline)
	c.Reply.Bulk(text)
	return nil
}
