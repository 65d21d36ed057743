package streamcmd

import (
	"cmp"

	"shoal/internal/data/stream"
	"shoal/internal/engine"
	"shoal/internal/wire/resp"
)

func addCommands() []*engine.Spec {
	recent := engine.When(hasRecentOption, engine.Recent)
	return []*engine.Spec{{
		Name: "XADD", Arity: -5, Flags: engine.Write | engine.DenyOOM | engine.Fast, Keys: engine.FirstKey(engine.RW | engine.Updates),
		Tips: []string{varies}, Summary: "Appends an entry to a stream.", Run: add, Refine: recent,
		Difference: "`IDMP` and `IDMPAUTO` also take a whole ID, as in Redis's replication stream. The entry is then added and remembered.",
	}, {
		Name: "XTRIM", Arity: -4, Flags: engine.Write, Keys: engine.FirstKey(engine.RW | engine.Deletes),
		Tips: []string{varies}, Summary: "Removes the oldest entries of a stream.", Run: trim, Refine: recent,
		Difference: "No emptied node is kept, nor a deleted entry across a reload, so `~` may remove another number of entries.",
	}, {
		Name: "XDEL", Arity: -3, Flags: engine.Write | engine.Fast, Keys: engine.FirstKey(engine.RW | engine.Deletes),
		Summary: "Removes entries from a stream.", Run: remove,
	}, {
		Name: "XSETID", Arity: -3, Flags: engine.Write | engine.DenyOOM | engine.Fast, Keys: engine.FirstKey(engine.RW | engine.Updates),
		Summary: "Sets a stream's last ID and its counters.", Run: setID,
	}}
}

func add(c *engine.Call) error {
	var o addOptions
	if err := o.parse(c, true); err != nil {
		return err
	}
	pairs := c.Args[min(o.idAt+1, len(c.Args)):]
	if len(pairs) == 0 || len(pairs)%2 == 1 {
		return c.Spec.WrongArity()
	} else if !o.autoID && !o.autoSeq && o.id.IsZero() {
		return engine.Error("ERR The ID specified in XADD must be greater than 0-0")
	}
	s, err := edit(c, c.Args[1])
	switch {
	case err != nil:
		return err
	case s.missing() && o.mustExist:
		c.Reply.Null()
		return nil
	case s.missing():
		s.Stream = stream.New(c.Keys.Heap(s.key))
	}
	if o.producer != nil && o.repeats(c, s, pairs) {
		return nil
	}
	id := o.idAfter(s.LastID, c.Keys.Now)
	switch {
	case s.LastID == stream.MaxID:
		return engine.Error("ERR The stream has exhausted the last possible ID, unable to add more items")
	case !s.LastID.Less(id):
		return engine.Error("ERR The ID specified in XADD is equal or smaller than the target stream top item")
	case stream.SizeOf(pairs) > stream.MaxEntrySize:
		return engine.Error("ERR Elements are too large to be stored")
	}
	s.Add(id, pairs, stream.NodeLimits{Bytes: c.Settings.StreamNodeMaxBytes, Entries: c.Settings.StreamNodeMaxEntries})
	firstReceipt := o.producer != nil && s.remember(c, o.producer, o.message, id)
	var cut trimming
	if o.trims {
		cut = s.trim(&o)
	}
	s.save(c)
	if c.Notify(onAdd, s.key); cut.removed > 0 {
		c.Notify(onTrim, s.key)
	}
	writeID(c.Reply, id)
	if firstReceipt {
		o.logInSteps(c, s, cut, id, pairs)
	} else if o.autoID || o.autoSeq || o.trims || o.references != unsaid {
		o.logAdd(c, s, cut, id, pairs)
	}
	return nil
}

// logInSteps logs the entry, its receipt and the trim apart: a window needs the key, and a receipt its entry.
func (o *addOptions) logInSteps(c *engine.Call, s opened, cut trimming, id stream.ID, pairs [][]byte) {
	c.LogCommand("XADD", append([][]byte{s.key, id.Append(nil)}, pairs...)...)
	if s.logFirstReceipt(c, o.producer, o.message, id); cut.removed > 0 {
		cut.log(c, "XTRIM", s, 0)
	}
}

func (o *addOptions) logAdd(c *engine.Call, s opened, cut trimming, id stream.ID, pairs [][]byte) {
	more := 1 + len(pairs)
	if o.producer != nil {
		more += 3
	}
	w := cut.log(c, "XADD", s, more)
	if w == nil {
		return
	}
	if o.producer != nil {
		w.BulkString("IDMP")
		w.Bulk(o.producer)
		w.Bulk(o.message)
	}
	writeID(w, id)
	for _, p := range pairs {
		w.Bulk(p)
	}
}

