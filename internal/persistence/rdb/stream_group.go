package rdb

import (
	"errors"

	"shoal/internal/data/stream"
	"shoal/internal/persistence/rdb/wire"
)

var errStreamGroup = errors.New("invalid consumer group")

func readGroup(in *input, s *stream.Stream, encoding code) {
	name := in.String()
	if s.Group(name) != nil {
		in.Fail(errStreamGroup)
	}
	g := s.AddGroup(string(name), stream.ID{}, stream.Unknown)
	if g.LastID = in.streamID(); encoding >= codeStreamCounters {
		g.Read = int64(in.Length())
	} else {
		g.Read = s.Place(g.LastID)
	}
	// The deliveries come first, and then each consumer names its own.
	unowned := map[stream.ID]stream.Delivery{}
	for n := in.Length(); n > 0 && in.Err() == nil; n-- {
		id := in.rawStreamID(in.Raw(streamIDSize))
		if _, repeated := unowned[id]; repeated {
			in.Fail(errStreamGroup)
		}
		unowned[id] = stream.Delivery{Time: in.Int64(), Count: int64(in.Length())}
	}
	for n := in.Length(); n > 0 && in.Err() == nil; n-- {
		readConsumer(in, g, encoding, unowned)
	}
	if encoding >= codeStreamReleased && in.Length() > 0 {
		in.Fail(unsupported("a stream entry that XNACK has released"))
	}
	if len(unowned) > 0 {
		in.Fail(errStreamGroup)
	}
}

func readConsumer(in *input, g *stream.Group, encoding code, unowned map[stream.ID]stream.Delivery) {
	name := in.String()
	if g.Consumer(name) != nil {
		in.Fail(errStreamGroup)
	}
	c := g.AddConsumer(string(name), 0)
	c.Seen = in.Int64()
	if c.Active = c.Seen; encoding >= codeStreamActive {
		c.Active = in.Int64()
	}
	for n := in.Length(); n > 0 && in.Err() == nil; n-- {
		id := in.rawStreamID(in.Raw(streamIDSize))
		saved, found := unowned[id]
		if !found {
			in.Fail(errStreamGroup)
		}
		delete(unowned, id)
		d := g.Assign(id, c)
		d.Time, d.Count = saved.Time, saved.Count
	}
}

func writeGroup(out *wire.Encoder, g *stream.Group) {
	out.String([]byte(g.Name))
	writeStreamID(out, g.LastID)
	out.Length(uint64(g.Read))
	out.Length(uint64(g.Pending.Len()))
	for d := range g.Pending.From(stream.ID{}) {
		out.Raw(rawStreamID(d.ID))
		out.Int64(d.Time)
		out.Length(uint64(d.Count))
	}
	out.Length(uint64(g.ConsumerCount()))
	for c := range g.Consumers() {
		out.String([]byte(c.Name))
		out.Int64(c.Seen)
		out.Int64(c.Active)
		out.Length(uint64(c.Pending.Len()))
		for d := range c.Pending.From(stream.ID{}) {
			out.Raw(rawStreamID(d.ID))
		}
	}
}
