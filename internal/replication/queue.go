package replication

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/replication/replog"
)

const (
	// maxUnapplied bounds the queue, but for one record. Readers that hold it up
	// are ended at half of that, or once a record has waited for maxQueueDelay.
	maxUnapplied  = 256 << 20
	maxQueueDelay = 5 * time.Second
)

// queue applies what a replica has logged ahead of its keyspace. The bytes wait
// in the log itself. It outlasts links and roles, since they were acknowledged.
type queue struct {
	replayer Replayer
	// diverged is set from when a record fails until other data replaces this, or
	// the node has had a term as master.
	diverged atomic.Bool
	idle     broadcast.Signal

	// mu is taken before Replicator.mu, and is never held while a record is applied.
	mu sync.Mutex
	// applying says that a goroutine has the replayer. While none does, all that
	// is logged is applied.
	applying bool
	// source is the one stream that may add to the log, if any.
	source *stream

	// The log ended at oldest when tick looked at oldestAt.
	oldest   replog.Position
	oldestAt time.Time
}

// Unapplied returns how many bytes of the log the keyspace lacks. It takes no lock.
func (repl *Replicator) Unapplied() int64 { return repl.Log.Unapplied() }

// Hurry ends the readers that keep what is logged now from being applied. It does
// not wait.
func (repl *Replicator) Hurry() { repl.Log.Hurry() }

// Diverged reports whether a record of the master's has failed here, so that the
// data lacks a write that may have been acknowledged. It takes no lock.
func (repl *Replicator) Diverged() bool { return repl.queue.diverged.Load() }

// queueLimit is maxUnapplied, or what the memory limit leaves the log.
func (repl *Replicator) queueLimit() int64 {
	if repl.LogBudget == nil {
		return maxUnapplied
	}
	return min(maxUnapplied, max(repl.LogBudget(), readSize))
}

// hurryIfLate belongs to tick.
func (repl *Replicator) hurryIfLate() {
	if q := &repl.queue; repl.Log.Applied() >= q.oldest {
		q.oldest, q.oldestAt = repl.Log.End(), time.Now()
	} else if time.Since(q.oldestAt) >= maxQueueDelay {
		repl.Hurry()
	}
}

// catchUp returns once all that is logged is applied. Nothing may be logged meanwhile.
func (repl *Replicator) catchUp(ctx context.Context) error {
	repl.Hurry()
	for q := &repl.queue; ; {
		idle := q.idle.Next()
		q.mu.Lock()
		applying := q.applying
		q.mu.Unlock()
		if !applying {
			return nil
		}
		select {
		case <-idle:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// drain applies the queue until it is empty, and then gives up the replayer,
// which the caller has. failure is the replayer's last error, if any.
func (repl *Replicator) drain(failure error) {
	q := &repl.queue
	for failed := false; ; failure = repl.applyQueue() {
		if errors.Is(failure, ErrDiverged) {
			failed = true
			repl.diverge(failure)
		}
		q.mu.Lock()
		done := repl.Log.Unapplied() == 0
		if done && failed {
			// The files may hold the record, which would fail again at each start.
			repl.base.unloadable.Store(true)
			repl.discardFiles()
			repl.rebase()
		}
		q.applying = !done
		q.mu.Unlock()
		if done {
			q.idle.Fire()
			return
		}
	}
}

// applyQueue applies records until there are no more, or one fails.
func (repl *Replicator) applyQueue() error {
	reader, replayer := repl.Log.NewReader(), repl.queue.replayer
	defer reader.Close()
	replayer.Reset()
	var buf []byte
	for p := reader.Peek(); len(p) > 0; p = reader.Peek() {
		buf = append(grow(buf, len(p)), p...)
		reader.Advance(len(p))
		n, err := replayer.Apply(buf)
		if err != nil {
			return errors.Join(ErrDiverged, err) // it has been logged, so any failure loses a write
		}
		buf = keep(buf, n)
	}
	return nil
}

// diverge follows the failure of the record at Applied. The data is no longer any
// state of the master's, so it gets a name of its own, under which nobody resumes
// from it and it ranks below every other copy. The records after that one are
// still applied, in case this turns out to be the only copy.
func (repl *Replicator) diverge(failure error) {
	q := &repl.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.source != nil {
		q.source.end(errors.Join(errCannotApply, failure))
		q.source = nil
	}
	if !q.diverged.Swap(true) {
		repl.Logger.Error("cannot apply a write of the master's; this node's data differs until a full sync replaces it",
			"offset", repl.Log.MarkAt(repl.Log.Applied()).Offset, "error", failure)
		repl.mu.Lock()
		repl.dropReplicas(errHistoryChanged)
		repl.Log.Adopt(replog.Mark{ID: replog.NewID()})
		repl.mu.Unlock()
	}
	repl.skipRecord()
}

// skipRecord takes the first record, if there is one, off the queue.
func (repl *Replicator) skipRecord() {
	reader, scanner := repl.Log.NewReader(), repl.NewScanner()
	defer reader.Close()
	var buf []byte
	for p := reader.Peek(); len(p) > 0; p = reader.Peek() {
		buf = append(grow(buf, len(p)), p...)
		reader.Advance(len(p))
		if n, _ := scanner.Next(buf); n > 0 { // it was scanned as it was queued
			_, db := repl.Log.Cut()
			repl.Log.Relay(buf[:n], replog.SelectedAfter(buf[:n], db))
			return
		}
	}
}
