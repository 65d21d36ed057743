package stream

import (
	"slices"

	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
)

// rebuild builds all of a stream but the times at which its consumers were last
// seen and active, and the statistics of its producers, which no command sets.
//
// XCLAIM, XNACK and XIDMPRECORD take only an entry that exists. If they must name one that
// is gone, they are all given stand-ins, which make way for the real entries afterwards.
// XDEL would not do: XSETID cannot go below a deleted ID, and a named one may lie above LastID.
func rebuild(out *datatype.Commands, key []byte, v value.Value) {
	s := Of(v)
	standIns := standInsOf(s)
	for _, id := range standIns {
		addStandIn(out, key, id)
	}
	if len(standIns) == 0 {
		rebuildEntries(out, key, s)
	}
	for g := range s.Groups() {
		rebuildGroup(out, key, g)
	}
	if rebuildProducers(out, key, s.producers); len(standIns) > 0 {
		removeStandIns(out, key)
		rebuildEntries(out, key, s)
	}
	// A file may hold counters that XSETID refuses.
	out.Begin("XSETID", key, 5)
	bulkID(out, s.LastID)
	out.BulkString("ENTRIESADDED")
	out.BulkInt(max(s.Added, int64(s.Len())))
	out.BulkString("MAXDELETEDID")
	bulkID(out, slices.MinFunc([]ID{s.MaxDeleted, s.LastID}, ID.Compare))
	out.Send()
}

// standInsOf returns every ID that groups and receipts name, or none if the entries can serve.
func standInsOf(s *Stream) (ids []ID) {
	for g := range s.Groups() {
		for d := range g.Pending.From(ID{}) {
			ids = append(ids, d.ID)
		}
	}
	for r := range s.producers.all() {
		ids = append(ids, r.Entry)
	}
	gone := func(id ID) bool {
		_, found := s.Get(id)
		return !found
	}
	switch {
	case slices.ContainsFunc(ids, gone):
		slices.SortFunc(ids, ID.Compare)
		return slices.Compact(ids)
	case s.Len() == 0:
		return []ID{{Seq: 1}} // creates the key
	}
	return nil
}

func bulkID(out *datatype.Commands, id ID) {
	out.Scratch = id.Append(out.Scratch[:0])
	out.Bulk(out.Scratch)
}

func rebuildEntries(out *datatype.Commands, key []byte, s *Stream) {
	for entry := range s.Range(ID{}, MaxID) {
		out.Begin("XADD", key, 1+2*entry.Fields)
		bulkID(out, entry.ID)
		for range entry.Fields {
			name, content := entry.NextField()
			out.Bulk(name)
			out.Bulk(content)
		}
		if out.Send(); out.Err != nil {
			return
		}
	}
}

func addStandIn(out *datatype.Commands, key []byte, id ID) {
	out.Begin("XADD", key, 3)
	bulkID(out, id)
	out.BulkString("")
	out.BulkString("")
	out.Send()
}

func removeStandIns(out *datatype.Commands, key []byte) {
	out.Begin("XTRIM", key, 2)
	out.BulkString("MAXLEN")
	out.BulkInt(0)
	out.Send()
	out.Begin("XSETID", key, 1)
	bulkID(out, ID{})
	out.Send()
}

func beginGroup(out *datatype.Commands, verb string, key []byte, g *Group, more int) {
	out.Rewind(0)
	out.Array(4 + more)
	out.BulkString("XGROUP")
	out.BulkString(verb)
	out.Bulk(key)
	out.BulkString(g.Name)
}

func rebuildGroup(out *datatype.Commands, key []byte, g *Group) {
	beginGroup(out, "CREATE", key, g, 3)
	bulkID(out, g.LastID)
	out.BulkString("ENTRIESREAD")
	out.BulkInt(max(g.Read, Unknown))
	out.Send()
	for c := range g.Consumers() {
		beginGroup(out, "CREATECONSUMER", key, g, 1)
		out.BulkString(c.Name)
		out.Send()
	}
	for d := range g.Released() {
		out.Begin("XNACK", key, 8)
		out.BulkString(g.Name)
		out.BulkString("FAIL")
		out.BulkString("IDS")
		out.BulkInt(1)
		bulkID(out, d.ID)
		out.BulkString("RETRYCOUNT")
		out.BulkInt(max(d.Count, 0))
		out.BulkString("FORCE")
		out.Send()
	}
	for d := range g.Pending.From(ID{}) {
		if d.Owner == nil {
			continue
		}
		out.Begin("XCLAIM", key, 10)
		out.BulkString(g.Name)
		out.BulkString(d.Owner.Name)
		out.BulkInt(0)
		bulkID(out, d.ID)
		out.BulkString("TIME")
		out.BulkInt(d.Time)
		out.BulkString("RETRYCOUNT")
		out.BulkInt(max(d.Count, 0))
		out.BulkString("FORCE")
		out.BulkString("JUSTID")
		if out.Send(); out.Err != nil {
			return
		}
	}
}

func rebuildProducers(out *datatype.Commands, key []byte, p *Producers) {
	if p == nil {
		return
	}
	out.Begin("XCFGSET", key, 4)
	out.BulkString("IDMP-DURATION")
	out.BulkInt(p.Window.Seconds)
	out.BulkString("IDMP-MAXSIZE")
	out.BulkInt(p.Window.Size)
	out.Send()
	for r := range p.all() {
		out.Begin("XIDMPRECORD", key, 3)
		out.BulkString(r.Producer)
		out.BulkString(r.Message)
		bulkID(out, r.Entry)
		out.Send()
	}
}
