package dumpcmd

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"shoal/internal/base/secret"
	"shoal/internal/engine"
	"shoal/internal/wire/certs"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

const (
	maxIdleLinks = 64
	maxIdleTime  = 10 * time.Second
	// writeStep is how much must get through within each timeout.
	writeStep = 64 << 10
)

const (
	errWrite engine.Error = "IOERR error or timeout writing to target instance"
	errRead  engine.Error = "IOERR error or timeout reading to target instance"
)

// target is all that a link has been set up for.
type target struct {
	address  string
	database int64
	// login is an encoded AUTH, or empty.
	login string
}

// link is a connection to a target, used by one MIGRATE at a time.
type link struct {
	target  target
	conn    net.Conn
	replies *bufio.Reader
	timeout time.Duration
	expiry  *time.Timer
}

// dial waits for the target to accept the login and the database, so that no
// key can land in the wrong one.
func dial(ctx context.Context, to target, timeout time.Duration, encrypted *tls.Config) (*link, error) {
	conn, err := certs.Dial(ctx, &net.Dialer{Timeout: timeout}, to.address, encrypted)
	if timedOut, ok := errors.AsType[net.Error](err); ok && timedOut.Timeout() {
		return nil, engine.Error("IOERR error or timeout connecting to the client")
	} else if err != nil {
		return nil, errWrite
	}
	l := &link{target: to, conn: conn, replies: bufio.NewReader(conn)}
	if err := l.greet(ctx, timeout, to.login); err != nil {
		return nil, err
	}
	return l, nil
}

// greet closes the link unless the target accepts the login, if any, and the database.
func (l *link) greet(ctx context.Context, timeout time.Duration, login string) error {
	defer l.use(ctx, timeout)()
	err := l.write(resp.AppendCommand([]byte(login), "SELECT", strconv.FormatInt(l.target.database, 10)))
	if err == nil && login != "" {
		err = l.read()
	}
	if err == nil {
		err = l.read()
	}
	if err != nil {
		l.close()
	}
	return err
}

// use sets how long the target may be silent, and has ctx break the link, until
// done is called.
func (l *link) use(ctx context.Context, timeout time.Duration) (done func() bool) {
	l.timeout = timeout
	return context.AfterFunc(ctx, l.close)
}

func (l *link) close() { _ = l.conn.Close() }

func (l *link) write(p []byte) error {
	for step := range slices.Chunk(p, writeStep) {
		_ = l.conn.SetWriteDeadline(time.Now().Add(l.timeout)) // Write reports a closed link.
		if _, err := l.conn.Write(step); err != nil {
			return errors.Join(errWrite, err)
		}
	}
	return nil
}

// read returns nil for a reply that is not an error.
func (l *link) read() error {
	_ = l.conn.SetReadDeadline(time.Now().Add(l.timeout)) // The read reports a closed link.
	_, err := resp.ReadStatus(l.replies)
	if refusal, ok := errors.AsType[resp.ErrorReply](err); ok {
		return engine.Error("ERR Target instance replied with error: " + secret.CutEcho(string(refusal)))
	} else if err != nil {
		return errors.Join(errRead, err)
	}
	return nil
}

// Links keeps MIGRATE's connections for a while, since moving a slot takes many
// calls. The zero value is ready to use.
type Links struct {
	// Ahead, if set, sends what must reach a slot's next owner before its keys do. It
	// reports whether the slot is moving within the cluster.
	Ahead func(context.Context, slots.Slot) (moving bool, _ error)

	// IsMember is set with Ahead. It reports whether the cluster has a node with an address or id.
	IsMember func(name string) bool

	// TLS, if set, gives the configuration for a new link, or nil for a plain one.
	TLS func() *tls.Config

	// Stopping, if set, ends when the node begins to stop.
	Stopping context.Context //nolint:containedctx // it lasts as long as the links

	mu   sync.Mutex
	idle []*link
}

// open returns a link on which the target has just answered. It may have closed
// an idle one, or hung, since that was used.
func (l *Links) open(ctx context.Context, to target, timeout time.Duration) (*link, error) {
	if idle := l.remove(func(idle *link) bool { return idle.target == to }); idle != nil {
		switch err := idle.greet(ctx, timeout, ""); {
		case err == nil:
			return idle, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, err
		}
	}
	if l.TLS != nil {
		return dial(ctx, to, timeout, l.TLS())
	}
	return dial(ctx, to, timeout, nil)
}

// staysInside reports whether a link may lead to a node of the cluster. One that does not
// tell is taken for such, since otherwise the change feed would delete keys that have only moved.
func (l *Links) staysInside(to *link) (bool, error) {
	if l.IsMember(to.target.address) {
		return true, nil
	}
	if err := to.write(resp.AppendCommand(nil, "CLUSTER", "MYID")); err != nil {
		return false, err
	}
	_ = to.conn.SetReadDeadline(time.Now().Add(to.timeout)) // The read reports a closed link.
	line, err := resp.ReadLine(to.replies)
	if err == nil && line[0] != '$' {
		return !bytes.Contains(line, []byte("cluster support disabled")), nil
	} else if err == nil {
		line, err = resp.ReadLine(to.replies)
	}
	if err != nil {
		return false, errors.Join(errRead, err)
	}
	return l.IsMember(string(line)), nil
}

func (l *Links) remove(match func(*link) bool) *link {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.idle, match)
	if i < 0 {
		return nil
	}
	found := l.idle[i]
	found.expiry.Stop()
	l.idle = slices.Delete(l.idle, i, i+1)
	return found
}

func (l *Links) keep(used *link) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.idle) == maxIdleLinks {
		used.close()
		return
	}
	l.idle = append(l.idle, used)
	used.expiry = time.AfterFunc(maxIdleTime, func() {
		if l.remove(func(idle *link) bool { return idle == used }) != nil {
			used.close()
		}
	})
}

// Close closes the connections. No MIGRATE may be running.
func (l *Links) Close() (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, idle := range l.idle {
		idle.expiry.Stop()
		err = errors.Join(err, idle.conn.Close())
	}
	l.idle = nil
	return err
}
