package rebuild

import (
	"slices"

	"shoal/internal/data/stream"
	"shoal/internal/data/value"
)

// stream rebuilds all of a stream but the times at which its consumers were last
// seen and active, which no command sets.
//
// XCLAIM makes only an entry that exists pending. So an entry that is pending
// but was deleted gets a stand-in, which is removed once it has been claimed.
func (e *Encoder) stream(key []byte, v value.Value) {
	s := stream.Of(v)
	standIns := deletedButPending(s)
	if s.Len() == 0 && len(standIns) == 0 {
		standIns = []stream.ID{{Seq: 1}} // creates the key
	}
	e.entries(key, s, standIns)
	for g := range s.Groups() {
		e.group(key, g)
	}
	e.removeStandIns(key, s, standIns)
	e.begin("XSETID", key, 5)
	e.id(s.LastID)
	e.out.BulkString("ENTRIESADDED")
	e.out.BulkInt(s.Added)
	e.out.BulkString("MAXDELETEDID")
	e.id(s.MaxDeleted)
	e.send()
}

func deletedButPending(s *stream.Stream) (ids []stream.ID) {
	for g := range s.Groups() {
		for d := range g.Pending.From(stream.ID{}) {
			if _, found := s.Get(d.ID); !found {
				ids = append(ids, d.ID)
			}
		}
	}
	slices.SortFunc(ids, stream.ID.Compare)
	return slices.Compact(ids)
}

func (e *Encoder) id(id stream.ID) {
	e.digits = id.Append(e.digits[:0])
	e.out.Bulk(e.digits)
}

func (e *Encoder) entries(key []byte, s *stream.Stream, standIns []stream.ID) {
	for entry := range s.Range(stream.ID{}, stream.MaxID) {
		for ; len(standIns) > 0 && standIns[0].Less(entry.ID); standIns = standIns[1:] {
			e.standIn(key, standIns[0])
		}
		e.begin("XADD", key, 1+2*entry.Fields)
		e.id(entry.ID)
		for range entry.Fields {
			name, content := entry.NextField()
			e.out.Bulk(name)
			e.out.Bulk(content)
		}
		if e.send(); e.err != nil {
			return
		}
	}
	for _, id := range standIns {
		e.standIn(key, id)
	}
}

func (e *Encoder) standIn(key []byte, id stream.ID) {
	e.begin("XADD", key, 3)
	e.id(id)
	e.out.BulkString("")
	e.out.BulkString("")
	e.send()
}

// removeStandIns trims those before the first entry, since XDEL would record a
// deleted ID in a stream that may have none, and XSETID cannot take that back.
func (e *Encoder) removeStandIns(key []byte, s *stream.Stream, standIns []stream.ID) {
	if len(standIns) == 0 {
		return
	}
	if first, found := s.First(); found {
		leading, _ := slices.BinarySearchFunc(standIns, first.ID, stream.ID.Compare)
		e.beginRun("XDEL", key)
		for _, id := range standIns[leading:] {
			e.digits = id.Append(e.digits[:0])
			e.add(e.digits)
		}
		e.flushRun()
	}
	e.begin("XTRIM", key, 2)
	e.out.BulkString("MAXLEN")
	e.out.BulkInt(int64(s.Len()))
	e.send()
}

func (e *Encoder) beginGroup(verb string, key []byte, g *stream.Group, more int) {
	e.out.Rewind(0)
	e.out.Array(4 + more)
	e.out.BulkString("XGROUP")
	e.out.BulkString(verb)
	e.out.Bulk(key)
	e.out.BulkString(g.Name)
}

func (e *Encoder) group(key []byte, g *stream.Group) {
	e.beginGroup("CREATE", key, g, 3)
	e.id(g.LastID)
	e.out.BulkString("ENTRIESREAD")
	e.out.BulkInt(max(g.Read, stream.Unknown))
	e.send()
	for c := range g.Consumers() {
		e.beginGroup("CREATECONSUMER", key, g, 1)
		e.out.BulkString(c.Name)
		e.send()
	}
	for d := range g.Pending.From(stream.ID{}) {
		e.begin("XCLAIM", key, 10)
		e.out.BulkString(g.Name)
		e.out.BulkString(d.Owner.Name)
		e.out.BulkInt(0)
		e.id(d.ID)
		e.out.BulkString("TIME")
		e.out.BulkInt(d.Time)
		e.out.BulkString("RETRYCOUNT")
		e.out.BulkInt(d.Count)
		e.out.BulkString("FORCE")
		e.out.BulkString("JUSTID")
		if e.send(); e.err != nil {
			return
		}
	}
}
