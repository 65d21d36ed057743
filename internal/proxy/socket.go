package proxy

import (
	"math"

	"shoal/internal/server/eventloop"
)

const (
	// sharedInput is the most that one read takes, where nothing is left over from the last.
	sharedInput = 256 << 10
	leastRead   = 64 << 10
)

// socket is a connection on a loop, to a client or to a node.
type socket struct {
	eventloop.Socket
	loop *loop
}

// receive reads once. The caller must call In.Keep before any other socket reads.
func (s *socket) receive() (int, error) {
	if len(s.In.Pending) == 0 {
		return s.Receive(s.loop.shared, true)
	}
	return s.Receive(s.In.Room(leastRead, s.loop.unused/2), false)
}

// flush sends what the socket has room for.
func (s *socket) flush() (int, error) { return s.Send(s.Out.End(), math.MaxInt) }
