package gossip

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"

	"shoal/internal/wire/socket"
)

// maxDirect bounds the bytes of a system call that the scheduler does not hear of.
const maxDirect = 64 << 10

// tcpConn is a connection on the bus port.
//
// In an idle process, an ordinary read or write wakes the runtime's monitor thread, which then polls
// every 20 µs. That costs more than the heartbeat that caused it, so a channel's links go around
// the scheduler. Others do not: the monitor is what keeps their long work from delaying the rest.
type tcpConn struct {
	*net.TCPConn
	raw    syscall.RawConn
	direct atomic.Bool
}

func newTCPConn(conn *net.TCPConn) *tcpConn {
	raw, _ := conn.SyscallConn() // It fails only for a zero TCPConn.
	return &tcpConn{TCPConn: conn, raw: raw}
}

func (c *tcpConn) isDirect(p []byte) bool {
	return c.direct.Load() && len(p) > 0 && len(p) <= maxDirect
}

func (c *tcpConn) Read(p []byte) (int, error) {
	if !c.isDirect(p) {
		return c.TCPConn.Read(p)
	}
	var n int
	var failure error
	err := c.raw.Read(func(fd uintptr) bool {
		n, failure = socket.Receive(int(fd), p)
		return !errors.Is(failure, syscall.EAGAIN)
	})
	switch {
	case err != nil:
		return 0, err
	case failure != nil:
		return 0, os.NewSyscallError("read", failure)
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

func (c *tcpConn) Write(p []byte) (int, error) {
	if !c.isDirect(p) {
		return c.TCPConn.Write(p)
	}
	var sent int
	var failure error
	err := c.raw.Write(func(fd uintptr) bool {
		for failure = nil; failure == nil && sent < len(p); {
			var n int
			n, failure = socket.Send(int(fd), p[sent:])
			sent += max(n, 0)
		}
		return !errors.Is(failure, syscall.EAGAIN)
	})
	if err != nil {
		return sent, err
	}
	return sent, os.NewSyscallError("write", failure)
}
