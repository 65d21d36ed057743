package streamcmd

import (
	"slices"

	"shoal/internal/commands/ordered"
	"shoal/internal/data/stream"
	"shoal/internal/engine"
)

func deleteCommands() []*engine.Spec {
	return []*engine.Spec{{
		Name: "XDELEX", Arity: -5, Flags: engine.Write | engine.Fast, Keys: engine.FirstKey(engine.RW | engine.Deletes),
		Summary: "Removes entries from a stream, and says what becomes of those that groups await.",
		Run:     func(c *engine.Call) error { return deleteEach(c, false) },
	}, {
		Name: "XACKDEL", Arity: -6, Flags: engine.Write | engine.Fast, Keys: engine.FirstKey(engine.RW | engine.Updates | engine.Deletes),
		Summary: "Acknowledges entries for a group, and removes them as XDELEX does.",
		Run:     func(c *engine.Call) error { return deleteEach(c, true) },
	}}
}

// references is what a removal does about the groups that await an entry.
type references uint8

const (
	unsaid references = iota
	keepReferences
	dropReferences
	ifAcknowledged
)

// parse takes a word, if it is one of these options and the first.
func (r *references) parse(word []byte) bool {
	switch {
	case *r != unsaid:
		return false
	case engine.Is(word, "KEEPREF"):
		*r = keepReferences
	case engine.Is(word, "DELREF"):
		*r = dropReferences
	case engine.Is(word, "ACKED"):
		*r = ifAcknowledged
	}
	return *r != unsaid
}

// pendingEntry names a delivery.
type pendingEntry struct {
	group string
	id    stream.ID
}

// forgetAll ends an entry's deliveries in all groups, and appends them.
func (s opened) forgetAll(ended []pendingEntry, id stream.ID) []pendingEntry {
	for g := range s.Groups() {
		if g.Acknowledge(id) {
			ended = append(ended, pendingEntry{g.Name, id})
		}
	}
	return ended
}

func (s opened) logAcknowledged(c *engine.Call, ended []pendingEntry) {
	for len(ended) > 0 {
		group := ended[0].group
		n := slices.IndexFunc(ended, func(e pendingEntry) bool { return e.group != group })
		if n < 0 {
			n = len(ended)
		}
		if w := c.Log(3 + n); w != nil {
			w.BulkString("XACK")
			w.Bulk(s.key)
			w.BulkString(group)
			for _, e := range ended[:n] {
				writeID(w, e.id)
			}
		}
		ended = ended[n:]
	}
}

// countedIDs returns the arguments that the number at index i counts.
func countedIDs(c *engine.Call, i int, badNumber, tooFew engine.Error) ([][]byte, error) {
	n, err := ordered.AtLeast(c, i, 1, badNumber)
	if err != nil {
		return nil, err
	} else if n >= len(c.Args)-i {
		return nil, tooFew
	}
	return c.Args[i+1:][:n], nil
}

func parseDeletion(c *engine.Call, i int) (r references, ids [][]byte, err error) {
	for ; i < len(c.Args) && err == nil; i++ {
		switch {
		case r.parse(c.Args[i]):
		case i+1 < len(c.Args) && c.Is(i, "IDS"):
			ids, err = countedIDs(c, i+1, "ERR Number of IDs must be a positive integer", "ERR The `numids` parameter must match the number of arguments")
			i += 1 + len(ids)
		default:
			err = engine.ErrSyntax
		}
	}
	if err == nil && ids == nil {
		err = engine.Error("ERR IDS option is required")
	}
	return r, ids, err
}

// What XDELEX and XACKDEL say of each ID.
const (
	notFound     = -1
	wasDeleted   = 1
	stillAwaited = 2
)

// deletion is XDELEX or XACKDEL at work. It logs XACK and XDEL, which every reader of the log knows.
type deletion struct {
	opened
	references references
	group      *stream.Group // nil for XDELEX
	ended      []pendingEntry
	deleted    []stream.ID
}

func (d *deletion) apply(id stream.ID) int64 {
	if d.group != nil {
		if !d.group.Acknowledge(id) {
			return notFound
		}
		d.ended = append(d.ended, pendingEntry{d.group.Name, id})
	}
	if d.references == ifAcknowledged && d.Awaited(id) {
		return stillAwaited
	} else if d.references == dropReferences {
		d.ended = d.forgetAll(d.ended, id)
	}
	if d.Delete(id) {
		d.deleted = append(d.deleted, id)
	} else if d.group == nil {
		return notFound
	}
	return wasDeleted
}

func (d *deletion) finish(c *engine.Call) {
	if len(d.ended)+len(d.deleted) > 0 {
		d.save(c)
	}
	if d.logAcknowledged(c, d.ended); len(d.deleted) == 0 {
		return
	}
	c.Notify(onDelete, d.key)
	if w := c.Log(2 + len(d.deleted)); w != nil {
		w.BulkString("XDEL")
		w.Bulk(d.key)
		for _, id := range d.deleted {
			writeID(w, id)
		}
	}
}

func deleteEach(c *engine.Call, grouped bool) error {
	s, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	d, options := deletion{opened: s}, 2
	if grouped {
		d.group, options = s.Group(c.Args[2]), 3
	}
	var texts [][]byte
	if d.references, texts, err = parseDeletion(c, options); err != nil {
		return err
	}
	if c.Reply.Array(len(texts)); s.missing() || grouped && d.group == nil {
		for range texts {
			c.Reply.Int(notFound)
		}
		return nil
	}
	ids, err := parseIDs(texts)
	if err != nil {
		return err
	}
	for _, id := range ids {
		c.Reply.Int(d.apply(id))
	}
	d.finish(c)
	return nil
}
