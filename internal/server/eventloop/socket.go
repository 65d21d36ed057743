package eventloop

import (
	"time"

	"golang.org/x/sys/unix"

	"shoal/internal/config"
	"shoal/internal/wire/socket"
	"shoal/internal/wire/transport"
)

// interest is what a poller watches a descriptor for. Pollers are level-triggered.
type interest uint8

const (
	reading interest = 1 << iota
	writing
)

// Event names a descriptor that is ready, if only for writing.
type Event struct {
	FD int32
	// Broken means that nothing more can be read or written.
	Readable, Broken bool
}

// Socket is a connection's descriptor and buffers. Only its loop touches it.
type Socket struct {
	FD      int
	Session *transport.Session // nil without TLS
	In      Input
	Out     Output
	// Active is when its owner last saw it in use.
	Active time.Duration
	// Ended means that the peer will send no more, and Full that the socket did not take all of the last write.
	Ended, Full bool

	loop      *Loop
	attached  bool
	watching  interest
	overSince time.Duration // when the output passed the soft limit
	charge    charge
}

// Attach puts a connection on a loop, and under its budget if owner is a Client.
// The owner must be closed even if that fails.
func (s *Socket) Attach(l *Loop, a transport.Arrival, owner Conn) error {
	s.FD, s.Session, s.Ended, s.In.Pending = a.FD, a.Session, a.Ended, a.Early
	s.loop, s.attached, s.watching, s.Active = l, true, reading, l.Now
	if s.FD >= len(l.conns) {
		l.conns = append(l.conns, make([]Conn, s.FD+1-len(l.conns))...)
	}
	l.conns[s.FD] = owner
	if client, ok := owner.(Client); ok {
		l.budget.add(s, client)
	}
	return l.poller.Add(s.FD)
}

// Detach takes the socket off its loop and drops its buffers. The descriptor stays open.
func (s *Socket) Detach() {
	s.loop.poller.Remove(s.FD)
	s.Out.queue.Clear()
	s.Charge(0, 0)
	s.loop.conns[s.FD], s.attached, s.In, s.Out = nil, false, Input{}, Output{}
	s.loop.budget.remove(s)
}

// Disconnect detaches the socket and closes its descriptor, if it is attached.
func (s *Socket) Disconnect() {
	if s.attached {
		s.Detach()
		s.Session.Close(s.FD)
	}
}

func transient(err error) bool { return err == unix.EAGAIN || err == unix.EINTR } //nolint:errorlint // sockets do not wrap them

// Receive reads once, and adds to the input or sets Ended. room must follow the pending input. If
// there is none it may be shared with other sockets, and In.Keep must come before it is used again.
func (s *Socket) Receive(room []byte, shared bool) (int, error) {
	n, err := s.Session.Receive(s.FD, room)
	switch in := &s.In; {
	case n > 0 && shared:
		in.Pending, in.Shared = room[:n:n], true
	case n > 0:
		in.Pending = in.Pending[:len(in.Pending)+n]
	case err == nil:
		s.Ended = true
	case !transient(err):
		return 0, err
	}
	return max(n, 0), nil
}

// Send writes the output before the place end, until the socket is full or about most bytes have left.
func (s *Socket) Send(end, most int) (sent int, err error) {
	l, out := s.loop, &s.Out
	for s.Full = false; out.sent < end && sent < most && !s.Full; {
		front := out.front(end, &l.gathered)
		n, err := s.Session.Send(s.FD, front, &l.encrypted)
		if err != nil && !transient(err) {
			return sent, err
		}
		n = max(n, 0)
		sent, s.Full = sent+n, n < len(front)
		l.keep(out.advance(n))
	}
	return sent, nil
}

// SendWith writes the output and then more, in one call, and cuts what has left off those slices. It
// sends nothing over TLS, or while blocks of output wait. A failure is left for Send to find.
func (s *Socket) SendWith(more [][]byte) (sent int) {
	out := &s.Out
	if s.Session != nil || out.sent < out.base {
		return 0
	}
	own := out.Buf[out.sent-out.base:]
	sent, err := socket.SendParts(s.FD, append([][]byte{own}, more...))
	if err != nil {
		return 0
	}
	out.advance(min(sent, len(own)))
	left := max(0, sent-len(own))
	out.base, out.sent = out.base+left, out.sent+left
	for i, part := range more {
		n := min(left, len(part))
		more[i], left = part[n:], left-n
	}
	return sent
}

// Watch says whether the owner waits for input, and for room to write.
func (s *Socket) Watch(input, room bool) error {
	var want interest
	if input && !s.Ended {
		want |= reading
	}
	if room {
		want |= writing
	}
	if want == s.watching || !s.attached {
		return nil
	}
	s.watching = want
	return s.loop.poller.Change(s.FD, want)
}

// Idle returns the time since Active.
func (s *Socket) Idle() time.Duration { return s.loop.Now - s.Active }

// Exceeds reports whether that much unread output is at the hard limit, or has been at the soft one for too long.
func (s *Socket) Exceeds(limit config.OutputLimit, unread int64) bool {
	if limit.Soft == 0 || unread < limit.Soft {
		s.overSince = 0
	} else if s.overSince == 0 {
		s.overSince = s.loop.Now
	}
	return limit.Hard > 0 && unread >= limit.Hard || s.overSince != 0 && s.loop.Now-s.overSince > limit.SoftFor
}

// Size returns the memory that its buffers take, and that of the messages that it shares.
func (s *Socket) Size() (own, shared int) {
	return cap(s.In.Own) + cap(s.Out.Buf) + s.Out.queue.Own(), s.Out.queue.Shared()
}

// Trim frees the buffers that are about empty and larger than keep.
func (s *Socket) Trim(keep int) {
	s.In.Shrink(keep)
	if len(s.Out.Buf) == 0 && cap(s.Out.Buf) > keep {
		s.Out.Buf = nil
	}
}
