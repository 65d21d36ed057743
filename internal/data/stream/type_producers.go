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
	for producers := in.Length(); producers > 0 && in.Err() == nil; producers-- {
		name := string(in.String())
		for n := in.Length(); n > 0 && in.Err() == nil; n-- {
			p.add(Receipt{Producer: name, Message: string(in.String()), Entry: readID(in)}, nil)
		}
	}
	p.Added, p.Duplicates = int64(in.Length()), int64(in.Length())
	// Redis gives every stream a window. One that was never chosen or used must not keep it from older formats.
	if p.Added != 0 || len(p.byName) > 0 || w != usualWindow && w != WindowOf(in.Settings) {
		s.producers = p
	}
}

func writeProducers(out *rdbwire.Encoder, p *Producers) {
	if p == nil {
		p = &Producers{Window: usualWindow}
	}
	out.Length(uint64(p.Window.Seconds))
	out.Length(uint64(p.Window.Size))
	out.Length(uint64(len(p.byName)))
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
