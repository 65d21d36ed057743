package zsetcmd

import (
	"strconv"
	"time"

	"shoal/internal/command"
	"shoal/internal/command/ordered"
)

const keyPopped = command.RW | command.Reads | command.Deletes

func popCommands() []*command.Spec {
	popping := func(high bool, end string) *command.Spec {
		return &command.Spec{
			Name: popName(high), Arity: -2, Flags: command.Write | command.Fast, Keys: command.FirstKey(keyPopped),
			Summary: "Removes and returns the members with the " + end + " scores.",
			Run:     func(c *command.Call) error { return pop(c, high) },
		}
	}
	waiting := func(high bool) *command.Spec {
		return &command.Spec{
			Name: "B" + popName(high), Arity: -3, Flags: command.Write | command.Blocking | command.Fast,
			Keys:    []command.KeySpec{{Access: keyPopped, Index: 1, Last: -2}},
			Summary: popName(high) + " of one member that waits for one of several sorted sets.",
			Run:     func(c *command.Call) error { return waitAndPop(c, high) },
		}
	}
	return []*command.Spec{
		popping(false, "lowest"), popping(true, "highest"), waiting(false), waiting(true),
		{
			Name: "ZMPOP", Arity: -4, Flags: command.Write, Keys: []command.KeySpec{command.CountedKeys(1, keyPopped)},
			Summary: "Removes and returns members of the first of several sorted sets that is there.",
			Run:     func(c *command.Call) error { return multiPop(c, 1) },
		},
		{
			Name: "BZMPOP", Arity: -5, Flags: command.Write | command.Blocking, Keys: []command.KeySpec{command.CountedKeys(2, keyPopped)},
			Summary: "ZMPOP that waits for a sorted set.",
			Run:     func(c *command.Call) error { return multiPop(c, 2) },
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
func (s *edited) take(c *command.Call, l layout, n int, high bool) {
	start, event := 0, onPopMin
	if high {
		start, event = s.Len()-n, onPopMax
	}
	l.writeRange(c, &s.Set, start, n, high)
	s.drop(c, event, start, n)
}

func pop(c *command.Call, high bool) (err error) {
	count, l := 1, flat
	if len(c.Args) > 3 {
		return command.ErrSyntax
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
func (s *edited) openFirst(c *command.Call, keys [][]byte) error {
	for _, key := range keys {
		if err := s.open(c, key); s.Len() > 0 || err != nil && !c.Woken() {
			return err
		}
	}
	return nil
}

func waitAndPop(c *command.Call, high bool) error {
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
func multiPop(c *command.Call, keysAt int) error {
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
