package zsetcmd

import (
	"shoal/internal/data/zset"
	"shoal/internal/engine"
)

func rangeCommands() []*engine.Spec {
	key := engine.FirstKey(keyRead)
	listing := func(name string, q query, summary string) *engine.Spec {
		spec := &engine.Spec{Name: name, Arity: -4, Flags: engine.ReadOnly, Keys: key, Summary: summary, Run: q.run}
		if q.general {
			spec.Difference = "A negative `LIMIT` offset selects nothing, here and in the older forms; in Valkey that depends on the encoding."
		}
		return spec
	}
	counting := func(name string, by scale, what string) *engine.Spec {
		return &engine.Spec{
			Name: name, Arity: 4, Flags: fastRead, Keys: key,
			Summary: "Counts the members in a range of " + what + ".",
			Run:     func(c *engine.Call) error { return countSpan(c, span{scale: by}) },
		}
	}
	scores, names := span{scale: byScore}, span{scale: byName}
	return []*engine.Spec{
		listing("ZRANGE", query{general: true}, "Returns the members in a range of positions, scores or names."),
		listing("ZREVRANGE", query{reversed: true}, "ZRANGE with REV."),
		listing("ZRANGEBYSCORE", query{span: scores}, "ZRANGE with BYSCORE."),
		listing("ZREVRANGEBYSCORE", query{span: scores, reversed: true}, "ZRANGE with BYSCORE and REV."),
		listing("ZRANGEBYLEX", query{span: names}, "ZRANGE with BYLEX."),
		listing("ZREVRANGEBYLEX", query{span: names, reversed: true}, "ZRANGE with BYLEX and REV."),
		counting("ZCOUNT", byScore, "scores"), counting("ZLEXCOUNT", byName, "names"),
		{
			Name: "ZRANGESTORE", Arity: -5, Flags: growing, Keys: []engine.KeySpec{engine.Key(1, keyReplaced), engine.Key(2, keyRead)},
			Summary: "Stores the result of ZRANGE.", Run: query{general: true, stores: true}.run, Split: splitRangeStore,
		},
	}
}

func countSpan(c *engine.Call, r span) error {
	if err := r.parse(c, 2, 3); err != nil {
		return err
	}
	s, err := Read(c, c.Args[1])
	if err == nil {
		_, n := r.within(&s)
		c.Reply.Count(n)
	}
	return err
}

// query is what ZRANGE or one of its relatives asks for.
type query struct {
	span
	// general means that options give the scale and the direction.
	general, stores      bool
	reversed, withScores bool
	offset, limit        int64
}

const noLimit = -1

func (q *query) parseOptions(c *engine.Call, from int) (err error) {
	q.limit = noLimit
	for i := from; i < len(c.Args) && err == nil; i++ {
		switch {
		case !q.stores && c.Is(i, "WITHSCORES"):
			q.withScores = true
		case c.Is(i, "LIMIT") && i+2 < len(c.Args):
			if q.offset, err = c.Int(i + 1); err == nil {
				q.limit, err = c.Int(i + 2)
			}
			i += 2
		case q.general && !q.reversed && c.Is(i, "REV"):
			q.reversed = true
		case q.general && q.scale == byRank && c.Is(i, "BYSCORE"):
			q.scale = byScore
		case q.general && q.scale == byRank && c.Is(i, "BYLEX"):
			q.scale = byName
		default:
			return engine.ErrSyntax
		}
	}
	return err
}

// parse reads what follows the key at an index.
func (q *query) parse(c *engine.Call, key int) error {
	switch err := q.parseOptions(c, key+3); {
	case err != nil:
		return err
	case q.scale == byRank && q.limit != noLimit:
		return engine.Error("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX")
	case q.scale == byName && q.withScores:
		return engine.Error("ERR syntax error, WITHSCORES not supported in combination with BYLEX")
	case q.scale != byRank && q.reversed:
		return q.span.parse(c, key+2, key+1)
	}
	return q.span.parse(c, key+1, key+2)
}

// ranks returns the lowest rank that the query selects, and how many.
func (q *query) ranks(s *zset.Set) (start, n int) {
	start, n = q.within(s)
	switch {
	case q.scale == byRank && q.reversed:
		return s.Len() - start - n, n
	case q.scale == byRank:
		return start, n
	case q.offset < 0 || q.offset >= int64(n):
		return 0, 0
	}
	skipped := int(q.offset)
	taken := n - skipped
	if q.limit >= 0 {
		taken = min(taken, int(q.limit))
	}
	if q.reversed {
		return start + n - skipped - taken, taken
	}
	return start + skipped, taken
}

func (q query) run(c *engine.Call) error {
	key := 1
	if q.stores {
		key = 2
	}
	if err := q.parse(c, key); err != nil {
		return err
	}
	s, err := Read(c, c.Args[key])
	if err != nil {
		return err
	}
	start, n := q.ranks(&s)
	if q.stores {
		Store(c, ownEvent(c), c.Args[1], n, s.Range(start, n, false))
		return nil
	}
	l := layoutOf(c, q.withScores)
	l.announce(c, n)
	l.writeRange(c, &s, start, n, q.reversed)
	return nil
}
