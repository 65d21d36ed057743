package streamcmd

import (
	"cmp"
	"fmt"
	"strconv"

	"shoal/internal/config"
	"shoal/internal/data/stream"
	"shoal/internal/engine"
)

func producerCommands() []*engine.Spec {
	const flags = engine.Write | engine.Fast | engine.Recent
	keys := engine.FirstKey(engine.RW | engine.Updates)
	return []*engine.Spec{{
		Name: "XCFGSET", Arity: -2, Flags: flags, Keys: keys,
		Summary: "Sets how long, and how many, IDs of idempotent producers a stream remembers.", Run: configure,
	}, {
		Name: "XIDMPRECORD", Arity: 5, Flags: flags | engine.DenyOOM, Keys: keys,
		Summary: "Remembers an entry as a producer's message. Files and moves use it.", Run: record,
	}}
}

func (s opened) window(c *engine.Call) stream.Window {
	if p := s.Producers(); p != nil {
		return p.Window
	}
	return stream.WindowOf(c.Settings)
}

// remember makes a receipt, and reports whether it is the stream's first. The caller then logs
// it with logFirstReceipt, since whoever replays the log may have other settings.
func (s opened) remember(c *engine.Call, producer, message []byte, entry stream.ID) (first bool) {
	s.SetWindow(s.window(c))
	s.Remember(stream.Receipt{Producer: string(producer), Message: string(message), Entry: entry}, c.Keys.Now)
	return s.Producers().Added == 1
}

// logFirstReceipt logs the window first, since a change of it drops the receipts. The log must have the entry by now.
func (s opened) logFirstReceipt(c *engine.Call, producer, message []byte, entry stream.ID) {
	s.logWindow(c)
	c.LogCommand("XIDMPRECORD", s.key, producer, message, entry.Append(nil))
}

func (s opened) logWindow(c *engine.Call) {
	w := s.Producers().Window
	c.LogCommand("XCFGSET", s.key, []byte("IDMP-DURATION"), strconv.AppendInt(nil, w.Seconds, 10), []byte("IDMP-MAXSIZE"), strconv.AppendInt(nil, w.Size, 10))
}

// repeats answers an XADD whose message the stream has had, and reports whether it was one.
func (o *addOptions) repeats(c *engine.Call, s opened, pairs [][]byte) bool {
	if o.message == nil {
		o.message = stream.MessageOf(pairs)
	}
	id, known := s.Recall(o.producer, o.message, c.Keys.Now)
	if c.Replaying() {
		// Redis logs a repeat too, with no new ID. It must add nothing, even if we have forgotten the first.
		known = o.autoID || !s.LastID.Less(o.id)
	} else if !o.autoID {
		return false
	}
	if known {
		s.CountDuplicate()
		writeID(c.Reply, id)
	}
	return known
}

func configure(c *engine.Call) error {
	s, err := edit(c, c.Args[1])
	switch {
	case err != nil:
		return err
	case s.missing():
		return engine.ErrNoSuchKey
	case len(c.Args) == 2:
		return engine.Error("ERR At least one parameter must be specified")
	}
	var given stream.Window
	for i := 2; i < len(c.Args) && err == nil; i += 2 {
		switch more := i+1 < len(c.Args); {
		case more && c.Is(i, "IDMP-DURATION"):
			err = parseParameter(c, i+1, &given.Seconds, "IDMP-DURATION", config.MaxIDMPDuration, "seconds")
		case more && c.Is(i, "IDMP-MAXSIZE"):
			err = parseParameter(c, i+1, &given.Size, "IDMP-MAXSIZE", config.MaxIDMPSize, "entries")
		default:
			err = engine.ErrSyntax
		}
	}
	if err != nil {
		return err
	}
	old := s.window(c)
	s.SetWindow(stream.Window{Seconds: cmp.Or(given.Seconds, old.Seconds), Size: cmp.Or(given.Size, old.Size)})
	s.save(c)
	s.logWindow(c)
	return c.OK()
}

func parseParameter(c *engine.Call, i int, n *int64, name string, most int64, unit string) (err error) {
	if *n != 0 {
		return engine.Error("ERR " + name + " specified multiple times")
	}
	if *n, err = c.Int(i); err == nil && (*n < 1 || *n > most) {
		return engine.Error(fmt.Sprintf("ERR %s must be between 1 and %d %s", name, most, unit))
	}
	return err
}

func record(c *engine.Call) error {
	producer, message := c.Args[2], c.Args[3]
	id, err := parseID(c.Args[4], 0)
	if err != nil {
		return err
	}
	s, err := edit(c, c.Args[1])
	switch {
	case len(producer) == 0:
		return engine.Error("ERR producer ID must be non-empty")
	case len(message) == 0:
		return engine.Error("ERR idempotent ID must be non-empty")
	case err != nil:
		return err
	case s.missing():
		return engine.ErrNoSuchKey
	}
	if _, found := s.Get(id); !found {
		return engine.Error("ERR No such message in stream")
	}
	// The log's writer has decided, by its own clock, whether an earlier receipt still counted.
	if old, known := s.Recall(producer, message, c.Keys.Now); !known || old != id && c.Replaying() {
		if s.remember(c, producer, message, id) {
			s.logFirstReceipt(c, producer, message, id)
		}
		s.save(c)
	} else if old != id {
		return engine.Error("ERR IID already exists for this producer with a different stream ID")
	}
	return c.OK()
}
