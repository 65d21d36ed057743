package feed

import (
	"slices"

	"shoal/internal/engine/twophase"
	"shoal/internal/replication/logmark"
)

// stream is one shard's log, as far as it has been yielded.
type stream struct {
	// Its rewind and taken are those of the cursor that it began with, and last until the
	// log has been read that far again. From then on doubts has them.
	place
	batches <-chan []record
	batch   []record
	// doubts are the attempts that the log has prepared and not resolved, in its order.
	doubts []*doubt
	// linked means that this Reader has reached the shard, and gone that the shard has left the cluster.
	linked bool
	gone   *survey
	// copying means that its master has been asked for a copy, which has yet to end.
	copying bool
}

// doubt is a shard's share of a transaction across shards.
type doubt struct {
	id    twophase.ID
	share effects
	// begin and time are those of its record.
	begin int64
	time  logmark.Time
	// taken means that it has been yielded, with the home's commit.
	taken bool
}

// stream returns that of a shard, and begins to follow one that is new.
func (r *Reader) stream(shard string) *stream {
	if i := slices.IndexFunc(r.streams, func(s *stream) bool { return s.shard == shard }); i >= 0 {
		return r.streams[i]
	}
	// Its keys come by a release, and no Progress has passed one that has yet to be read.
	return r.follow(place{shard: shard, time: r.reported + 1})
}

func (r *Reader) follow(p place) *stream {
	s := &stream{place: p}
	r.streams = append(r.streams, s)
	r.connect(s)
	return s
}

// revive follows a shard again that had no keys and had failed, and is now getting some.
func (r *Reader) revive(s *stream) {
	if s.gone != nil {
		if s.gone, s.linked = nil, false; s.rewind > 0 {
			s.doubts = nil
		}
		r.connect(s)
	}
}

func (r *Reader) connect(s *stream) {
	l := &link{
		source: r.source, shard: s.shard, batches: make(chan []record, queuedBatches),
		knownBy: r.surveyor.hurry(), newAfter: s.time - 1, read: s.position, given: s.position,
	}
	l.read.offset -= s.rewind
	s.batches = l.batches
	r.running.Go(func() { l.run(r.ctx) })
}

// head returns the next record, or nil if none has arrived.
func (s *stream) head() *record {
	if len(s.batch) == 0 {
		select {
		case s.batch = <-s.batches:
		default:
			return nil
		}
	}
	return &s.batch[0]
}

// pop drops the head, and reports whether its batch has more.
func (s *stream) pop() bool {
	if s.batch = s.batch[1:]; len(s.batch) == 0 {
		s.batch = nil
	}
	return s.batch != nil
}

// restart takes a start that misses some of the log.
func (s *stream) restart(rec *record) {
	at := max(s.time, rec.start.Time)
	s.place = place{shard: s.shard, position: rec.end, time: at, start: at, inherited: rec.start.InDoubt}
	s.doubts, s.linked = nil, true
}

// hasPassed reports whether all of the log before a time has been yielded or missed.
func (s *stream) hasPassed(t logmark.Time) bool {
	return s.gone != nil || s.log != "" && s.rewind == 0 && s.time >= t
}

func (s *stream) doubtIndex(id twophase.ID) int {
	return slices.IndexFunc(s.doubts, func(d *doubt) bool { return d.id.Seq == id.Seq && d.id == id })
}

// recall takes a record from before the cursor, to learn which attempts were in doubt there.
func (s *stream) recall(rec *record) {
	switch a := rec.attempt; {
	case a == nil:
	case a.kind == twophase.Prepared:
		s.doubts = append(s.doubts, &doubt{id: a.id, share: a.share, begin: rec.begin}) // Its time is taken to be early.
	case a.kind == twophase.Resolved:
		s.doubts = slices.DeleteFunc(s.doubts, func(d *doubt) bool { return d.id == a.id })
	}
	if rec.end.offset < s.offset {
		return
	}
	for i, d := range s.doubts {
		d.taken = i/8 < len(s.taken) && s.taken[i/8]>>(i%8)&1 != 0
	}
	s.rewind, s.taken = 0, nil
}

// here returns the stream's part of a cursor.
func (s *stream) here() place {
	p := s.place
	if p.rewind > 0 || len(s.doubts) == 0 {
		return p
	}
	p.rewind, p.taken = p.offset-s.doubts[0].begin, make([]byte, (len(s.doubts)+7)/8)
	for i, d := range s.doubts {
		if d.taken {
			p.taken[i/8] |= 1 << (i % 8)
		}
	}
	return p
}