// trimming is what a trim has done.
type trimming struct {
	removed int
	// below, if it is not zero, says that entries which groups await are left among those removed, which all lay below it.
	below stream.ID
	// forgotten lists the removed entries that were pending.
	forgotten []pendingEntry
}

func (s opened) trim(o *addOptions) trimming {
	if o.references == unsaid || o.references == keepReferences {
		return trimming{removed: s.Trim(o.trim)}
	}
	var t trimming
	rule, spared := o.trim, false
	rule.OnlyRead = o.references == ifAcknowledged
	rule.Allow = func(id stream.ID) bool {
		switch {
		case !rule.OnlyRead:
			t.forgotten = s.forgetAll(t.forgotten, id)
		case s.Awaited(id):
			spared = true
			return false
		case spared:
			t.below = id.Next()
		}
		return true
	}
	t.removed = s.Trim(rule)
	return t
}

// log starts to log a command that has more arguments to come. A trim is logged
// as what it left, since the nodes of a replica may end elsewhere.
func (t trimming) log(c *engine.Call, name string, s opened, more int) *resp.Writer {
	s.logAcknowledged(c, t.forgotten)
	if !t.below.IsZero() {
		more += 3
	} else if t.removed > 0 {
		more += 2
	}
	w := c.Log(2 + more)
	if w == nil {
		return nil
	}
	w.BulkString(name)
	if w.Bulk(s.key); !t.below.IsZero() {
		w.BulkString("ACKED")
		w.BulkString("MINID")
		writeID(w, t.below)
	} else if t.removed > 0 {
		w.BulkString("MAXLEN")
		w.BulkInt(int64(s.Len()))
	}
	return w
}

func trim(c *engine.Call) error {
	var o addOptions
	if err := o.parse(c, false); err != nil {
		return err
	}
	s, err := edit(c, c.Args[1])
	if err != nil {
		return err
	}
	var cut trimming
	if !s.missing() {
		cut = s.trim(&o)
	}
	if cut.removed > 0 {
		s.save(c)
		c.Notify(onTrim, s.key)
		cut.log(c, "XTRIM", s, 0)
	}
	c.Reply.Count(cut.removed)
	return nil
}

func remove(c *engine.Call) error {
	s, err := edit(c, c.Args[1])
	if err != nil {
		return err
	} else if s.missing() {
		c.Reply.Int(0)
		return nil
	}
	return s.countEach(c, onDelete, c.Args[2:], s.Delete)
}

// countEach applies a change to each of the IDs, and replies with how often it took effect.
func (s opened) countEach(c *engine.Call, event engine.Event, args [][]byte, change func(stream.ID) bool) error {
	ids, err := parseIDs(args)
	if err != nil {
		return err
	}
	changed := 0
	for _, id := range ids {
		if change(id) {
			changed++
		}
	}
	if changed > 0 {
		s.save(c)
		c.Notify(event, s.key)
	}
	c.Reply.Count(changed)
	return nil
}

func setID(c *engine.Call) error {
	id, err := parseID(c.Args[2], 0)
	added, maxDeleted := stream.Unknown, stream.ID{}
	for i := 3; i < len(c.Args) && err == nil; i += 2 {
		switch more := i+1 < len(c.Args); {
		case more && c.Is(i, "ENTRIESADDED"):
			added, err = notNegative(c, i+1, "ERR entries_added must be positive")
		case more && c.Is(i, "MAXDELETEDID"):
			if maxDeleted, err = parseID(c.Args[i+1], 0); id.Less(maxDeleted) {
				err = engine.Error("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			err = engine.ErrSyntax
		}
	}
	if err != nil {
		return err
	}
	s, err := edit(c, c.Args[1])
	if err != nil {
		return err
	} else if s.missing() {
		return engine.ErrNoSuchKey
	}
	switch last, _ := s.Last(); {
	case id.Less(s.MaxDeleted):
		return engine.Error("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id")
	case id.Less(last.ID):
		return engine.Error("ERR The ID specified in XSETID is smaller than the target stream top item")
	case added != stream.Unknown && added < s.Len():
		return engine.Error("ERR The entries_added specified in XSETID is smaller than the target stream length")
	}
	if added == stream.Unknown {
		added = int(s.Added)
	}
	s.SetCounters(id, cmp.Or(maxDeleted, s.MaxDeleted), int64(added))
	s.save(c)
	c.Notify(onSetID, s.key)
	return c.OK()
}
