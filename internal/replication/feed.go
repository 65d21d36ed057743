package replication

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/replication/replog"
)

// maxInlineWrites bounds what an event loop does for one replica in a round.
const maxInlineWrites = 4

// feed writes the log to one replica. While the replica keeps up, the event
// loops do it themselves as they flush the log; run takes over when the socket
// is full.
type feed struct {
	replica *replica
	reader  *replog.Reader
	socket  *socket // nil if the connection has no non-blocking write
	sent    atomic.Int64
	// caughtUp is set once the replica has been sent the whole log.
	caughtUp atomic.Bool

	mu sync.Mutex
	// inline is set while the sink owns the reader, and run waits.
	inline bool
	wake   chan struct{}
}

func newFeed(r *replica, reader *replog.Reader) *feed {
	return &feed{replica: r, reader: reader, socket: newSocket(r.conn), wake: make(chan struct{}, 1)}
}

func (f *feed) sink() {
	f.mu.Lock()
	defer f.mu.Unlock()
	wasBehind := !f.inline
	if f.inline && !f.sendInline() {
		f.inline = false
		f.wake <- struct{}{}
	}
	f.replica.pacer.flushed(wasBehind, !f.inline)
}

// sendInline reports whether the socket took the whole log.
func (f *feed) sendInline() bool {
	for i := 0; i < maxInlineWrites && f.socket != nil; i++ {
		p := f.reader.Peek()
		if len(p) == 0 {
			return true
		}
		n := f.socket.tryWrite(p)
		f.reader.Advance(n)
		f.count(n)
		if n < len(p) {
			break
		}
	}
	return false
}

// run sends what the sink could not, until the link fails.
func (f *feed) run() error {
	for {
		for p := f.reader.Peek(); len(p) > 0; p = f.reader.Peek() {
			if _, err := f.Write(p); err != nil {
				return err
			}
			f.reader.Advance(len(p))
		}
		if !f.handBack() {
			continue
		}
		select {
		case <-f.wake:
		case <-f.replica.ctx.Done():
			return context.Cause(f.replica.ctx)
		}
	}
}

func (f *feed) handBack() bool {
	_ = f.replica.conn.SetWriteDeadline(time.Time{}) // a closed connection fails its next write
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inline = f.reader.Lag() == 0
	if f.inline && !f.caughtUp.Load() {
		if !f.replica.resumed {
			f.replica.pacer.prolong()
		}
		f.caughtUp.Store(true)
	}
	return f.inline
}

// Write sends p, and fails if the replica takes none of it for repl-timeout.
func (f *feed) Write(p []byte) (int, error) {
	const piece = 256 << 10
	conn, total := f.replica.conn, 0
	for total < len(p) {
		if err := conn.SetWriteDeadline(time.Now().Add(f.replica.replicator.settings().ReplTimeout)); err != nil {
			return total, err
		}
		n, err := conn.Write(p[total:min(total+piece, len(p))])
		total += n
		f.count(n)
		if err != nil {
			return total, err
		}
		// Before its cut, a sync has nothing to lose.
		if f.replica.resumed || f.replica.cut.Load() {
			f.replica.pacer.progressed()
		}
	}
	return total, nil
}

func (f *feed) count(n int) {
	f.sent.Add(int64(n))
	f.replica.replicator.counts.sent.Add(int64(n))
}
