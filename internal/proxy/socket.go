package proxy

import (
	"io"

	"golang.org/x/sys/unix"

	"shoal/internal/wire/spool"
	"shoal/internal/wire/transport"
)

const (
	// sharedInput is the most that one read takes, where nothing is left over from the last.
	sharedInput = 256 << 10
	leastRead   = 64 << 10
)

// socket is a connection on a loop, to a client or to a node.
type socket struct {
	loop    *loop
	fd      int
	session *transport.Session // nil without TLS
	in      transport.Input
	// The output is queued, and then out, which has been sent up to flushed.
	queued   spool.Queue
	out      []byte
	flushed  int
	watching transport.Interest
	attached bool
	// ended means that the peer will send no more, and paused that what it sends must wait.
	ended, paused bool
}

// peer is what a descriptor belongs to: one of the two, or nothing.
type peer struct {
	client *client
	link   *link
}

// attach takes the connection over, even if it fails.
func (s *socket) attach(a transport.Arrival, owner peer) error {
	l := s.loop
	s.fd, s.session, s.ended, s.in.Pending, s.attached, s.watching = a.FD, a.Session, a.Ended, a.Early, true, transport.Reading
	if s.fd >= len(l.peers) {
		l.peers = append(l.peers, make([]peer, s.fd+1-len(l.peers))...)
	}
	l.peers[s.fd] = owner
	return l.poller.Add(s.fd)
}

func (s *socket) detach() {
	if s.attached {
		s.loop.poller.Remove(s.fd)
		s.session.Close(s.fd)
		s.loop.peers[s.fd], s.attached = peer{}, false
	}
	s.in, s.queued, s.out, s.flushed = transport.Input{}, spool.Queue{}, nil, 0
}

func transient(err error) bool { return err == unix.EAGAIN || err == unix.EINTR } //nolint:errorlint // sockets do not wrap them

// receive reads once. The caller must call in.Keep before any other socket reads.
func (s *socket) receive() (n int, err error) {
	if len(s.in.Pending) == 0 {
		n, err = s.session.Receive(s.fd, s.loop.shared)
		s.in.Pending, s.in.Shared = s.loop.shared[:max(n, 0)], true
	} else {
		n, err = s.session.Receive(s.fd, s.in.Room(leastRead, s.loop.unused/2))
		s.in.Pending = s.in.Pending[:len(s.in.Pending)+max(n, 0)]
	}
	switch {
	case n > 0 || transient(err):
		return max(n, 0), nil
	case err == nil:
		return 0, io.EOF
	}
	return 0, err
}

func (s *socket) unsent() int { return s.queued.Len() + len(s.out) - s.flushed }

// size returns the memory that its buffers take.
func (s *socket) size() int { return cap(s.in.Own) + s.queued.Own() + cap(s.out) }

// put adds to the output. A large buffer is queued, since growing it would copy it.
func (s *socket) put(data []byte) {
	if len(s.out) >= spool.BlockSize/2 && cap(s.out)-len(s.out) < len(data) {
		if s.out, s.flushed = s.queued.Add(s.out, s.flushed), 0; s.out == nil && len(data) < spool.BlockSize/4 {
			s.out = make([]byte, 0, spool.BlockSize)
		}
	}
	s.out = append(s.out, data...)
}

// send writes once, and reports whether the socket took all that it was offered.
func (s *socket) send() (n int, all bool, err error) {
	front, queued := s.out[s.flushed:], s.queued.Len() > 0
	if queued {
		front = s.queued.Front(s.queued.Len(), &s.loop.gathered)
	}
	if n, err = s.session.Send(s.fd, front, &s.loop.encrypted); err != nil && !transient(err) {
		return 0, false, err
	}
	if n = max(n, 0); queued {
		s.queued.Drop(n)
	} else if s.flushed += n; s.flushed >= s.unsent() {
		s.out, s.flushed = s.out[:copy(s.out, s.out[s.flushed:])], 0
	}
	return n, n == len(front), nil
}

// flush sends what the socket has room for, and watches for more room if that is needed.
func (s *socket) flush() (n int, err error) {
	if n, err = s.drain(); err != nil {
		return n, err
	}
	return n, s.listen()
}

// drain sends what the socket has room for.
func (s *socket) drain() (n int, err error) {
	for more := true; more && s.unsent() > 0; {
		var sent int
		if sent, more, err = s.send(); err != nil {
			return n, err
		}
		n += sent
	}
	return n, nil
}

// listen has the poller report what the socket now waits for.
func (s *socket) listen() error {
	var want transport.Interest
	if !s.ended && !s.paused {
		want |= transport.Reading
	}
	if s.unsent() > 0 {
		want |= transport.Writing
	}
	if want == s.watching {
		return nil
	}
	s.watching = want
	return s.loop.poller.Change(s.fd, want)
}

// trim frees the buffers that are about empty and larger than keep.
func (s *socket) trim(keep int) {
	s.in.Shrink(keep)
	if len(s.out) == 0 && cap(s.out) > keep {
		s.out = nil
	}
}
