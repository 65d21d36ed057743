package stream

import (
	"errors"

	"shoal/internal/config"
	"shoal/internal/data/datatype"
	"shoal/internal/wire/rdbwire"
)

// usualWindow is written for a stream that has none.
var usualWindow = Window{config.UsualIDMP, config.UsualIDMP}

func readProducers(in *datatype.Reader, s *Stream) {
	w := Window{Seconds: int64(in.Length()), Size: int64(in.Length())}
	if w.Seconds < 1 || w.Seconds > config.MaxIDMPDuration || w.Size < 1 || w.Size > config.MaxIDMPSize {
		in.Fail(errors.New("a stream's IDMP duration or size is out of range"))
	}
	p := newProducers(w)
	listed := in.Length()
	for left := listed; left > 0 && in.Err() == nil; left-- {
		name := string(in.String())
		for n := in.Length(); n > 0 && in.Err() == nil; n-- {
			r := Receipt{Producer: name, Message: string(in.String()), Entry: readID(in)}
			if r.Producer == "" || r.Message == "" || r.Entry.IsZero() {
				in.Fail(errors.New("a stream's IDMP record has an empty name or the ID 0-0"))
			}
			p.add(r, nil)
		}
	}
	p.Added, p.Duplicates = int64(in.Length()), int64(in.Length())
	// Redis gives every stream a window. One that was never chosen or used must not keep it from older formats.
	if p.Added != 0 || listed > 0 || w != usualWindow && w != WindowOf(in.Settings) {
		s.producers = p
	}
}

func writeProducers(out *rdbwire.Encoder, p *Producers) {
	unused := p != nil && p.Added == 0 && len(p.byName) == 0
	if p == nil {
		p = &Producers{Window: usualWindow}
	}
	out.Length(uint64(p.Window.Seconds))
	out.Length(uint64(p.Window.Size))
	if unused {
		// A producer without receipts, which Redis passes over, tells a chosen window from one that every stream has.
		out.Length(1)
		out.String([]byte("-"))
		out.Length(0)
	} else {
		out.Length(uint64(len(p.byName)))
	}
	for r := range p.all() {
		if r.place.Prev() == nil {
			out.String([]byte(r.Producer))
			out.Length(uint64(p.byName[r.Producer].order.Len()))
		}
		out.String([]byte(r.Message))
		writeID(out, r.Entry)
	}
	out.Length(uint64(p.Added))
	out.Length(uint64(p.Duplicates))
}
