package server

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"

	"golang.org/x/sys/unix"

	"shoal/internal/certs"
	"shoal/internal/socket"
)

const (
	// maxRecord is the longest record of TLS, with its header.
	maxRecord = 16<<10 + 2<<10 + 5
	// sealSize is how much output is encrypted at a time.
	sealSize = 256 << 10
)

// session is TLS on a socket that does not wait. Its receive and send behave as
// those of package socket do, so that a loop treats both kinds of connection alike.
type session struct {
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

func newSession(socket net.Conn, config *tls.Config) *session {
	s := &session{wire: wire{Conn: socket}}
	s.tls = tls.Server(&s.wire, config)
	return s
}

// leaveSocket readies the session for a loop. It returns the input that came
// with the end of the handshake, of which no poller will tell.
func (s *session) leaveSocket() (early []byte, ended bool) {
	s.wire.onLoop = true
	early, err := io.ReadAll(s.tls)
	return early, !errors.Is(err, unix.EAGAIN)
}

// resume returns the session as an ordinary connection over socket.
func (s *session) resume(socket net.Conn) net.Conn {
	s.wire.Conn, s.wire.onLoop = socket, false
	return certs.Conn{Conn: s.tls}
}

// receive reads once, and decrypts every whole record into room, which must be
// longer than maxRecord. That much is left before the bytes that are read: the
// last call may have left most of a record, and what is decrypted must not overtake them.
func (s *session) receive(fd int, room []byte) (int, error) {
	n, err := socket.Receive(fd, room[maxRecord:])
	if n <= 0 {
		return 0, err
	}
	s.wire.received = room[maxRecord:][:n]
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

// send returns how much of p has left. Until it has, p must begin with the same
// bytes at each call. scratch is the loop's, so that an idle session has no buffer.
func (s *session) send(fd int, p []byte, scratch *[]byte) (int, error) {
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

// close tells the client that the end is meant, if the socket has room.
func (s *session) close(fd int) {
	if _ = s.tls.CloseWrite(); s.sealed == 0 && len(s.wire.unsent) > 0 {
		_, _ = socket.Send(fd, s.wire.unsent)
	}
}
