package replication

import (
	"net"
	"syscall"
)

// socket writes to a connection without waiting or allocating.
type socket struct {
	raw     syscall.RawConn
	write   func(fd uintptr) bool
	pending []byte
	written int
}

// newSocket returns nil for a connection that is not a plain socket.
func newSocket(conn net.Conn) *socket {
	plain, ok := conn.(syscall.Conn)
	if !ok {
		return nil
	}
	raw, err := plain.SyscallConn()
	if err != nil {
		return nil
	}
	s := &socket{raw: raw}
	s.write = func(fd uintptr) bool {
		s.written, _ = syscall.Write(int(fd), s.pending)
		return true
	}
	return s
}

// tryWrite returns how much of p the socket took. An error shows as a short
// write; the blocking write that follows reports it.
func (s *socket) tryWrite(p []byte) int {
	s.pending, s.written = p, 0
	_ = s.raw.Write(s.write)
	return max(s.written, 0)
}
