package hashcmd

import (
	"shoal/internal/commands/members"
	"shoal/internal/data/dict"
	"shoal/internal/data/hash"
	"shoal/internal/data/pack"
	"shoal/internal/data/value"
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

func reads() []*engine.Spec {
	const fast = engine.ReadOnly | engine.Fast
	content, shape := engine.FirstKey(engine.RO|engine.Reads), engine.FirstKey(engine.RO)
	return []*engine.Spec{
		{Name: "HGET", Arity: 3, Member: 2, Flags: fast, Keys: content, Run: hget, Summary: "Returns a field's value."},
		{Name: "HMGET", Arity: -3, Flags: fast, Keys: content, Run: hmget, Summary: "Returns the values of several fields."},
		{Name: "HEXISTS", Arity: 3, Member: 2, Flags: fast, Keys: shape, Run: hexists, Summary: "Tells whether a hash has a field."},
		{Name: "HSTRLEN", Arity: 3, Flags: fast, Keys: shape, Run: hstrlen, Summary: "Returns the length of a field's value."},
		{Name: "HLEN", Arity: 2, Flags: fast, Keys: shape, Run: hlen, Summary: "Counts the fields of a hash."},
		{
			Name: "HGETALL", Arity: 2, Flags: engine.ReadOnly, Keys: content, Tips: members.AnyOrder,
			Run: listing((*resp.Writer).Map, writePair), Summary: "Returns every field of a hash with its value.",
		},
		{
			Name: "HKEYS", Arity: 2, Flags: engine.ReadOnly, Keys: content, Tips: members.AnyOrder,
			Run: listing((*resp.Writer).Array, writeField), Summary: "Returns every field of a hash.",
		},
		{
			Name: "HVALS", Arity: 2, Flags: engine.ReadOnly, Keys: content, Tips: members.AnyOrder,
			Run: listing((*resp.Writer).Array, writeValue), Summary: "Returns every value of a hash.",
		},
		{
			Name: "HRANDFIELD", Arity: -2, Flags: engine.ReadOnly, Keys: content, Tips: members.AnyOutput,
			Run: hrandfield, Summary: "Returns random fields of a hash.", Difference: members.RepeatLimit,
		},
		{
			Name: "HSCAN", Arity: -3, Flags: engine.ReadOnly, Keys: content, Tips: members.AnyOutput,
			Run: hscan, Summary: "Goes through the fields of a hash, a few at a time.",
		},
	}
}

func writeField(w *resp.Writer, r dict.Record) {
	var digits pack.Digits
	w.Bulk(r.Name().Text(&digits))
}

// writeValue writes a null for a nil record.
func writeValue(w *resp.Writer, r dict.Record) {
	if r == nil {
		w.Null()
		return
	}
	var digits pack.Digits
	w.Bulk(r.Value().Text(&digits))
}

func writePair(w *resp.Writer, r dict.Record) {
	writeField(w, r)
	writeValue(w, r)
}

func hget(c *engine.Call) error {
	var h hash.Hash
	if err := read(c, &h); err != nil {
		return err
	}
	writeValue(c.Reply, h.Find(c.Args[2]))
	return nil
}

func hmget(c *engine.Call) error {
	var h hash.Hash
	if err := read(c, &h); err != nil {
		return err
	}
	return writeValues(c, &h, c.Args[2:])
}

func writeValues(c *engine.Call, h *hash.Hash, fields [][]byte) error {
	start := c.Reply.Mark()
	c.Reply.Array(len(fields))
	for _, field := range fields {
		if err := c.CheckReply(start); err != nil {
			return err
		}
		writeValue(c.Reply, h.Find(field))
	}
	return nil
}

func hexists(c *engine.Call) error {
	var h hash.Hash
	if err := read(c, &h); err != nil {
		return err
	}
	c.Reply.Flag(h.Find(c.Args[2]) != nil)
	return nil
}

func hstrlen(c *engine.Call) error {
	var h hash.Hash
	if err := read(c, &h); err != nil {
		return err
	}
	length := 0
	if r := h.Find(c.Args[2]); r != nil {
		length = len(r.Value().Text(new(pack.Digits)))
	}
	c.Reply.Count(length)
	return nil
}

func hlen(c *engine.Call) error {
	var h hash.Hash
	if err := read(c, &h); err != nil {
		return err
	}
	c.Reply.Count(h.Len())
	return nil
}

// listing returns a handler that writes something for each field.
func listing(announce func(*resp.Writer, int), write func(*resp.Writer, dict.Record)) func(*engine.Call) error {
	return func(c *engine.Call) error {
		var h hash.Hash
		if err := read(c, &h); err != nil {
			return err
		}
		announce(c.Reply, h.Len())
		for r := range h.All() {
			write(c.Reply, r)
		}
		return nil
	}
}

func hrandfield(c *engine.Call) (err error) {
	var draw members.Draw
	counted := len(c.Args) > 2
	if counted {
		if draw, err = members.ParseDraw(c, "WITHVALUES"); err != nil {
			return err
		}
	}
	var h hash.Hash
	switch err := read(c, &h); {
	case err != nil:
		return err
	case h.Len() == 0 && counted:
		c.Reply.Array(0)
	case h.Len() == 0:
		c.Reply.Null()
	case !counted:
		writeField(c.Reply, h.Random())
	default:
		write := writeField
		if draw.Paired {
			write = writePair
		}
		return members.Reply(c, draw, h.Len(), h.Sample(draw.Request), func(r dict.Record) { write(c.Reply, r) })
	}
	return nil
}

func hscan(c *engine.Call) error {
	return members.Scan(c, value.Hash, func(v value.Value, page *members.Page) uint64 {
		var h hash.Hash
		var field, val pack.Digits
		h.OpenAt(&v, c.Present())
		return h.Scan(page.Cursor, page.Count, func(r dict.Record) { page.Add(r.Name().Text(&field), r.Value().Text(&val)) })
	})
}
