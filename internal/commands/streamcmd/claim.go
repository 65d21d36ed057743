package streamcmd

import (
	"fmt"
	"math"

	"shoal/internal/commands/ordered"
	"shoal/internal/data/stream"
	"shoal/internal/engine"
)

func claimCommands() []*engine.Spec {
	return []*engine.Spec{{
		Name: "XCLAIM", Arity: -6, Flags: engine.Write | engine.Fast, Keys: engine.FirstKey(engine.RW | engine.Updates),
		Tips: []string{varies}, Summary: "Gives pending entries to another consumer.", Run: claim,
	}, {
		Name: "XAUTOCLAIM", Arity: -6, Flags: engine.Write | engine.Fast, Keys: engine.FirstKey(engine.RW | engine.Deletes),
		Tips: []string{varies}, Summary: "Finds idle pending entries and gives them to another consumer.", Run: autoClaim,
	}}
}

// namedGroup opens the key and the group that are the first two arguments.
func namedGroup(c *engine.Call, open func(*engine.Call, []byte) (opened, error)) (opened, *stream.Group, error) {
	s, err := open(c, c.Args[1])
	g := s.Group(c.Args[2])
	if err == nil && g == nil {
		err = noGroup(c.Args[1], c.Args[2], "")
	}
	return s, g, err
}

type claimOptions struct {
	minIdle, time int64
	// retries replaces the count of deliveries, unless it is negative.
	retries       int64
	force, justID bool
	lastID        stream.ID
}

func (o *claimOptions) idle(d *stream.Delivery, now int64) bool {
	return o.minIdle <= 0 || d.Owner == nil || now-d.Time >= o.minIdle
}

func (o *claimOptions) parse(c *engine.Call, i int) (err error) {
	for ; i < len(c.Args) && err == nil; i++ {
		switch more := i+1 < len(c.Args); {
		case c.Is(i, "FORCE"):
			o.force = true
		case c.Is(i, "JUSTID"):
			o.justID = true
		case more && c.Is(i, "IDLE"):
			i++
			o.time, err = intOr(c, i, "ERR Invalid IDLE option argument for XCLAIM")
			o.time = c.Keys.Now - o.time
		case more && c.Is(i, "TIME"):
			i++
			o.time, err = intOr(c, i, "ERR Invalid TIME option argument for XCLAIM")
		case more && c.Is(i, "RETRYCOUNT"):
			i++
			o.retries, err = intOr(c, i, "ERR Invalid RETRYCOUNT option argument for XCLAIM")
		case more && c.Is(i, "LASTID"):
			i++
			o.lastID, err = parseID(c.Args[i], 0)
		default:
			err = engine.Error(fmt.Sprintf("ERR Unrecognized XCLAIM option '%s'", c.Args[i]))
		}
	}
	if o.time < 0 || o.time > c.Keys.Now {
		o.time = c.Keys.Now
	}
	return err
}

// oneMore counts a delivery. XNACK FATAL leaves a count that can go no higher.
func oneMore(count int64) int64 { return min(count, math.MaxInt64-1) + 1 }

// take makes an entry the member's, and replies with it. old is its delivery, if any.
func (m *member) take(e stream.Entry, old *stream.Delivery, o *claimOptions) {
	count := int64(1)
	if old != nil {
		count = old.Count
	}
	if o.retries >= 0 {
		count = o.retries
	} else if !o.justID {
		count = oneMore(count)
	}
	if m.assign(e.ID, o.time, count); o.justID {
		writeID(m.call.Reply, e.ID)
	} else {
		writeEntry(m.call.Reply, e)
	}
}

func claim(c *engine.Call) error {
	s, g, err := namedGroup(c, edit)
	if err != nil {
		return err
	}
	o := claimOptions{time: c.Keys.Now, retries: stream.Unknown}
	if o.minIdle, err = intOr(c, 4, "ERR Invalid min-idle-time argument for XCLAIM"); err != nil {
		return err
	}
	ids, _ := parseIDs(c.Args[5:]) // the options start at the first argument that is no ID
	if err := o.parse(c, 5+len(ids)); err != nil {
		return err
	}
	m := join(c, s, g, c.Args[3])
	defer m.finish()
	if g.LastID.Less(o.lastID) {
		g.MoveTo(o.lastID, g.Read)
		m.logPosition()
	}
	mark, taken := c.Reply.Mark(), 0
	for _, id := range ids {
		if e, found := s.Get(id); !found {
			m.forget(id)
		} else if d := g.Pending.Get(id); d == nil && o.force || d != nil && o.idle(d, c.Keys.Now) {
			m.take(e, d, &o)
			taken++
		}
	}
	c.Reply.ArrayAt(mark, taken)
	return nil
}

func parseAutoClaim(c *engine.Call) (o claimOptions, from stream.ID, count int, err error) {
	const errCount engine.Error = "ERR COUNT must be > 0"
	o, count = claimOptions{time: c.Keys.Now, retries: stream.Unknown}, 100
	if o.minIdle, err = intOr(c, 4, "ERR Invalid min-idle-time argument for XAUTOCLAIM"); err == nil {
		from, err = parseStart(c.Args[5])
	}
	for i := 6; i < len(c.Args) && err == nil; i++ {
		switch {
		case i+1 < len(c.Args) && c.Is(i, "COUNT"):
			i++
			if count, err = ordered.AtLeast(c, i, 1, errCount); count > math.MaxInt64/16 {
				err = errCount
			}
		case c.Is(i, "JUSTID"):
			o.justID = true
		default:
			err = engine.ErrSyntax
		}
	}
	return o, from, count, err
}

func autoClaim(c *engine.Call) error {
	const attemptsEach = 10
	o, from, count, err := parseAutoClaim(c)
	if err != nil {
		return err
	}
	s, g, err := namedGroup(c, edit)
	if err != nil {
		return err
	}
	m := join(c, s, g, c.Args[3])
	defer m.finish()
	var gone []stream.ID
	c.Reply.Array(3)
	mark, taken, d := c.Reply.Mark(), 0, g.Pending.Next(from)
	for attempts := attemptsEach * count; d != nil && attempts > 0 && taken+len(gone) < count; attempts-- {
		if e, found := s.Get(d.ID); !found {
			gone = append(gone, d.ID)
			m.forget(d.ID)
		} else if o.idle(d, c.Keys.Now) {
			m.take(e, d, &o)
			taken++
		}
		if from, d = d.ID.Next(), nil; !from.IsZero() {
			d = g.Pending.Next(from)
		}
	}
	// The cursor comes before the entries, but is known only now.
	entries := string(c.Reply.Buf[mark:])
	c.Reply.Rewind(mark)
	if from = (stream.ID{}); d != nil {
		from = d.ID
	}
	writeID(c.Reply, from)
	c.Reply.Array(taken)
	c.Reply.Buf = append(c.Reply.Buf, entries...)
	c.Reply.Array(len(gone))
	for _, id := range gone {
		writeID(c.Reply, id)
	}
	return nil
}
