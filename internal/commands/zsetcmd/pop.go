package zsetcmd

import (
	"strconv"
	"time"

	"shoal/internal/commands/ordered"
	"shoal/internal/engine"
)

const keyPopped = engine.RW | engine.Reads | engine.Deletes

func popCommands() []*engine.Spec {
	popping := func(high bool, end string) *engine.Spec {
		return &engine.Spec{
			Name: popName(high), Arity: -2, Flags: engine.Write | engine.Fast, Keys: engine.FirstKey(keyPopped),
			Summary: "Removes and returns the members with the " + end + " scores.",
			Run:     func(c *engine.Call) error { return pop(c, high) },
		}
	}
	waiting := func(high bool) *engine.Spec {
		return &engine.Spec{
			Name: "B" + popName(high), Arity: -3, Flags: engine.Write | engine.Blocking | engine.Fast,
			Keys:    []engine.KeySpec{{Access: keyPopped, Index: 1, Last: -2}},
			Summary: popName(high) + " of one member that waits for one of several sorted sets.",
			Run:     func(c *engine.Call) error { return waitAndPop(c, high) },
			Split:   splitWaitingPop,
		}
	}
	return []*engine.Spec{
		popping(false, "lowest"), popping(true, "highest"), waiting(false), waiting(true),
		{
			Name: "ZMPOP", Arity: -4, Flags: engine.Write, Keys: []engine.KeySpec{engine.CountedKeys(1, keyPopped)},
			Summary: "Removes and returns members of the first of several sorted sets that is there.",
			Run:     func(c *engine.Call) error { return multiPop(c, 1) },
			Split:   splitMultiPop,
		},
		{
			Name: "BZMPOP", Arity: -5, Flags: engine.Write | engine.Blocking, Keys: []engine.KeySpec{engine.CountedKeys(2, keyPopped)},
			Summary: "ZMPOP that waits for a sorted set.",
			Run:     func(c *engine.Call) error { return multiPop(c, 2) },
			Split:   splitMultiPop,
		},
	}
}

func popName(high bool) string {
	if high {
		return "ZPOPMAX"
	}
	return "ZPOPMIN"
}

// take removes n members at one end and writes them, without announcing them.
func (s *edited) take(c *engine.Call, l layout, n int, high bool) {
	start, event := 0, onPopMin
	if high {
		start, event = s.Len()-n, onPopMax
	}
	l.writeRange(c, &s.Set, start, n, high)
	s.drop(c, event, start, n)
}

func pop(c *engine.Call, high bool) (err error) {
	count, l := 1, flat
	if len(c.Args) > 3 {
		return engine.ErrSyntax
	} else if len(c.Args) == 3 {
		if count, err = ordered.AtLeast(c, 2, 0, ordered.ErrNotPositive); err != nil {
			return err
		}
		l = layoutOf(c, true)
	}
	var s edited
	if err := s.open(c, c.Args[1]); err != nil {
		return err
	}
	count = min(count, s.Len())
	l.announce(c, count)
	s.take(c, l, count, high)
	return nil
}

// openFirst opens the first of the keys that is there. A waiter goes on waiting
// if a key has become another type.
func (s *edited) openFirst(c *engine.Call, keys [][]byte) error {
	for _, key := range keys {
		if err := s.open(c, key); s.Len() > 0 || err != nil && !c.Woken() {
			return err
		}
	}
	return nil
}

func waitAndPop(c *engine.Call, high bool) error {
	keys := c.Args[1 : len(c.Args)-1]
	timeout, err := ordered.Timeout(c, len(c.Args)-1)
	if err != nil {
		return err
	}
	var s edited
	if err := s.openFirst(c, keys); err != nil {
		return err
	} else if s.Len() == 0 {
		return c.Block(timeout, keys...)
	}
	c.Reply.Array(3)
	c.Reply.Bulk(s.key)
	s.take(c, flat, 1, high)
	c.LogCommand(popName(high), s.key)
	return nil
}

// multiPop finds the number of keys at an index. A timeout may come before it.
func multiPop(c *engine.Call, keysAt int) error {
	p, err := ordered.ParseMultiPop(c, keysAt, "MIN", "MAX")
	var timeout time.Duration
	waits := keysAt > 1
	if err == nil && waits {
		timeout, err = ordered.Timeout(c, 1)
	}
	if err != nil {
		return err
	}
	var s edited
	switch err := s.openFirst(c, p.Keys); {
	case err != nil:
		return err
	case s.Len() > 0:
		count := min(p.Count, s.Len())
		c.Reply.Array(2)
		c.Reply.Bulk(s.key)
		c.Reply.Array(count)
		s.take(c, nested, count, p.High)
		c.LogCommand(popName(p.High), s.key, strconv.AppendInt(nil, int64(count), 10))
	case waits:
		return c.Block(timeout, p.Keys...)
	default:
		c.Reply.NullArray()
	}
	return nil
}
