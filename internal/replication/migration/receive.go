package migration

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"shoal/internal/replication/replog"
)

// maxUnapplied bounds a command or a transaction that has not arrived whole. It
// is above the largest element.
const maxUnapplied = 1<<30 + 1<<20

// receiver is the target's side of a transfer.
type receiver struct {
	migrator *Migrator
	job      Job
	link     *link
	era      replog.Era
	flushes  uint64
	room     reservation
	// applied holds the latest step that confirm has not taken.
	applied chan step
}

// step says that the log up to position holds the whole commands in so many bytes of data.
type step struct {
	bytes    int64
	position replog.Position
}

// Receive empties the job's slots and fills them with what a source sends, all
// through this node's log. It returns nil once the source has finished and the
// last byte has passed the gate. It owns conn, writes nothing after it has
// returned, and leaves the keys in place if it fails.
func (m *Migrator) Receive(ctx context.Context, conn net.Conn, job Job) error {
	r := &receiver{
		migrator: m, job: job, link: newLink(conn, "source", job.Patience),
		era: m.Gate.Era(), flushes: m.Keyspace.Flushes(), applied: make(chan step, 1),
	}
	var running sync.WaitGroup
	defer running.Wait()
	defer r.link.close()
	defer context.AfterFunc(ctx, r.link.close)()

	work, stop := context.WithCancelCause(ctx)
	running.Go(func() { stop(r.link.beat(work, r.checkFlushes)) })
	running.Go(func() { stop(r.confirm(work)) })
	err := r.apply(work)
	if r.holdAtMost(0); err == nil {
		err = r.finish(work)
	}
	if stop(err); err != nil {
		err = context.Cause(work)
	}
	r.answer(err)
	return err
}

func (r *receiver) checkFlushes() error {
	if r.migrator.Keyspace.Flushes() != r.flushes {
		return ErrFlushed
	}
	return nil
}

// apply runs what comes, up to the end.
func (r *receiver) apply(ctx context.Context) error {
	k, content, err := r.link.receive(nil)
	if err != nil {
		return err
	}
	if err := checkGreeting(k, content); err != nil {
		return err
	}
	importer := r.migrator.NewImporter(ctx, r.job.Slots)
	if err := r.migrator.Drop(ctx, r.job.Slots); err != nil {
		return err
	}
	var unapplied []byte
	for received := int64(0); ctx.Err() == nil; {
		k, whole, err := r.link.receive(unapplied)
		if err != nil {
			return err
		}
		content := whole[len(unapplied):]
		switch {
		case k == end && countIn(content) == received && len(unapplied) == 0:
			return nil
		case k != data:
			if err := r.take(k, content, received); err != nil {
				return err
			}
			continue
		case len(whole) > maxUnapplied:
			return errors.New("the source sent a command of over 1 GB")
		}
		received += int64(len(content))
		if err := r.migrator.Room.AwaitRoom(ctx); err != nil {
			return err
		}
		n, err := importer.Apply(whole)
		if err != nil {
			return err
		}
		r.arrived(n)
		if unapplied = discard(whole, n); r.job.Received != nil {
			r.job.Received.Store(received)
		}
		select {
		case <-r.applied:
		default:
		}
		r.applied <- step{received, r.migrator.Log.End()}
	}
	return ctx.Err()
}

// take handles a frame that holds no commands, after so many bytes of those.
func (r *receiver) take(k kind, content []byte, received int64) error {
	switch {
	case k == beat:
		return nil
	case k == need && received == 0 && countIn(content) >= 0:
		return r.reserve(countIn(content))
	case k == accesses:
		return r.setAccesses(content)
	}
	return r.link.malformed(k)
}

// confirm tells the source what has passed the gate.
func (r *receiver) confirm(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case s := <-r.applied:
			if err := r.pass(ctx, s.position); err != nil {
				return err
			}
			if err := r.link.sendCount(confirmed, s.bytes); err != nil {
				return err
			}
		}
	}
}

func (r *receiver) pass(ctx context.Context, position replog.Position) error {
	return r.migrator.Gate.Wait(ctx, replog.Ticket{Era: r.era, After: position})
}

func (r *receiver) finish(ctx context.Context) error {
	if r.job.Finishing != nil {
		if err := r.job.Finishing(ctx); err != nil {
			return err
		}
	}
	position := r.migrator.Log.End()
	r.migrator.Log.Flush()
	if err := r.pass(ctx, position); err != nil {
		return err
	}
	return r.checkFlushes()
}

// answer gives the source the outcome, if it still listens, and lets it hang up
// first: closing with bytes unread would reset the link and could lose the answer.
func (r *receiver) answer(outcome error) {
	const linger = 250 * time.Millisecond
	k, text := finished, []byte(nil)
	if outcome != nil {
		k, text = refused, fmt.Appendf(nil, "%.500s", outcome)
	}
	if r.link.conn.SetDeadline(time.Now().Add(linger)) == nil && r.link.send(k, text) == nil {
		_, _ = io.Copy(io.Discard, r.link.in)
	}
}
