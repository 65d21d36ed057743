package replication

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/pulse"
	"shoal/internal/engine/admission"
	"shoal/internal/replication/logmark"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/feedwire"
)

// gatherFor is the pause after each send to a reader. No reply waits for one, so it is
// spared the write in every round that a replica costs.
const gatherFor = 2 * time.Millisecond

// Follow answers FEED FOLLOW, and sends the log until either side ends the link. If it
// returns an error it has written nothing. hadLoss says that the shard is known to have lost writes.
func (s *FeedServer) Follow(conn net.Conn, request feedwire.Follow, hadLoss bool) error {
	return s.serve(conn, request.Reader, func(r *replica, era replog.Era) error {
		reader, start, err := s.position(r.ctx, request, hadLoss)
		if err != nil {
			return err
		}
		defer reader.Close()
		// Its id is given out only once every member has it.
		if err := s.passGate(r, era); err != nil {
			return err
		}
		start.Log, start.Offset = feedwire.ShortLog(s.Replicator.Log.History().Current.ID), reader.Mark().Offset
		r.sender.reader = reader
		r.phase.Store(int32(online))
		defer r.phase.Store(int32(sendingSnapshot)) // before the reader is closed
		if err := answer(r, start); err != nil {
			return err
		}
		return s.stream(r, era)
	})
}

// position opens the log where the request asks if it can, and otherwise at the present.
func (s *FeedServer) position(ctx context.Context, request feedwire.Follow, hadLoss bool) (*replog.Reader, feedwire.Start, error) {
	log, forgotten := s.Replicator.Log, false
	if request.Log != "" {
		lineage := log.Lineage()
		i := slices.IndexFunc(lineage, func(m replog.Mark) bool { return feedwire.ShortLog(m.ID) == request.Log })
		// In a cluster, an id is also forgotten by being old, and a loss is on record.
		if forgotten = request.Offset > lineage[max(i, 0)].Offset || i < 0 && (hadLoss || s.Replicator.shard == nil); i >= 0 && !forgotten {
			if reader, ok := log.Resume(lineage[0].ID, request.Offset-request.Rewind); ok {
				return reader, feedwire.Start{}, nil
			}
		}
	}
	reader, start, err := s.present(ctx)
	if start.Forgotten = forgotten; err != nil || request.Log != "" || request.NewAfter == 0 {
		return reader, start, err
	}
	// The shard is new. A mark comes before its first key or slot, so that is looked for last.
	empty := s.Keys.Visible().Keys == 0 && len(s.slotsThatAre(admission.Served, admission.Migrating)) == 0
	if first := s.Replicator.Clock.First(); feedwire.Short(first.Shard) == request.Shard && first.Time > request.NewAfter {
		history := log.History()
		if earlier, ok := log.Resume(history.Current.ID, history.Current.Offset-int64(history.End-first.At)); ok {
			reader.Close()
			return earlier, feedwire.Start{}, nil
		}
	} else if empty {
		start = feedwire.Start{DB: start.DB}
	}
	return reader, start, nil
}

// present opens the log at its end.
func (s *FeedServer) present(ctx context.Context) (_ *replog.Reader, start feedwire.Start, err error) {
	repl, ledger := s.Replicator, &s.Keys.Attempts
	repl.Data.Barrier() // What began before the marks did may be logged without them, or not at all.
	reader := repl.Log.NewReader()
	ledger.Order.Lock()
	cut, db := repl.Log.Cut()
	start.DB, start.InDoubt = db, len(ledger.InDoubt())
	ledger.Order.Unlock()
	reader.SkipTo(cut)
	start.Slots = s.slotsThatAre(admission.Served, admission.Migrating, admission.Importing, admission.Held)
	if start.Time, err = repl.Mark(ctx, logmark.Mark{}); err != nil {
		reader.Close()
	}
	return reader, start, err
}

// stream sends what passes the gate. The pacer drops a reader that falls too far behind.
func (s *FeedServer) stream(r *replica, era replog.Era) error {
	repl, grown := s.Replicator, broadcast.NewWakeup()
	var behind atomic.Bool
	defer repl.Log.AddSink(func() {
		r.pacer.flushed(behind.Swap(true), true)
		grown.Send()
	})()
	var pacing sync.WaitGroup
	pacing.Go(r.pacer.run)
	defer pacing.Wait()
	defer every(pulse.Period, s.tick)()
	_ = r.conn.SetWriteDeadline(time.Time{}) // A reader may take nothing for as long as a copy lasts.
	for reader := r.sender.reader; r.ctx.Err() == nil; {
		changed, end := s.Gate.Changed(), repl.Log.End()
		passed := min(end, s.Gate.Released())
		switch routes := repl.Admission.State().Routes; {
		case s.Gate.Era() != era, routes != nil && feedwire.Short(routes.Own.ID) != r.reads.Shard:
			r.drop(errRoleChanged)
		case r.ctx.Err() != nil: // A term's end opens the gate, but drops the links first.
		case reader.Position() < passed:
			if err := r.sendUpTo(passed); err != nil {
				r.drop(err)
			}
			behind.Store(reader.Lag() > 0)
			time.Sleep(gatherFor)
		default:
			if passed == end {
				changed = nil
			}
			select {
			case <-changed:
			case <-grown:
			case <-r.ctx.Done():
			}
		}
	}
	return context.Cause(r.ctx)
}

func (r *replica) sendUpTo(end replog.Position) error {
	for reader := r.sender.reader; reader.Position() < end; {
		p := reader.Peek()
		n, err := r.conn.Write(p[:min(len(p), int(end-reader.Position()))])
		if r.sender.count(n); err != nil {
			return err
		}
		reader.Advance(n)
	}
	return nil
}

// tick keeps the time of an idle log going, for as long as somebody reads it.
func (s *FeedServer) tick() {
	repl := s.Replicator
	if !repl.Clock.Due(time.Now().Add(logmark.Precision - pulse.Period/2).UnixMilli()) {
		return
	}
	if _, err := repl.tryMark(logmark.Mark{}); !errors.Is(err, errPaused) {
		repl.Log.Flush()
	}
}
