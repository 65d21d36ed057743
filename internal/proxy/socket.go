package proxy

import (
	"io"

	"golang.org/x/sys/unix"

	"shoal/internal/server/transport"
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
	// out has been sent up to flushed.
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
	s.in, s.out, s.flushed = transport.Input{}, nil, 0
}

func transient(err error) bool { return err == unix.EAGAIN || err == unix.EINTR } //nolint:errorlint // sockets do not wrap them

// receive reads once. The caller must call in.Keep before any other socket reads.
func (s *socket) receive() (n int, err error) {
	if len(s.in.Pending) == 0 {
		n, err = s.session.Receive(s.fd, s.loop.shared)
		s.in.Pending, s.in.Shared = s.loop.shared[:max(n, 0)], true
	} else {
		n, err = s.session.Receive(s.fd, s.in.Room(leastRead))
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

func (s *socket) unsent() int { return len(s.out) - s.flushed }

// flush sends what the socket has room for, and watches for more room if that is needed.
func (s *socket) flush() (n int, err error) {
	if s.unsent() > 0 {
		if n, err = s.session.Send(s.fd, s.out[s.flushed:], &s.loop.encrypted); err != nil && !transient(err) {
			return 0, err
		}
		n = max(n, 0)
		if s.flushed += n; s.flushed >= s.unsent() {
			s.out, s.flushed = s.out[:copy(s.out, s.out[s.flushed:])], 0
		}
	}
	var want transport.Interest
	if !s.ended && !s.paused {
		want |= transport.Reading
	}
	if s.unsent() > 0 {
		want |= transport.Writing
	}
	if want == s.watching {
		return n, nil
	}
	s.watching = want
	return n, s.loop.poller.Change(s.fd, want)
}

// trim frees the buffers that are empty and larger than keep.
func (s *socket) trim(keep int) {
	if len(s.in.Pending) == 0 && cap(s.in.Own) > keep {
		s.in = transport.Input{}
	}
	if len(s.out) == 0 && cap(s.out) > keep {
		s.out = nil
	}
}
