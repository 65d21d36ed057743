package transport

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"
)

// Arrival is a connection that is ready for an event loop, which must close it.
type Arrival struct {
	FD      int
	Session *Session // nil without TLS
	// Early is the input that came with the end of the handshake, and Ended
	// says that no more will.
	Early         []byte
	Ended         bool
	Remote, Local netip.AddrPort
}

// detach takes a connection from the runtime's poller. The caller closes socket.
func detach(socket net.Conn, session *Session) (Arrival, error) {
	a := Arrival{Session: session, Remote: addrPort(socket.RemoteAddr()), Local: addrPort(socket.LocalAddr())}
	err := control(socket, func(fd int) (err error) {
		a.FD, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		return err
	})
	if err == nil && session != nil {
		a.Early, a.Ended = session.leaveSocket()
	}
	return a, err
}

// Dial connects over TCP for an event loop, with TLS unless client is nil.
func Dial(ctx context.Context, address string, client *tls.Config) (Arrival, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return Arrival{}, err
	}
	defer socket.Close()
	var session *Session
	if client != nil {
		session = newSession(socket, client, tls.Client)
		if err := session.tls.HandshakeContext(ctx); err != nil {
			return Arrival{}, err
		}
	}
	return detach(socket, session)
}
