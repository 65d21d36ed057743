package wire

import (
	"bufio"
	"cmp"
	"fmt"
	"net"
	"strconv"
	"time"
)

// DefaultTimeout is how long a new connection waits for the server at each step.
const DefaultTimeout = 30 * time.Second

// Conn is a connection to one server. It speaks RESP2 until it is sent HELLO 3.
// One goroutine may send while another receives.
type Conn struct {
	// Timeout bounds each write and the wait for each reply.
	Timeout time.Duration

	socket net.Conn
	in     *bufio.Reader
}

// Dial connects to a TCP address.
func Dial(addr string) (*Conn, error) { return DialWithin(addr, DefaultTimeout) }

// NewConn takes over an open connection.
func NewConn(socket net.Conn) *Conn {
	return &Conn{Timeout: DefaultTimeout, socket: socket, in: bufio.NewReaderSize(socket, 64<<10)}
}

// Close closes the connection.
func (c *Conn) Close() error { return c.socket.Close() }

// Do sends a command and returns the next reply. An error reply is a Reply; the
// error is for a broken connection.
func (c *Conn) Do(args ...string) (Reply, error) {
	if err := c.Send(args...); err != nil {
		return Reply{}, err
	}
	return c.Receive()
}

// Call is Do for a command that must succeed: an error reply is returned as an
// error that wraps a ServerError.
func (c *Conn) Call(args ...string) (Reply, error) {
	reply, err := c.Do(args...)
	if err == nil {
		err = reply.Err()
	}
	if err != nil {
		return reply, fmt.Errorf("%.200s: %w", Format(args), err)
	}
	return reply, nil
}

// Send sends a command and does not wait for its reply.
func (c *Conn) Send(args ...string) error { return c.SendRaw(AppendCommand(nil, args...)) }

// SendRaw sends bytes as they are.
func (c *Conn) SendRaw(data []byte) error {
	if err := c.socket.SetWriteDeadline(time.Now().Add(c.Timeout)); err != nil {
		return err
	}
	_, err := c.socket.Write(data)
	return err
}

// Receive returns the next reply or push message.
func (c *Conn) Receive() (Reply, error) {
	if err := c.socket.SetReadDeadline(time.Now().Add(c.Timeout)); err != nil {
		return Reply{}, err
	}
	return ReadReply(c.in)
}

// Pipeline sends all the commands at once and returns one reply for each. If the
// connection breaks, it closes it and returns the replies that came before.
func (c *Conn) Pipeline(commands [][]string) ([]Reply, error) {
	var request []byte
	for _, args := range commands {
		request = AppendCommand(request, args...)
	}
	sent := make(chan error, 1)
	go func() { sent <- c.SendRaw(request) }()
	replies := make([]Reply, 0, len(commands))
	for range commands {
		reply, err := c.Receive()
		if err != nil {
			_ = c.Close() // stops the sender
			return replies, cmp.Or(err, <-sent)
		}
		replies = append(replies, reply)
	}
	return replies, <-sent
}

// Scan follows SCAN's cursor to its end. Whatever its COUNT, one call may stop at a busy slot.
func (c *Conn) Scan(options ...string) (keys []string, err error) {
	for cursor := "0"; ; {
		page, err := c.Call(append([]string{"SCAN", cursor}, options...)...)
		if err != nil {
			return nil, err
		}
		if cursor, keys = page.Elems[0].Text, append(keys, page.Elems[1].Strings()...); cursor == "0" {
			return keys, nil
		}
	}
}

// AppendCommand appends a command as a RESP array of bulk strings.
func AppendCommand(out []byte, args ...string) []byte {
	out = appendHeader(out, Array, len(args))
	for _, arg := range args {
		out = appendHeader(out, Bulk, len(arg))
		out = append(append(out, arg...), '\r', '\n')
	}
	return out
}

func appendHeader(out []byte, kind Kind, length int) []byte {
	return append(strconv.AppendInt(append(out, byte(kind)), int64(length), 10), '\r', '\n')
}
