package listcmd

import (
	"strconv"
	"time"

	"shoal/internal/commands/ordered"
	"shoal/internal/engine"
)

const keyPopped = engine.RW | engine.Reads | engine.Deletes

func popCommands() []*engine.Spec {
	popping := func(name string, tail bool, end string) *engine.Spec {
		return &engine.Spec{
			Name: name, Arity: -2, Flags: engine.Write | engine.Fast, Keys: engine.FirstKey(keyPopped),
			Summary: "Removes and returns elements at the " + end + " of a list.",
			Run:     func(c *engine.Call) error { return pop(c, tail) },
		}
	}
	waiting := func(name string, tail bool, end string) *engine.Spec {
		return &engine.Spec{
			Name: name, Arity: -3, Flags: engine.Write | engine.Blocking, Keys: []engine.KeySpec{{Access: keyPopped, Index: 1, Last: -2}},
			Summary: "Waits for one of several lists, and removes and returns the element at its " + end + ".",
			Run:     func(c *engine.Call) error { return waitAndPop(c, tail) },
			Split:   splitWaitingPop,
		}
	}
	return []*engine.Spec{
		popping("LPOP", false, "head"), popping("RPOP", true, "tail"),
		waiting("BLPOP", false, "head"), waiting("BRPOP", true, "tail"),
		{
			Name: "LMPOP", Arity: -4, Flags: engine.Write, Keys: []engine.KeySpec{engine.CountedKeys(1, keyPopped)},
			Summary: "Removes and returns elements of the first of several lists that is there.",
			Run:     func(c *engine.Call) error { return multiPop(c, false) },
			Split:   splitMultiPop,
		},
		{
			Name: "BLMPOP", Arity: -5, Flags: engine.Write | engine.Blocking, Keys: []engine.KeySpec{engine.CountedKeys(2, keyPopped)},
			Summary: "LMPOP that waits for a list.",
			Run:     func(c *engine.Call) error { return multiPop(c, true) },
			Split:   splitMultiPop,
		},
	}
}

// take removes n elements and replies with them, without announcing them. It saves the list.
func (l edited) take(c *engine.Call, n int, tail bool) {
	replyWith(c, l.End(tail), n, tail)
	l.Drop(n, tail)
	l.save(c, onPop(tail))
}

func pop(c *engine.Call, tail bool) (err error) {
	count, counted := 1, len(c.Args) == 3
	if len(c.Args) > 3 {
		return c.Spec.WrongArity()
	} else if counted {
		if count, err = ordered.AtLeast(c, 2, 0, ordered.ErrNotPositive); err != nil {
			return err
		}
	}
	l, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	switch count = min(count, l.Len()); {
	case l.Len() == 0 && counted:
		c.Reply.NullArray()
	case l.Len() == 0:
		c.Reply.Null()
	case counted:
		c.Reply.Array(count)
	}
	if count > 0 {
		l.take(c, count, tail)
	} else {
		l.Close()
	}
	return nil
}

// firstList opens the first of the keys that is there. A waiter goes on waiting
// if a key has become another type.
func firstList(c *engine.Call, keys ...[]byte) (l edited, found bool, err error) {
	for _, key := range keys {
		switch l, err := edit(c, key); {
		case err != nil && c.Woken():
		case err != nil:
			return l, false, err
		case l.Len() > 0:
			return l, true, nil
		default:
			l.Close()
		}
	}
	return l, false, nil
}

func popName(tail bool) string {
	if tail {
		return "RPOP"
	}
	return "LPOP"
}

func waitAndPop(c *engine.Call, tail bool) error {
	last := len(c.Args) - 1
	timeout, err := ordered.Timeout(c, last)
	if err != nil {
		return err
	}
	l, found, err := firstList(c, c.Args[1:last]...)
	if err != nil {
		return err
	} else if !found {
		return c.Block(timeout, c.Args[1:last]...)
	}
	c.Reply.Array(2)
	c.Reply.Bulk(l.key)
	l.take(c, 1, tail)
	c.LogCommand(popName(tail), l.key)
	return nil
}

func multiPop(c *engine.Call, waits bool) error {
	from := 1
	if waits {
		from = 2
	}
	p, err := ordered.ParseMultiPop(c, from, "LEFT", "RIGHT")
	var timeout time.Duration
	if err == nil && waits {
		timeout, err = ordered.Timeout(c, 1)
	}
	if err != nil {
		return err
	}
	switch l, found, err := firstList(c, p.Keys...); {
	case err != nil:
		return err
	case found:
		count := min(p.Count, l.Len())
		c.Reply.Array(2)
		c.Reply.Bulk(l.key)
		c.Reply.Array(count)
		l.take(c, count, p.High)
		c.LogCommand(popName(p.High), l.key, strconv.AppendInt(nil, int64(count), 10))
	case waits:
		return c.Block(timeout, p.Keys...)
	default:
		c.Reply.NullArray()
	}
	return nil
}
