package wire

import (
	"crypto/tls"
	"net"
	"sync"
	"time"
)

// Access is what a guarded server asks of its clients.
type Access struct {
	TLS            *tls.Config
	User, Password string
}

// guarded maps addresses to their Access, so that code which follows redirects needs only the address.
var guarded sync.Map

// Guard makes each Dial of an address log in, over TLS if that is set, until lift is called.
func Guard(addr string, access Access) (lift func()) {
	guarded.Store(addr, access)
	return func() { guarded.Delete(addr) }
}

// DialWithin is Dial with another timeout.
func DialWithin(addr string, timeout time.Duration) (*Conn, error) {
	socket, err := net.DialTimeout("tcp", addr, timeout)
	if err != nil {
		return nil, err
	}
	entry, _ := guarded.Load(addr)
	access, isGuarded := entry.(Access)
	if access.TLS != nil {
		_ = socket.SetDeadline(time.Now().Add(timeout)) // for the handshake, which reads within a write
		socket = tls.Client(socket, access.TLS)
	}
	conn := NewConn(socket)
	conn.Timeout = timeout
	if isGuarded {
		if _, err := conn.Call("AUTH", access.User, access.Password); err != nil {
			_ = conn.Close()
			return nil, err
		}
	}
	return conn, nil
}
