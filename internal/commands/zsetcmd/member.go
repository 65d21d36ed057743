package zsetcmd

import (
	"math"
	"math/rand/v2"
	"strconv"

	"shoal/internal/commands/members"
	"shoal/internal/data/value"
	"shoal/internal/data/zset"
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

func memberCommands() []*engine.Spec {
	key, varies := engine.FirstKey(keyRead), []string{"nondeterministic_output"}
	return []*engine.Spec{{
		Name: "ZCARD", Arity: 2, Flags: fastRead, Keys: engine.FirstKey(engine.RO), Run: cardinality,
		Summary: "Counts the members of a sorted set.",
	}, {
		Name: "ZSCORE", Arity: 3, Member: 2, Flags: fastRead, Keys: key, Run: scores,
		Summary: "Returns the score of a member.",
	}, {
		Name: "ZMSCORE", Arity: -3, Flags: fastRead, Keys: key,
		Summary: "Returns the scores of members.",
		Run: func(c *engine.Call) error {
			if _, err := Read(c, c.Args[1]); err != nil {
				return err
			}
			c.Reply.Array(len(c.Args) - 2)
			return scores(c)
		},
	}, {
		Name: "ZRANK", Arity: -3, Flags: fastRead, Keys: key, Run: func(c *engine.Call) error { return rank(c, false) },
		Summary: "Returns the position of a member, from the lowest score.",
	}, {
		Name: "ZREVRANK", Arity: -3, Flags: fastRead, Keys: key, Run: func(c *engine.Call) error { return rank(c, true) },
		Summary: "Returns the position of a member, from the highest score.",
	}, {
		Name: "ZRANDMEMBER", Arity: -2, Flags: engine.ReadOnly, Keys: key, Tips: varies, Run: draw,
		Summary: "Returns random members of a sorted set.", Difference: members.RepeatLimit,
	}, {
		Name: "ZSCAN", Arity: -3, Flags: engine.ReadOnly, Keys: key, Tips: varies, Run: scan,
		Summary: "Iterates over the members and scores of a sorted set.",
	}}
}

func cardinality(c *engine.Call) error {
	s, err := Read(c, c.Args[1])
	if err == nil {
		c.Reply.Count(s.Len())
	}
	return err
}

func scores(c *engine.Call) error {
	s, err := Read(c, c.Args[1])
	if err != nil {
		return err
	}
	for _, member := range c.Args[2:] {
		if p := s.Find(member); p.Found {
			c.Reply.Double(p.Score)
		} else {
			c.Reply.Null()
		}
	}
	return nil
}

func rank(c *engine.Call, reversed bool) error {
	withScore := len(c.Args) == 4
	if len(c.Args) > 4 {
		return c.Spec.WrongArity()
	} else if withScore && !c.Is(3, "WITHSCORE") {
		return engine.ErrSyntax
	}
	s, err := Read(c, c.Args[1])
	if err != nil {
		return err
	}
	p := s.Find(c.Args[2])
	switch {
	case !p.Found && withScore:
		c.Reply.NullArray()
		return nil
	case !p.Found:
		c.Reply.Null()
		return nil
	case withScore:
		c.Reply.Array(2)
	}
	position := s.Rank(p)
	if reversed {
		position = s.Len() - 1 - position
	}
	if c.Reply.Count(position); withScore {
		c.Reply.Double(p.Score)
	}
	return nil
}

func draw(c *engine.Call) (err error) {
	var d members.Draw
	counted := len(c.Args) > 2
	if counted {
		if d, err = members.ParseDraw(c, "WITHSCORES"); err != nil {
			return err
		}
	}
	switch s, err := Read(c, c.Args[1]); {
	case err != nil:
		return err
	case s.Len() == 0 && counted:
		c.Reply.Array(0)
	case s.Len() == 0:
		c.Reply.Null()
	case !counted:
		bare.writeRange(c, &s, rand.N(s.Len()), 1, false)
	default:
		each := bare
		if d.Paired {
			each = flat
		}
		return members.Reply(c, d, s.Len(), d.Positions(s.Len()), func(i int) { each.writeRange(c, &s, i, 1, false) })
	}
	return nil
}

func scan(c *engine.Call) error {
	return members.Scan(c, value.SortedSet, func(v value.Value, page *members.Page) uint64 {
		var text []byte
		s := zset.Read(v)
		return s.Scan(page.Cursor, page.Count, func(member []byte, score float64) {
			if v.Object == nil || math.IsInf(score, 0) {
				text = resp.AppendDouble(text[:0], score)
			} else {
				text = strconv.AppendFloat(text[:0], score, 'g', 17, 64) // as Valkey spells it here alone
			}
			page.Add(member, text)
		})
	})
}
