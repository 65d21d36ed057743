package transport

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"

	"golang.org/x/sys/unix"

	"shoal/internal/wire/certs"
	"shoal/internal/wire/socket"
)

const (
	// MaxRecord is the longest record of TLS, with its header.
	MaxRecord = 16<<10 + 2<<10 + 5
	// sealSize is how much output is encrypted at a time.
	sealSize = 256 << 10
)

// Session is TLS on a socket that does not wait. Its Receive and Send behave as
// those of package socket do, and a nil Session is a connection without TLS, so
// that a loop treats both kinds alike.
type Session struct {
	tls  *tls.Conn
	wire wire
	// sealed counts the output that wire.unsent carries. It is reported as sent
	// only when all of that has left.
	sealed int
}

// wire is the connection as crypto/tls sees it: a socket during the handshake
// and after a takeover, and two buffers in between.
type wire struct {
	net.Conn
	onLoop           bool
	received, unsent []byte
}

var errUnreadAnswers = errors.New("the client does not read the answers to its TLS messages")

func (w *wire) Read(p []byte) (int, error) {
	if !w.onLoop {
		return w.Conn.Read(p)
	}
	if len(w.received) == 0 {
		return 0, unix.EAGAIN // it is temporary, so crypto/tls keeps its state
	}
	n := copy(p, w.received)
	w.received = w.received[n:]
	return n, nil
}

func (w *wire) Write(p []byte) (int, error) {
	if len(w.unsent) > 2*sealSize {
		return 0, errUnreadAnswers
	}
	if w.onLoop {
		w.unsent = append(w.unsent, p...)
		return len(p), nil
	}
	if len(w.unsent) > 0 {
		if _, err := w.Conn.Write(w.unsent); err != nil {
			return 0, err
		}
		w.unsent = nil
	}
	return w.Conn.Write(p)
}

func newSession(socket net.Conn, config *tls.Config, side func(net.Conn, *tls.Config) *tls.Conn) *Session {
	s := &Session{wire: wire{Conn: socket}}
	s.tls = side(&s.wire, config)
	return s
}

// leaveSocket readies the session for a loop. It returns the input that came
// with the end of the handshake, of which no poller will tell.
func (s *Session) leaveSocket() (early []byte, ended bool) {
	s.wire.onLoop = true
	early, err := io.ReadAll(s.tls)
	return early, !errors.Is(err, unix.EAGAIN)
}

// Resume returns the session as an ordinary connection over socket.
func (s *Session) Resume(socket net.Conn) net.Conn {
	s.wire.Conn, s.wire.onLoop = socket, false
	return certs.Conn{Conn: s.tls}
}

// Receive reads once. With TLS, room must be longer than MaxRecord.
func (s *Session) Receive(fd int, room []byte) (int, error) {
	if s == nil {
		return socket.Receive(fd, room)
	}
	return s.receive(fd, room)
}

// receive reads once, and decrypts every whole record into room, which must be
// longer than MaxRecord. That much is left before the bytes that are read: the
// last call may have left most of a record, and what is decrypted must not overtake them.
func (s *Session) receive(fd int, room []byte) (int, error) {
	n, err := socket.Receive(fd, room[MaxRecord:])
	if n <= 0 {
		return 0, err
	}
	s.wire.received = room[MaxRecord:][:n]
	total := 0
	for err == nil {
		n, err = s.tls.Read(room[total:])
		total += n
	}
	s.wire.received = nil
	switch {
	case err == io.EOF: //nolint:errorlint // crypto/tls does not wrap it
		return total, unix.Shutdown(fd, unix.SHUT_RD) // so that the poller reports the end
	case total > 0 && err == unix.EAGAIN: //nolint:errorlint // nor this
		return total, nil
	}
	return 0, err
}

// Send returns how much of p has left. Until it has, p must begin with the same
// bytes at each call. scratch is the loop's, so that an idle session has no buffer.
func (s *Session) Send(fd int, p []byte, scratch *[]byte) (int, error) {
	if s == nil {
		return socket.Send(fd, p)
	}
	w, borrowed := &s.wire, s.sealed == 0
	if borrowed {
		w.unsent = append((*scratch)[:0], w.unsent...)
		var err error
		if s.sealed, err = s.tls.Write(p[:min(len(p), sealSize)]); err != nil {
			w.unsent = nil
			return 0, err
		}
		*scratch = w.unsent
	}
	n, err := socket.Send(fd, w.unsent)
	if n == len(w.unsent) {
		n, s.sealed, w.unsent = s.sealed, 0, nil
		return n, nil
	}
	if w.unsent = w.unsent[max(n, 0):]; borrowed {
		w.unsent = slices.Clone(w.unsent)
	}
	return 0, err
}

// Close closes the descriptor. With TLS it first tells the peer that the end is
// meant, if the socket has room.
func (s *Session) Close(fd int) {
	if s != nil {
		if _ = s.tls.CloseWrite(); s.sealed == 0 && len(s.wire.unsent) > 0 {
			_, _ = socket.Send(fd, s.wire.unsent)
		}
	}
	_ = unix.Close(fd)
}
