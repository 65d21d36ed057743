package psync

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

// Link is the connection of a tool that plays a replica. Ack, KeepAlive and Close
// may be called while another goroutine reads.
type Link struct {
	Client
	conn    net.Conn
	release func() bool
	parser  resp.Parser
	// unparsed is the start of a command that is not whole yet.
	unparsed []byte
}

// Dial connects, logs in, and sends options, which are REPLCONF commands. The link
// breaks when ctx ends. The caller closes it.
func Dial(ctx context.Context, dialer *remote.Dialer, address string, options ...[]string) (*Link, error) {
	conn, err := dialer.Conn(ctx, address)
	if err != nil {
		return nil, err
	}
	l := &Link{
		Client: Client{In: bufio.NewReaderSize(impatient{conn}, readSize), Out: impatient{conn}},
		conn:   conn, parser: resp.Parser{MaxBulk: maxCommand},
		release: context.AfterFunc(ctx, func() { _ = conn.Close() }),
	}
	var commands [][]string
	if dialer.User != "" || dialer.Password != "" {
		commands = append(commands, Auth(dialer.User, dialer.Password))
	}
	err = l.Greet(append(append(commands, Capabilities(), Version()), options...), func(_ string, refusal resp.ErrorReply) error {
		if NeedsNoPassword(refusal) || strings.HasSuffix(string(refusal), "option: version") { // Version is for Valkey.
			return nil
		}
		return refusal
	})
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// NeedsNoPassword reports whether AUTH was refused for that. A password from the environment may be meant for other servers.
func NeedsNoPassword(refusal resp.ErrorReply) bool {
	return strings.Contains(string(refusal), "without any password configured")
}

// Close ends the link.
func (l *Link) Close() {
	l.release()
	_ = l.conn.Close() // nothing that was sent matters any more
}

// impatient fails a read or a write when the master is silent for too long.
type impatient struct{ net.Conn }

func (c impatient) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(silence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c impatient) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(silence)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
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
		n, err := l.In.Read(l.unparsed[len(l.unparsed):cap(l.unparsed)])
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
	return l.Send("REPLCONF", "ACK", strconv.FormatInt(offset, 10))
}

// KeepAlive tells the master that the snapshot is still being loaded.
func (l *Link) KeepAlive() error {
	_, err := io.WriteString(l.Out, "\n")
	return err
}
