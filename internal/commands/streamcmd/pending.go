package streamcmd

import (
	"shoal/internal/data/stream"
	"shoal/internal/engine"
)

func pendingCommands() []*engine.Spec {
	return []*engine.Spec{{
		Name: "XACK", Arity: -4, Flags: engine.Write | engine.Fast, Keys: engine.FirstKey(engine.RW | engine.Updates),
		Summary: "Removes entries from a group's pending list.", Run: acknowledge,
	}, {
		Name: "XPENDING", Arity: -3, Flags: engine.ReadOnly, Keys: engine.FirstKey(engine.RO | engine.Reads),
		Tips: []string{varies}, Summary: "Sums up or lists a group's pending entries.",
		Run: func(c *engine.Call) error {
			if len(c.Args) == 3 {
				return summarizePending(c)
			}
			return listPending(c)
		},
	}}
}

func acknowledge(c *engine.Call) error {
	s, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	if g := s.Group(c.Args[2]); g != nil {
		return s.countEach(c, engine.Event{}, c.Args[3:], g.Acknowledge)
	}
	c.Reply.Int(0)
	return nil
}

func summarizePending(c *engine.Call) error {
	_, g, err := namedGroup(c, read)
	if err != nil {
		return err
	}
	w := c.Reply
	w.Array(4)
	if w.Count(g.Pending.Len()); g.Pending.Len() == 0 {
		w.Null()
		w.Null()
		w.NullArray()
		return nil
	}
	writeID(w, g.Pending.Next(stream.ID{}).ID)
	writeID(w, g.Pending.Last().ID)
	mark, owners := w.Mark(), 0
	for consumer := range g.Consumers() {
		if n := consumer.Pending.Len(); n > 0 {
			w.Array(2)
			w.BulkString(consumer.Name)
			w.BulkInt(int64(n))
			owners++
		}
	}
	w.ArrayAt(mark, owners)
	return nil
}

func listPending(c *engine.Call) (err error) {
	if len(c.Args) < 6 || len(c.Args) > 9 {
		return engine.ErrSyntax
	}
	var idle claimOptions
	at := 3
	if c.Is(at, "IDLE") {
		if idle.minIdle, err = c.Int(at + 1); err != nil {
			return err
		} else if at += 2; len(c.Args) < at+3 {
			return engine.ErrSyntax
		}
	}
	count, err := c.Int(at + 2)
	if err != nil {
		return err
	}
	low, high, err := parseInterval(c.Args[at], c.Args[at+1])
	if err != nil {
		return err
	}
	_, g, err := namedGroup(c, read)
	if err != nil {
		return err
	}
	list, w := g.Pending, c.Reply
	if at+3 < len(c.Args) {
		if consumer := g.Consumer(c.Args[at+3]); consumer != nil {
			list = consumer.Pending
		} else {
			count = 0
		}
	}
	mark, listed := w.Mark(), 0
	for d := range list.From(low) {
		if int64(listed) >= count || high.Less(d.ID) {
			break
		} else if idle.idle(d, c.Keys.Now) {
			w.Array(4)
			writeID(w, d.ID)
			if w.BulkString(d.OwnerName()); d.Owner == nil {
				w.Int(stream.Unknown)
			} else {
				w.Int(max(0, c.Keys.Now-d.Time))
			}
			w.Int(d.Count)
			listed++
		}
	}
	w.ArrayAt(mark, listed)
	return nil
}
