//go:build !unix

package replication

import "net"

// socket has no non-blocking write on this system, so a goroutine does all the writing.
type socket struct{}

func newSocket(net.Conn) *socket { return nil }

func (*socket) tryWrite([]byte) int { return 0 }
