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

// sender writes the log to one replica. While the replica keeps up, the event
// loops do it themselves as they flush the log; run takes over when the socket
// is full.
type sender struct {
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

func newSender(r *replica, reader *replog.Reader) *sender {
	return &sender{replica: r, reader: reader, socket: newSocket(r.conn), wake: make(chan struct{}, 1)}
}

func (s *sender) sink() {
	s.mu.Lock()
	defer s.mu.Unlock()
	wasBehind := !s.inline
	if s.inline && !s.sendInline() {
		s.inline = false
		s.wake <- struct{}{}
	}
	s.replica.pacer.flushed(wasBehind, !s.inline)
}

// sendInline reports whether the socket took the whole log.
func (s *sender) sendInline() bool {
	for i := 0; i < maxInlineWrites && s.socket != nil; i++ {
		p := s.reader.Peek()
		if len(p) == 0 {
			return true
		}
		n := s.socket.tryWrite(p)
		s.reader.Advance(n)
		s.count(n)
		if n < len(p) {
			break
		}
	}
	return false
}

// run sends what the sink could not, until the link fails.
func (s *sender) run() error {
	for {
		for p := s.reader.Peek(); len(p) > 0; p = s.reader.Peek() {
			if _, err := s.Write(p); err != nil {
				return err
			}
			s.reader.Advance(len(p))
		}
		if !s.handBack() {
			continue
		}
		select {
		case <-s.wake:
		case <-s.replica.ctx.Done():
			return context.Cause(s.replica.ctx)
		}
	}
}

func (s *sender) handBack() bool {
	_ = s.replica.conn.SetWriteDeadline(time.Time{}) // a closed connection fails its next write
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inline = s.reader.Lag() == 0
	if s.inline && !s.caughtUp.Load() {
		if !s.replica.resumed {
			s.replica.pacer.prolong()
		}
		s.caughtUp.Store(true)
	}
	return s.inline
}

// Write sends p, and fails if the replica takes none of it for repl-timeout.
func (s *sender) Write(p []byte) (int, error) {
	const piece = 256 << 10
	conn, total := s.replica.conn, 0
	for total < len(p) {
		if err := conn.SetWriteDeadline(time.Now().Add(s.replica.replicator.settings().ReplTimeout)); err != nil {
			return total, err
		}
		n, err := conn.Write(p[total:min(total+piece, len(p))])
		total += n
		s.count(n)
		if err != nil {
			return total, err
		}
		// Before its cut, a sync has nothing to lose.
		if s.replica.resumed || s.replica.cut.Load() {
			s.replica.pacer.progressed()
		}
	}
	return total, nil
}

func (s *sender) count(n int) {
	s.sent.Add(int64(n))
	s.replica.replicator.counts.sent.Add(int64(n))
}
