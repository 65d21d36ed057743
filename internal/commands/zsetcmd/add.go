package zsetcmd

import (
	"math"

	"shoal/internal/data/zset"
	"shoal/internal/engine"
)

func addCommands() []*engine.Spec {
	return []*engine.Spec{{
		Name: "ZADD", Arity: -4, Member: 3, Flags: growing | engine.Fast, Keys: engine.FirstKey(engine.RW | engine.Updates),
		Summary: "Adds members to a sorted set, or changes their scores.",
		Run:     func(c *engine.Call) error { return add(c, AddOptions{}) },
	}, {
		Name: "ZINCRBY", Arity: 4, Flags: growing | engine.Fast, Keys: engine.FirstKey(engine.RW | engine.Reads | engine.Updates),
		Summary: "Adds a number to the score of a member.",
		Run:     func(c *engine.Call) error { return add(c, AddOptions{increment: true}) },
	}}
}

// AddOptions are ZADD's.
type AddOptions struct {
	OnlyNew, OnlyOld, CountChanged   bool
	onlyHigher, onlyLower, increment bool
}

// parse reads the options and returns the index of the first score.
func (o *AddOptions) parse(c *engine.Call) int {
	for i := 2; i < len(c.Args); i++ {
		switch {
		case len(c.Args[i]) == 0 || c.Args[i][0] <= '9':
			return i
		case c.Is(i, "NX"):
			o.OnlyNew = true
		case c.Is(i, "XX"):
			o.OnlyOld = true
		case c.Is(i, "CH"):
			o.CountChanged = true
		case c.Is(i, "GT"):
			o.onlyHigher = true
		case c.Is(i, "LT"):
			o.onlyLower = true
		case c.Is(i, "INCR"):
			o.increment = true
		default:
			return i
		}
	}
	return len(c.Args)
}

func add(c *engine.Call, o AddOptions) error {
	pairs := c.Args[o.parse(c):]
	switch {
	case len(pairs) == 0 || len(pairs)%2 != 0:
		return engine.ErrSyntax
	case o.OnlyNew && o.OnlyOld:
		return engine.Error("ERR XX and NX options at the same time are not compatible")
	case o.OnlyNew && (o.onlyHigher || o.onlyLower) || o.onlyHigher && o.onlyLower:
		return engine.Error("ERR GT, LT, and/or NX options at the same time are not compatible")
	case o.increment && len(pairs) > 2:
		return engine.Error("ERR INCR option supports a single increment-element pair")
	}
	entries := make([]Entry, 0, 4)
	for ; len(pairs) > 0; pairs = pairs[2:] {
		score, ok := zset.ReadScore(pairs[0], c.Replaying())
		if !ok {
			return engine.ErrNotFloat
		}
		entries = append(entries, Entry{pairs[1], score})
	}
	return Add(c, o, entries)
}

func (o AddOptions) refuse(old zset.Place, score float64) bool {
	if !old.Found {
		return o.OnlyOld
	}
	return o.OnlyNew || o.onlyHigher && score <= old.Score || o.onlyLower && score >= old.Score
}

// Add puts entries into the set at the first key, and replies as ZADD does.
func Add(c *engine.Call, o AddOptions, entries []Entry) error {
	var s edited
	if err := s.open(c, c.Args[1]); err != nil {
		return err
	}
	s.Expect(len(entries))
	before, changed := s.Len(), 0
	for _, e := range entries {
		old := s.Find(e.Member)
		if o.increment && old.Found {
			e.Score += old.Score
		}
		switch {
		case o.refuse(old, e.Score):
			if o.increment {
				c.Reply.Null()
			}
			continue
		case math.IsNaN(e.Score): // an increment has one entry, so nothing has changed
			return engine.Error("ERR resulting score is not a number (NaN)")
		case o.increment:
			c.Reply.Double(e.Score)
		}
		if !old.Found || e.Score != old.Score {
			s.Put(old, e.Member, e.Score)
			changed++
		}
	}
	switch {
	case o.increment:
	case o.CountChanged:
		c.Reply.Count(changed)
	default:
		c.Reply.Count(s.Len() - before)
	}
	if changed > 0 && o.increment {
		s.save(c, onIncrement)
	} else if changed > 0 {
		s.save(c, onAdd)
	}
	return nil
}
