package listcmd

import (
	"bytes"
	"cmp"
	"math"

	"shoal/internal/commands/ordered"
	"shoal/internal/data/pack"
	"shoal/internal/engine"
)

func readCommands() []*engine.Spec {
	key := engine.FirstKey(engine.RO | engine.Reads)
	return []*engine.Spec{{
		Name: "LLEN", Arity: 2, Flags: engine.ReadOnly | engine.Fast, Keys: engine.FirstKey(engine.RO),
		Summary: "Counts the elements of a list.",
		Run: func(c *engine.Call) error {
			l, err := read(c)
			if err == nil {
				c.Reply.Count(l.Len())
				l.Close()
			}
			return err
		},
	}, {
		Name: "LINDEX", Arity: 3, Flags: engine.ReadOnly, Keys: key,
		Summary: "Returns the element at an index.",
		Run:     lindex,
	}, {
		Name: "LRANGE", Arity: 4, Flags: engine.ReadOnly, Keys: key,
		Summary: "Returns the elements between two indexes.",
		Run:     lrange,
	}, {
		Name: "LPOS", Arity: -3, Flags: engine.ReadOnly, Keys: key,
		Summary: "Returns the indexes at which an element stands.",
		Run:     lpos,
	}}
}

func lindex(c *engine.Call) error {
	l, err := read(c)
	if err != nil {
		return err
	}
	defer l.Close()
	index, err := c.Int(2)
	if err != nil && l.Len() > 0 {
		return err
	}
	if i, inRange := position(index, l); inRange {
		replyWith(c, l.Seek(i), 1, false)
	} else {
		c.Reply.Null()
	}
	return nil
}

func lrange(c *engine.Call) error {
	first, firstErr := c.Int(2)
	last, lastErr := c.Int(3)
	if err := cmp.Or(firstErr, lastErr); err != nil {
		return err
	}
	l, err := read(c)
	if err != nil {
		return err
	}
	defer l.Close()
	start, count := ordered.Clamp(first, last, l.Len())
	if c.Reply.Array(count); count > 0 {
		replyWith(c, l.Seek(start), count, false)
	}
	return nil
}

// search is what LPOS asks for. A count or a maxLength of 0 means no bound, and
// a count of -1 that the reply is one index and not an array.
type search struct {
	rank             int64
	count, maxLength int
}

func parseSearch(c *engine.Call) (s search, err error) {
	s = search{rank: 1, count: -1}
	for i := 3; i < len(c.Args) && err == nil; i += 2 {
		switch {
		case i+1 == len(c.Args):
			err = engine.ErrSyntax
		case c.Is(i, "RANK"):
			s.rank, err = parseRank(c, i+1)
		case c.Is(i, "COUNT"):
			s.count, err = ordered.AtLeast(c, i+1, 0, "ERR COUNT can't be negative")
		case c.Is(i, "MAXLEN"):
			s.maxLength, err = ordered.AtLeast(c, i+1, 0, "ERR MAXLEN can't be negative")
		default:
			err = engine.ErrSyntax
		}
	}
	return s, err
}

// signedCount reads an integer whose sign gives a direction, so it must have an opposite.
func signedCount(c *engine.Call, i int) (int64, error) {
	n, err := c.Int(i)
	if n == math.MinInt64 {
		err = engine.Error("ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807")
	}
	return n, err
}

func parseRank(c *engine.Call, i int) (int64, error) {
	rank, err := signedCount(c, i)
	if err == nil && rank == 0 {
		err = engine.Error("ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... " +
			"or use negative to start from the end of the list")
	}
	return rank, err
}

func lpos(c *engine.Call) error {
	s, err := parseSearch(c)
	if err != nil {
		return err
	}
	l, err := read(c)
	if err != nil {
		return err
	}
	defer l.Close()
	start, found := c.Reply.Mark(), 0
	if l.Len() > 0 {
		backward, skip, wanted := s.rank < 0, max(s.rank, -s.rank)-1, pack.Append(nil, c.Args[2])
		cursor, enough := l.End(backward), cmp.Or(max(s.count, -s.count), l.Len())
		for i := 0; i < min(l.Len(), cmp.Or(s.maxLength, l.Len())) && found < enough; i++ {
			switch {
			case !bytes.Equal(cursor.Step(backward), wanted):
				continue
			case skip > 0:
				skip--
				continue
			case backward:
				c.Reply.Count(l.Len() - 1 - i)
			default:
				c.Reply.Count(i)
			}
			found++
		}
	}
	if s.count >= 0 {
		c.Reply.ArrayAt(start, found)
	} else if found == 0 {
		c.Reply.Null()
	}
	return nil
}
