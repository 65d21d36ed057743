// Package upstream is the operator's tool in the part of a replica: it asks
// Shoal, Redis or Valkey for a snapshot and for the writes that follow it. It
// may import remote, replication and the packages below them.
package upstream

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"shoal/internal/replication"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/resp"
)

const (
	// silence is Redis's default repl-timeout. A master pings far more often.
	silence  = time.Minute
	readSize = 256 << 10
	// maxCommand bounds one command of the stream, as Redis bounds a request.
	maxCommand = 1 << 30
)

// ErrStream marks a stream that cannot be read, however often it is asked for.
var ErrStream = errors.New("the stream of writes cannot be read")

// Link is one connection to a master. Ack, KeepAlive and Close may be called
// while another goroutine reads.
type Link struct {
	conn    net.Conn
	in      *bufio.Reader
	release func() bool
	parser  resp.Parser
	// unparsed is the start of a command that is not whole yet.
	unparsed []byte
}

// Dial connects and logs in. The link breaks when ctx ends. The caller closes it.
func Dial(ctx context.Context, dialer *remote.Dialer, address string) (*Link, error) {
	conn, err := dialer.Conn(ctx, address)
	if err != nil {
		return nil, err
	}
	l := &Link{
		conn: conn, in: bufio.NewReaderSize(impatient{conn}, readSize), parser: resp.Parser{MaxBulk: maxCommand},
		release: context.AfterFunc(ctx, func() { _ = conn.Close() }),
	}
	switch {
	case dialer.User != "":
		_, err = l.call("AUTH", dialer.User, dialer.Password)
	case dialer.Password != "":
		// A password from the environment may be meant for other servers.
		if _, err = l.call("AUTH", dialer.Password); err != nil && strings.Contains(err.Error(), "without any password configured") {
			err = nil
		}
	}
	if err == nil {
		_, err = l.call("REPLCONF", "capa", "eof", "capa", "psync2")
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Close ends the link.
func (l *Link) Close() {
	l.release()
	_ = l.conn.Close() // nothing that was sent matters any more
}

// impatient fails a read when the master is silent for too long.
type impatient struct{ net.Conn }

func (c impatient) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(silence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (l *Link) write(p []byte) error {
	if err := l.conn.SetWriteDeadline(time.Now().Add(silence)); err != nil {
		return err
	}
	_, err := l.conn.Write(p)
	return err
}

func (l *Link) call(args ...string) (string, error) {
	if err := l.write(resp.AppendCommand(nil, args...)); err != nil {
		return "", err
	}
	return resp.ReadStatus(l.in)
}

// Sync asks for the writes after from, or for everything if from is zero. It
// returns where the stream begins. If full, a Snapshot comes first. A refusal
// is a resp.ErrorReply.
func (l *Link) Sync(from replog.Mark) (begins replog.Mark, full bool, err error) {
	id, next := "?", int64(-1)
	if from.ID != "" {
		id, next = from.ID, from.Offset+1
	}
	line, err := l.call("PSYNC", id, strconv.FormatInt(next, 10))
	if err != nil {
		return replog.Mark{}, false, err
	}
	return replication.ParseSyncAnswer(line, from)
}

// SnapshotOnly asks for a snapshot with no writes after it. See Snapshot.
func (l *Link) SnapshotOnly() (body io.Reader, size int64, err error) {
	if _, err := l.call("REPLCONF", "rdb-only", "1"); err != nil {
		return nil, 0, err
	}
	if _, _, err := l.Sync(replog.Mark{}); err != nil {
		return nil, 0, err
	}
	return l.Snapshot()
}

// Snapshot waits for the RDB file, and returns a reader of exactly its bytes,
// which must be read to its end before Read. size is 0 if the master did not say.
func (l *Link) Snapshot() (body io.Reader, size int64, err error) {
	return replication.OpenSnapshot(l.in)
}

// Command is one command of the stream.
type Command struct {
	// Name is in upper case, and is "" for a blank line.
	Name string
	// Args starts with the name. The caller may keep and change it.
	Args [][]byte
	// Size is how far the command moves the offset.
	Size int
}

// Read waits for a command, and returns it with the others that have arrived.
func (l *Link) Read() ([]Command, error) {
	var commands []Command
	for len(commands) == 0 {
		if len(l.unparsed) > maxCommand {
			return nil, fmt.Errorf("%w: a command is longer than %d MB", ErrStream, maxCommand>>20)
		}
		if len(l.unparsed) == cap(l.unparsed) {
			l.unparsed = slices.Grow(l.unparsed, max(readSize, len(l.unparsed)))
		}
		n, err := l.in.Read(l.unparsed[len(l.unparsed):cap(l.unparsed)])
		if n == 0 && err != nil {
			return nil, err
		}
		l.unparsed = l.unparsed[:len(l.unparsed)+n]
		for len(l.unparsed) > 0 {
			args, size, err := l.parser.Parse(l.unparsed, nil)
			if err != nil {
				return nil, fmt.Errorf("%w: %w", ErrStream, err)
			}
			if size == 0 {
				break
			}
			command := Command{Args: args, Size: size}
			if len(args) > 0 {
				command.Name = strings.ToUpper(string(args[0]))
			}
			commands, l.unparsed = append(commands, command), l.unparsed[size:]
		}
	}
	return commands, nil
}

// Ack tells the master how far the stream has been applied. After a snapshot of
// unknown size, the master sends nothing until it gets one.
func (l *Link) Ack(offset int64) error {
	return l.write(resp.AppendCommand(nil, "REPLCONF", "ACK", strconv.FormatInt(offset, 10)))
}

// KeepAlive tells the master that the snapshot is still being loaded.
func (l *Link) KeepAlive() error { return l.write([]byte("\n")) }
