package feed

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/wire/feedwire"
	"shoal/internal/wire/psync"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/resp"
)

const (
	// keepAlivePeriod is how often a node hears that its reader is there, and how often a
	// silent link is asked whether it is still wanted.
	keepAlivePeriod = 500 * time.Millisecond
	// maxSilence ends a link to a node that is still called master.
	maxSilence = 30 * time.Second
	// answerSize holds a first line that names every other slot.
	answerSize = 512 << 10
)

var errDeposed = errors.New("it is silent, and no longer the shard's master")

// connection is a link that FEED has taken over.
type connection struct {
	psync.Client
	conn net.Conn
	// wanted is asked while the node is silent.
	wanted func() bool
	// close may be called from any goroutine, and more than once.
	close func()
}

// dial logs in, sends a request and reads the first line of its answer. The link breaks when ctx ends.
func dial[Answer feedwire.Start | feedwire.Cut, Request feedwire.Follow | feedwire.Copy](
	ctx context.Context, dialer *remote.Dialer, address, verb string, request Request, wanted func() bool,
) (_ *connection, answer Answer, err error) {
	conn, err := dialer.Conn(ctx, address)
	if err != nil {
		return nil, answer, remote.Explain(address, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	var beating sync.WaitGroup
	c := &connection{conn: conn, wanted: wanted, close: func() { cancel(); beating.Wait() }}
	c.Client = psync.Client{In: bufio.NewReaderSize(c, answerSize), Out: conn}
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	text, _ := json.Marshal(request) // Its fields cannot fail.
	var line string
	if err = c.logIn(dialer); err == nil {
		err = c.Send("FEED", verb, string(text))
	}
	if err == nil {
		beating.Go(func() {
			for pulse.Sleep(ctx, keepAlivePeriod) == nil {
				_, _ = conn.Write([]byte("\n")) // Whoever reads finds a broken link.
			}
		})
		line, err = resp.ReadStatus(c.In)
	}
	if err == nil && json.Unmarshal([]byte(line), &answer) != nil {
		err = fmt.Errorf("the answer %.60q: %w", line, ErrMalformed)
	}
	if err != nil {
		c.close()
		return nil, answer, explain(address, err)
	}
	return c, answer, nil
}

func (c *connection) logIn(dialer *remote.Dialer) error {
	if dialer.User == "" && dialer.Password == "" {
		return nil
	}
	return c.Greet([][]string{psync.Auth(dialer.User, dialer.Password)}, func(_ string, refusal resp.ErrorReply) error {
		if psync.NeedsNoPassword(refusal) {
			return nil
		}
		return refusal
	})
}

// Read counts only the time for which it waits, so a caller may pause for as long as it likes.
func (c *connection) Read(p []byte) (int, error) {
	for began := time.Now(); ; {
		if err := c.conn.SetReadDeadline(time.Now().Add(keepAlivePeriod)); err != nil {
			return 0, err
		}
		switch n, err := c.conn.Read(p); {
		case n > 0:
			return n, nil
		case !errors.Is(err, os.ErrDeadlineExceeded), time.Since(began) > maxSilence:
			return 0, err
		case !c.wanted():
			return 0, errDeposed
		}
	}
}

// explain makes a refusal that will last an ErrRefused.
func explain(address string, err error) error {
	code, rest, _ := strings.Cut(err.Error(), " ")
	switch {
	case strings.HasPrefix(rest, "unknown command"):
		return fmt.Errorf("%w: %s is not a node of Shoal 0.2 or later", ErrRefused, address)
	case code == "NOPERM":
		return fmt.Errorf("%w: the user needs +feed on %s (%w)", ErrRefused, address, err)
	case slices.Contains([]string{"NOAUTH", "WRONGPASS"}, code):
		return fmt.Errorf("%w: %s refused the login (%w): check --user and SHOALCLI_AUTH", ErrRefused, address, err)
	case code == feedwire.Unsupported:
		return fmt.Errorf("%w: %s", ErrRefused, rest)
	case code == "TRYAGAIN":
		return fmt.Errorf("%s: %s", address, rest)
	}
	if _, answered := errors.AsType[resp.ErrorReply](err); answered || isFinal(err) || errors.Is(err, errDeposed) {
		return fmt.Errorf("%s: %w", address, err)
	}
	return remote.Explain(address, err)
}

func isFinal(err error) bool { return errors.Is(err, ErrRefused) || errors.Is(err, ErrMalformed) }
