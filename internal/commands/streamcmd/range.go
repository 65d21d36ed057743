package streamcmd

import "shoal/internal/engine"

func rangeCommands() []*engine.Spec {
	keys := engine.FirstKey(engine.RO | engine.Reads)
	return []*engine.Spec{{
		Name: "XLEN", Arity: 2, Flags: engine.ReadOnly | engine.Fast, Keys: engine.FirstKey(engine.RO),
		Summary: "Counts the entries of a stream.", Run: length,
	}, {
		Name: "XRANGE", Arity: -4, Flags: engine.ReadOnly, Keys: keys,
		Summary: "Returns the entries of a stream between two IDs.",
		Run:     func(c *engine.Call) error { return between(c, c.Args[2], c.Args[3], false) },
	}, {
		Name: "XREVRANGE", Arity: -4, Flags: engine.ReadOnly, Keys: keys,
		Summary: "Returns the entries of a stream between two IDs, newest first.",
		Run:     func(c *engine.Call) error { return between(c, c.Args[3], c.Args[2], true) },
	}}
}

func length(c *engine.Call) error {
	switch s, err := read(c, c.Args[1]); {
	case err != nil:
		return err
	case s.missing():
		c.Reply.Int(0)
	default:
		c.Reply.Count(s.Len())
	}
	return nil
}

func between(c *engine.Call, start, end []byte, backward bool) error {
	low, high, err := parseInterval(start, end)
	var count int64
	for i := 4; i < len(c.Args) && err == nil; i += 2 {
		if !c.Is(i, "COUNT") || i+1 == len(c.Args) {
			return engine.ErrSyntax
		}
		count, err = c.Int(i + 1)
	}
	if err != nil {
		return err
	}
	switch s, err := read(c, c.Args[1]); {
	case err != nil:
		return err
	case s.missing():
		c.Reply.Array(0)
	case len(c.Args) > 4 && count <= 0:
		c.Reply.NullArray()
	case backward:
		writeArray(c.Reply, s.Backward(low, high), count, writeEntry)
	default:
		writeArray(c.Reply, s.Range(low, high), count, writeEntry)
	}
	return nil
}
