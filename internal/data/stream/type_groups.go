package stream

import (
	"errors"
	"iter"

	"shoal/internal/data/datatype"
	"shoal/internal/wire/rdbwire"
)

var errStreamGroup = errors.New("invalid consumer group")

func readGroup(in *datatype.Reader, s *Stream, encoding datatype.Code) {
	name := in.String()
	if s.Group(name) != nil {
		in.Fail(errStreamGroup)
	}
	g := s.AddGroup(string(name), ID{}, Unknown)
	if g.LastID = readID(in); encoding >= codeStreamCounters {
		g.Read = int64(in.Length())
	} else {
		g.Read = s.Place(g.LastID)
	}
	// The deliveries come first. Then each consumer names its own, and the group those that were released.
	unowned := map[ID]Delivery{}
	for n := in.Length(); n > 0 && in.Err() == nil; n-- {
		id := parseRawID(in, in.Raw(rawIDSize))
		if _, repeated := unowned[id]; repeated || id.IsZero() {
			in.Fail(errStreamGroup)
		}
		unowned[id] = Delivery{Time: in.Int64(), Count: int64(in.Length())}
	}
	for n := in.Length(); n > 0 && in.Err() == nil; n-- {
		name := in.String()
		if g.Consumer(name) != nil {
			in.Fail(errStreamGroup)
		}
		c := g.AddConsumer(string(name), 0)
		c.Seen = in.Int64()
		if c.Active = c.Seen; encoding >= codeStreamActive {
			c.Active = in.Int64()
		}
		readOwned(in, g, c, unowned)
	}
	if encoding >= codeStreamReleased {
		readOwned(in, g, nil, unowned)
	}
	if len(unowned) > 0 {
		in.Fail(errStreamGroup)
	}
}

func readOwned(in *datatype.Reader, g *Group, owner *Consumer, unowned map[ID]Delivery) {
	for n := in.Length(); n > 0 && in.Err() == nil; n-- {
		id := parseRawID(in, in.Raw(rawIDSize))
		saved, found := unowned[id]
		if !found {
			in.Fail(errStreamGroup)
		}
		if delete(unowned, id); owner == nil {
			saved.Time = 0
		}
		g.Assign(id, owner, saved.Time, saved.Count)
	}
}

func writeGroup(out *rdbwire.Encoder, g *Group, encoding datatype.Code) {
	if encoding < codeStreamReleased && g.released > 0 {
		g = g.withOwners()
	}
	out.String([]byte(g.Name))
	writeID(out, g.LastID)
	out.Length(uint64(g.Read))
	out.Length(uint64(g.Pending.Len()))
	for d := range g.Pending.From(ID{}) {
		out.Raw(rawID(d.ID))
		out.Int64(d.Time)
		out.Length(uint64(d.Count))
	}
	out.Length(uint64(g.ConsumerCount()))
	for c := range g.Consumers() {
		out.String([]byte(c.Name))
		out.Int64(c.Seen)
		out.Int64(c.Active)
		writeOwned(out, c.Pending.Len(), c.Pending.From(ID{}))
	}
	if encoding >= codeStreamReleased {
		writeOwned(out, g.released, g.Released())
	}
}

func writeOwned(out *rdbwire.Encoder, n int, owned iter.Seq[*Delivery]) {
	out.Length(uint64(n))
	for d := range owned {
		out.Raw(rawID(d.ID))
	}
}

// withOwners returns a copy in which the released entries belong to a consumer with an empty
// name. They have been idle since 1970, so any claim still takes them.
func (g *Group) withOwners() *Group {
	scratch := New(nil)
	g.copyTo(scratch)
	copied := scratch.Group([]byte(g.Name))
	owner := copied.Consumer(nil)
	if owner == nil {
		owner = copied.AddConsumer("", 0)
	}
	for d := range g.Released() {
		copied.Assign(d.ID, owner, 0, d.Count)
	}
	return copied
}
