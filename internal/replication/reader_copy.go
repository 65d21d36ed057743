package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"shoal/internal/engine/admission"
	"shoal/internal/engine/twophase"
	"shoal/internal/persistence/rdb"
	"shoal/internal/replication/logmark"
	"shoal/internal/replication/replog"
	"shoal/internal/topology"
	"shoal/internal/wire/feedwire"
	"shoal/storage"
)

var (
	errNotWhole = errors.New("this node does not have those slots whole")
	errPrepared = errors.New("a transaction across shards is in doubt")
)

// Copy answers FEED COPY, and sends a snapshot of some slots. Its errors are as Follow's.
func (s *FeedServer) Copy(conn net.Conn, request feedwire.Copy) error {
	return s.serve(conn, request.Reader, func(r *replica, era replog.Era) error {
		stop := r.keepAlive()
		defer stop()
		snapshot, cut, err := s.cutSettled(r.ctx, topology.NewSlotSet(request.Slots...))
		if err != nil {
			return err
		}
		defer snapshot.Close()
		if err := s.passGate(r, era); err != nil {
			return err
		}
		stop()
		r.phase.Store(int32(sendingSnapshot))
		end := replog.NewID()
		if err := answer(r, cut); err != nil {
			return err
		}
		relay := newRelay(copyWriter{r}, s.Replicator.newTempFile)
		_, _ = fmt.Fprintf(relay, "$EOF:%s\r\n", end) // A relay's failure lasts.
		options := rdb.SaveOptions{Compress: s.Replicator.settings().RDBCompression, Format: request.Format, Lossless: true}
		if err = rdb.Save(r.ctx, relay, snapshot, options); err == nil {
			_, err = io.WriteString(relay, end)
		} else {
			r.drop(err) // so that the relay does not wait for the reader
		}
		snapshot.Close()
		if err := cmp.Or(err, relay.Close()); err != nil {
			return err
		}
		<-r.ctx.Done() // Closing with the reader's bytes unread could reset the link, and lose the end.
		return nil
	})
}

// cutSettled cuts while no attempt is prepared. A transaction's time then says whether the snapshot has it.
func (s *FeedServer) cutSettled(ctx context.Context, wanted topology.SlotSet) (*storage.Snapshot, feedwire.Cut, error) {
	// The first try also waits for other snapshots, during which no attempt need be held.
	snapshot, cut, err := s.cut(ctx, wanted)
	if !errors.Is(err, errPrepared) {
		return snapshot, cut, err
	}
	release, err := s.HoldAttempts(ctx)
	if err != nil {
		return nil, cut, err
	}
	defer release()
	return s.cut(ctx, wanted)
}

func (s *FeedServer) cut(ctx context.Context, wanted topology.SlotSet) (*storage.Snapshot, feedwire.Cut, error) {
	cut := feedwire.Cut{Slots: s.slotsThatAre(admission.Served).Intersect(wanted)}
	if len(cut.Slots) == 0 {
		return nil, cut, errNotWhole
	}
	var refusal error
	snapshot, err := s.Keys.SnapshotSlots(ctx, cut.Slots, func() {
		if len(cut.Slots.Minus(s.slotsThatAre(admission.Served))) > 0 {
			refusal = errNotWhole
		} else {
			cut.Time, refusal = s.Replicator.tryMark(logmark.Mark{})
		}
	})
	if err != nil {
		return nil, cut, err
	}
	if slices.ContainsFunc(snapshot.Attempts, func(r twophase.Record) bool { return r.Kind == twophase.Prepared }) {
		refusal = errPrepared
	}
	if refusal != nil {
		snapshot.Close()
		return nil, cut, refusal
	}
	snapshot.Attempts, snapshot.Time, cut.Keys = nil, 0, snapshot.Counts.Keys
	return snapshot, cut, nil
}

// copyWriter sends a copy. While that gets on, writers give way to the same reader's link
// for the log, from which it takes nothing meanwhile.
type copyWriter struct{ *replica }

func (w copyWriter) Write(p []byte) (int, error) {
	repl := w.replicator
	repl.mu.Lock()
	for _, r := range repl.readers {
		if r.reads.ID == w.reads.ID {
			r.copiedAt.Store(uptime())
		}
	}
	repl.mu.Unlock()
	return w.sender.Write(p)
}
