// Package transactions tests WATCH, client tracking and CLIENT PAUSE where they meet
// replicas, files, failovers and slot moves. What one server shows of them is
// compared with Valkey in e2e/compat/commands.
package transactions

import (
	"strconv"
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

// session is a connection whose failures end the test.
type session struct {
	t *testing.T
	*wire.Conn
}

// open connects and sends some commands, which must succeed.
func open(t *testing.T, s *proc.Server, lines ...string) session {
	t.Helper()
	c := session{t, s.Connect(t)}
	for _, line := range lines {
		rig.Check(t, c.do(line).Err())
	}
	return c
}

func (c session) do(line string) wire.Reply {
	c.t.Helper()
	args, err := wire.Split(line)
	rig.Check(c.t, err)
	reply, err := c.Do(args...)
	rig.Check(c.t, err)
	return reply
}

func (c session) expect(line, want string) {
	c.t.Helper()
	if got := c.do(line).String(); got != want {
		c.t.Fatalf("%s gave %s, want %s", line, got, want)
	}
}

// hear checks the next message.
func (c session) hear(want string) {
	c.t.Helper()
	if got, err := c.Receive(); err != nil || got.String() != want {
		c.t.Fatalf("received %s (%v), want %s", got, err, want)
	}
}

func standalone(t *testing.T, settings ...string) *proc.Server {
	t.Helper()
	return proc.Run(t, proc.Options{Args: append([]string{"--save", ""}, settings...)})
}

func follow(t *testing.T, replica, master *proc.Server) {
	t.Helper()
	replica.Must(t, "REPLICAOF", master.Host, strconv.Itoa(master.Port))
	replica.AwaitInfo(t, "master_link_status", "up")
}

func twoShards(t *testing.T, replicas int) *rig.Cluster {
	t.Helper()
	t.Parallel()
	return rig.Run(t, rig.Options{Masters: 2, Replicas: replicas})
}

// Keys of the first and of the second of two shards.
const (
	first, alsoFirst = "b", "c"
	second           = "a"
)

func moveSlot(t *testing.T, key string, from, to *rig.Node) {
	t.Helper()
	rig.Check(t, move.Move{Spelling: move.Valkey, Source: from, Target: to, First: rig.Slot(key), Last: rig.Slot(key)}.Run())
}
