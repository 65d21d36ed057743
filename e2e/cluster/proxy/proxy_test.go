// Package proxy_test runs shoal proxy in front of real clusters.
package proxy_test

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// startProxy has one loop unless args say otherwise, so that a test's clients share their links.
func startProxy(t *testing.T, c *rig.Cluster, args ...string) *proc.Server {
	t.Helper()
	return proc.Run(t, proc.Options{Seeds: c.Addrs(), Args: append([]string{"--io-threads", "1"}, args...)})
}

// session is a connection that is driven by lines of text.
type session struct {
	*wire.Conn
	t *testing.T
}

func connect(t *testing.T, server *proc.Server) session { return session{server.Connect(t), t} }

func (s session) send(line string) {
	s.t.Helper()
	args, err := wire.Split(line)
	rig.Check(s.t, err)
	rig.Check(s.t, s.Send(args...))
}

func (s session) next() wire.Reply {
	s.t.Helper()
	reply, err := s.Receive()
	rig.Check(s.t, err)
	return reply
}

func (s session) do(line string) wire.Reply {
	s.t.Helper()
	s.send(line)
	return s.next()
}

// hear checks the next reply. A wanted text that ends in "..." is a prefix.
func (s session) hear(want string) {
	s.t.Helper()
	got := s.next().String()
	if prefix, loose := strings.CutSuffix(want, "..."); got != want && (!loose || !strings.HasPrefix(got, prefix)) {
		s.t.Fatalf("got %.300s, want %s", got, want)
	}
}

// hearClose checks that the connection ends with no further reply.
func (s session) hearClose() {
	s.t.Helper()
	if reply, err := s.Receive(); !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		s.t.Fatalf("got %.300s and %v, want the connection closed", reply, err)
	}
}

// pipe sends commands in one write.
func (s session) pipe(lines ...string) {
	s.t.Helper()
	rig.Check(s.t, s.SendRaw([]byte(strings.Join(lines, "\r\n")+"\r\n")))
}

// expect takes commands, each followed by the reply that it must get.
func (s session) expect(pairs ...string) {
	s.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		s.send(pairs[i])
		s.hear(pairs[i+1])
	}
}

// eventually repeats a command until it gets a reply.
func (s session) eventually(line, want string) {
	s.t.Helper()
	proc.Eventually(s.t, line, func() error {
		if got := s.do(line).String(); got != want {
			return fmt.Errorf("got %s, want %s", got, want)
		}
		return nil
	})
}

func info(t *testing.T, server *proc.Server, field string) int {
	t.Helper()
	n, err := strconv.Atoi(server.Must(t, "INFO").Info()[field])
	rig.Check(t, err)
	return n
}

// awaitInfo waits until a field of INFO is at least that much.
func awaitInfo(t *testing.T, server *proc.Server, field string, least int) {
	t.Helper()
	proc.Eventually(t, field, func() error {
		if n := info(t, server, field); n < least {
			return fmt.Errorf("it is %d, want %d", n, least)
		}
		return nil
	})
}

// fill sets key:0 and so on, each to its number.
func fill(t *testing.T, server *proc.Server, count int) {
	t.Helper()
	args := []string{"MSET"}
	for i := range count {
		args = append(args, "key:"+strconv.Itoa(i), strconv.Itoa(i))
	}
	server.Must(t, args...)
}
