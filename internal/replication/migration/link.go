package migration

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"shoal/internal/base/version"
)

// greetingForm is the content of the source's first frame. It names the oldest
// protocol version that has the stream's form.
const greetingForm = "shoal slots %d"

var greeting = fmt.Sprintf(greetingForm, version.First)

func checkGreeting(k kind, content []byte) error {
	var written version.Protocol
	if _, err := fmt.Sscanf(string(content), greetingForm, &written); err != nil || k != hello {
		return fmt.Errorf("the source opens with %.40q, which is no stream of slots", content)
	}
	return version.Protocols.Check(written)
}

// A frame is its kind, the length of its content in four bytes, and the content.
// Numbers have their highest byte first.
const (
	headerSize = 5
	maxFrame   = 64 << 10
)

type kind byte

const (
	// From the source.
	hello kind = 'V'
	need  kind = 'N' // about how much memory the slots take, in eight bytes
	data  kind = 'D' // the next bytes of a series of commands, cut anywhere
	end   kind = 'E' // the count of all data bytes, in eight bytes
	// accesses gives the recency or frequency of keys whose commands have been sent.
	accesses kind = 'A'

	// From the target.
	confirmed kind = 'C' // a count of data bytes: the whole commands in them have passed the gate
	finished  kind = 'F' // answers end
	refused   kind = 'X' // the reason, as text

	// From either, so that silence means trouble.
	beat kind = 'B'
)

// link carries frames. Any goroutine may send, and one may receive.
type link struct {
	conn     net.Conn
	peer     string
	patience time.Duration
	in       *bufio.Reader

	mu  sync.Mutex
	out []byte
}

func newLink(conn net.Conn, peer string, patience time.Duration) *link {
	return &link{conn: conn, peer: peer, patience: patience, in: bufio.NewReader(conn)}
}

func (l *link) close() { _ = l.conn.Close() } // what matters was confirmed, or has failed

func (l *link) send(k kind, content []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.out = append(binary.BigEndian.AppendUint32(append(l.out[:0], byte(k)), uint32(len(content))), content...)
	_, err := l.conn.Write(l.out)
	return l.explain(err)
}

func (l *link) sendCount(k kind, count int64) error {
	return l.send(k, binary.BigEndian.AppendUint64(nil, uint64(count)))
}

// countIn returns the count in a frame, or -1 if it holds none.
func countIn(content []byte) int64 {
	if len(content) != 8 {
		return -1
	}
	return int64(binary.BigEndian.Uint64(content))
}

// receive appends the content of the next frame to dst.
func (l *link) receive(dst []byte) (kind, []byte, error) {
	var header [headerSize]byte
	err := l.conn.SetReadDeadline(time.Now().Add(l.patience))
	if err == nil {
		_, err = io.ReadFull(l.in, header[:])
	}
	if err != nil {
		return 0, dst, l.explain(err)
	}
	k, size := kind(header[0]), binary.BigEndian.Uint32(header[1:])
	if size > maxFrame {
		return 0, dst, l.malformed(k)
	}
	whole := slices.Grow(dst, int(size))[:len(dst)+int(size)]
	_, err = io.ReadFull(l.in, whole[len(dst):])
	return k, whole, l.explain(err)
}

func (l *link) malformed(k kind) error {
	return fmt.Errorf("the %s sent a frame of kind %q that makes no sense here", l.peer, byte(k))
}

func (l *link) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("the %s has been silent for %v", l.peer, l.patience)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the %s closed the link", l.peer)
	}
	return fmt.Errorf("the link to the %s broke: %w", l.peer, err)
}

// beat tells the peer that this side is alive, until ctx ends or check fails.
func (l *link) beat(ctx context.Context, check func() error) error {
	ticker := time.NewTicker(l.patience / 5)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if err := check(); err != nil {
			return err
		}
		_ = l.send(beat, nil) // whoever receives finds a broken link, and maybe the reason
	}
}
