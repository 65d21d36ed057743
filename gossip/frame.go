package gossip

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"shoal/internal/base/version"
)

// maxMessage is the size of the largest message, request or reply.
const maxMessage = 16 << 20

// A frame is a kind, a big-endian 32-bit length and a payload.
type frameKind byte

const (
	helloFrame   frameKind = 1 // a hello or a welcome, in JSON
	messageFrame frameKind = 2 // the caller's bytes
	beatFrame    frameKind = 3 // empty; shows that the sender is running
	failureFrame frameKind = 4 // the text of a Handler's error
)

const (
	frameHeaderSize = 5
	// firstChunk is the most that a length alone can make the reader allocate.
	firstChunk = 64 << 10
)

var errMalformed = errors.New("malformed bus traffic")

func appendFrame(dst []byte, kind frameKind, payload []byte) []byte {
	dst = append(dst, byte(kind))
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(payload)))
	return append(dst, payload...)
}

// readFrame returns a payload that the caller may keep. Its memory follows the
// bytes received, not the length announced.
func readFrame(r io.Reader, limit int) (frameKind, []byte, error) {
	var header [frameHeaderSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	kind, length := frameKind(header[0]), binary.BigEndian.Uint32(header[1:])
	if kind < helloFrame || kind > failureFrame {
		return 0, nil, fmt.Errorf("%w: a frame of kind %d", errMalformed, kind)
	}
	if int64(length) > int64(limit) {
		return 0, nil, fmt.Errorf("%w: a frame of %d bytes, over the limit of %d", errMalformed, length, limit)
	}
	var payload []byte
	for size := int(length); len(payload) < size; {
		have := len(payload)
		chunk := min(size-have, max(have, firstChunk))
		payload = slices.Grow(payload, chunk)[:have+chunk]
		if _, err := io.ReadFull(r, payload[have:]); err != nil {
			return 0, nil, err
		}
	}
	return kind, payload, nil
}

// stream is a connection on the bus port, with buffered reads.
type stream struct {
	net.Conn // the socket, or a TLS session on it
	socket   net.Conn
	// release stops watching the secret that the stream rests on.
	release func() bool
	// holder is the process at the far end, once attached, and detach undoes that.
	holder *holder
	detach func()
	// protocol is the version that the greetings agreed on.
	protocol version.Protocol
	in       *bufio.Reader
	opened   time.Time
	// patience, unless zero, is how long each read of the socket may wait.
	patience time.Duration
}

func newStream(conn, socket net.Conn) *stream {
	s := &stream{Conn: conn, socket: socket, release: func() bool { return true }, detach: func() {}, opened: time.Now()}
	s.in = bufio.NewReader(patientReader{s})
	return s
}

// restOn makes the stream end when the node gives up a secret.
func (s *stream) restOn(shared *secret) *stream {
	s.release = closeWhenDone(shared.held, s.socket)
	return s
}

// becomeLink makes the stream one of a channel, which may be silent for patience at most.
func (s *stream) becomeLink(patience time.Duration) {
	s.patience = patience
	if tcp, ok := s.socket.(*tcpConn); ok {
		tcp.direct.Store(true)
	}
}

// Close never waits, as TLS would to say goodbye.
func (s *stream) Close() error {
	s.release()
	s.detach()
	return s.socket.Close()
}

// SyscallConn lets the user of a pipe write straight to the socket, unless it is sealed.
func (s *stream) SyscallConn() (syscall.RawConn, error) {
	if plain, ok := s.Conn.(syscall.Conn); ok {
		return plain.SyscallConn()
	}
	return nil, errors.ErrUnsupported
}

func (s *stream) Read(p []byte) (int, error) { return s.in.Read(p) }

func (s *stream) writeFrame(kind frameKind, payload []byte) error {
	_, err := s.Write(appendFrame(nil, kind, payload))
	return err
}

type patientReader struct{ s *stream }

func (r patientReader) Read(p []byte) (int, error) {
	if r.s.patience > 0 {
		if err := r.s.SetReadDeadline(time.Now().Add(r.s.patience)); err != nil {
			return 0, err
		}
	}
	n, err := r.s.Conn.Read(p)
	if h := r.s.holder; h != nil && n > 0 {
		h.hear()
	} else if h != nil && r.s.patience > 0 && errors.Is(err, os.ErrDeadlineExceeded) {
		h.silent.Store(true)
	}
	return n, err
}
