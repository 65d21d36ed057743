package stream

import (
	"slices"

	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
)

// rebuild builds all of a stream but the times at which its consumers were last
// seen and active, and the statistics of its producers, which no command sets.
//
// XCLAIM, XNACK and XIDMPRECORD take only an entry that exists. So one that they
// must name, and that was deleted, gets a stand-in until they have.
func rebuild(out *datatype.Commands, key []byte, v value.Value) {
	s := Of(v)
	standIns := deletedButNamed(s)
	if s.Len() == 0 && len(standIns) == 0 {
		standIns = []ID{{Seq: 1}} // creates the key
	}
	rebuildEntries(out, key, s, standIns)
	for g := range s.Groups() {
		rebuildGroup(out, key, g)
	}
	rebuildProducers(out, key, s.producers)
	removeStandIns(out, key, s, standIns)
	out.Begin("XSETID", key, 5)
	bulkID(out, s.LastID)
	out.BulkString("ENTRIESADDED")
	out.BulkInt(s.Added)
	out.BulkString("MAXDELETEDID")
	bulkID(out, s.MaxDeleted)
	out.Send()
}

func deletedButNamed(s *Stream) (ids []ID) {
	note := func(id ID) {
		if _, found := s.Get(id); !found {
			ids = append(ids, id)
		}
	}
	for g := range s.Groups() {
		for d := range g.Pending.From(ID{}) {
			note(d.ID)
		}
	}
	for r := range s.producers.all() {
		note(r.Entry)
	}
	slices.SortFunc(ids, ID.Compare)
	return slices.Compact(ids)
}

func bulkID(out *datatype.Commands, id ID) {
	out.Scratch = id.Append(out.Scratch[:0])
	out.Bulk(out.Scratch)
}

func rebuildEntries(out *datatype.Commands, key []byte, s *Stream, standIns []ID) {
	for entry := range s.Range(ID{}, MaxID) {
		for ; len(standIns) > 0 && standIns[0].Less(entry.ID); standIns = standIns[1:] {
			addStandIn(out, key, standIns[0])
		}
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
	for _, id := range standIns {
		addStandIn(out, key, id)
	}
}

func addStandIn(out *datatype.Commands, key []byte, id ID) {
	out.Begin("XADD", key, 3)
	bulkID(out, id)
	out.BulkString("")
	out.BulkString("")
	out.Send()
}

// removeStandIns trims those before the first entry, since XDEL would record a
// deleted ID in a stream that may have none, and XSETID cannot take that back.
func removeStandIns(out *datatype.Commands, key []byte, s *Stream, standIns []ID) {
	if len(standIns) == 0 {
		return
	}
	if first, found := s.First(); found {
		leading, _ := slices.BinarySearchFunc(standIns, first.ID, ID.Compare)
		out.BeginRun("XDEL", key)
		for _, id := range standIns[leading:] {
			out.Scratch = id.Append(out.Scratch[:0])
			out.Add(out.Scratch)
		}
		out.FlushRun()
	}
	out.Begin("XTRIM", key, 2)
	out.BulkString("MAXLEN")
	out.BulkInt(int64(s.Len()))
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
		out.BulkInt(d.Count)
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
		out.BulkInt(d.Count)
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
