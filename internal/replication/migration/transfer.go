package migration

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"shoal/internal/base/broadcast"
)

// Transfer is the source's side of a transfer.
type Transfer struct {
	migrator *Migrator
	job      Job
	link     *link
	flushes  uint64

	// base holds the snapshot, and tail the writes after its cut.
	base, tail queue
	// changed fires when a queue gains bytes or is complete, and when bytes are confirmed.
	changed               broadcast.Signal
	keys, sent, confirmed atomic.Int64
	// baseSize is the size of the whole snapshot, once base is complete.
	baseSize atomic.Int64
	ended    atomic.Bool

	caughtUp, finishing, done chan struct{}
	finish                    func()
	stop                      context.CancelCauseFunc
	running                   sync.WaitGroup
	err                       error
}

// Progress says how far a transfer has come.
type Progress struct {
	// Keys counts those of the snapshot that have been read.
	Keys int64
	// Sent and Confirmed count bytes. Left counts those that have been read and
	// not confirmed, which is all that there is to do once SnapshotDone.
	Sent, Confirmed, Left int64
	// SnapshotDone says that the target has confirmed the whole snapshot.
	SnapshotDone bool
}

// Send starts to send the job's slots to a target that runs Receive: first their
// keys, then the writes to them. It owns conn. The caller must Close the Transfer.
func (m *Migrator) Send(ctx context.Context, conn net.Conn, job Job) *Transfer {
	t := &Transfer{
		migrator: m, job: job, link: newLink(conn, "target", job.Patience), flushes: m.Keyspace.Flushes(),
		caughtUp: make(chan struct{}), finishing: make(chan struct{}), done: make(chan struct{}),
	}
	t.finish = sync.OnceFunc(func() { close(t.finishing) })
	ctx, t.stop = context.WithCancelCause(ctx)
	t.start(ctx, t.read)
	t.start(ctx, t.write)
	t.start(ctx, t.listen)
	t.running.Go(func() {
		<-ctx.Done()
		if t.err = context.Cause(ctx); t.err == errFinished { //nolint:errorlint // never wrapped
			t.err = nil
		}
		t.link.close()
		close(t.done)
	})
	return t
}

// start runs a part of the transfer, whose error ends them all.
func (t *Transfer) start(ctx context.Context, part func(context.Context) error) {
	t.running.Go(func() {
		if err := part(ctx); err != nil {
			t.stop(err)
		}
	})
}

// CaughtUp is closed once so little is left that the slots can be paused.
func (t *Transfer) CaughtUp() <-chan struct{} { return t.caughtUp }

// Finish sends the rest, whatever the rate limit, and returns nil once the last
// byte has passed the target's gate. No command may be writing to the slots, then
// or later. If ctx ends first, so does the transfer.
func (t *Transfer) Finish(ctx context.Context) error {
	t.finish()
	select {
	case <-t.done:
	case <-ctx.Done():
		t.stop(context.Cause(ctx))
	}
	if <-t.done; t.err != nil {
		return t.err
	}
	return t.checkFlushes()
}

func (t *Transfer) checkFlushes() error {
	if t.migrator.Keyspace.Flushes() != t.flushes {
		return ErrFlushed
	}
	return nil
}

// Done is closed when the transfer has finished or failed.
func (t *Transfer) Done() <-chan struct{} { return t.done }

// Err returns why the transfer failed, or nil if it has not.
func (t *Transfer) Err() error {
	if isClosed(t.done) {
		return t.err
	}
	return nil
}

// Close ends the transfer and waits for its goroutines. It may be called more than once.
func (t *Transfer) Close() {
	t.stop(context.Canceled)
	t.running.Wait()
}

// Progress may be called at any time.
func (t *Transfer) Progress() Progress {
	p := Progress{Keys: t.keys.Load(), Confirmed: t.confirmed.Load()}
	p.SnapshotDone = t.base.complete.Load() && p.Confirmed >= t.baseSize.Load()
	queued := t.base.size.Load() + t.tail.size.Load()
	p.Sent = t.sent.Load()
	p.Left = queued + p.Sent - p.Confirmed
	return p
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
