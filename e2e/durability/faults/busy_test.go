package faults

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

var debuggable = []string{"--enable-debug-command", "yes"}

// occupy starts a command on a replica, and returns once the replica has a write
// to the key foo in its log that the command keeps it from applying.
func occupy(t *testing.T, master, replica *rig.Node, command ...string) *wire.Conn {
	t.Helper()
	conn := replica.Connect(t)
	_, err := conn.Call("READONLY")
	rig.Check(t, err)
	rig.Check(t, conn.Send(command...))
	proc.Eventually(t, "a write waits on the replica", func() error {
		replies, err := master.Connect(t).Pipeline([][]string{{"SET", "foo", "queued"}, {"WAIT", "2", "100"}})
		if err != nil {
			return err
		}
		if info := replica.Must(t, "INFO", "replication").Info(); info["slave_repl_offset"] == info["slave_read_repl_offset"] {
			return fmt.Errorf("it has applied everything; the master said %v", replies)
		}
		return nil
	})
	return conn
}

func mustHaveStayedInSync(t *testing.T, master *rig.Node, logBefore string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimPrefix(master.Log(), logBefore)) {
		if strings.Contains(line, "left the in-sync set") || strings.Contains(line, "full sync") {
			t.Errorf("the master logged %s", line)
		}
	}
}

func TestABusyReplicaStaysInTheSetAndIsPromotedWithEveryWrite(t *testing.T) {
	for name, command := range map[string][]string{
		"DEBUG SLEEP": {"DEBUG", "SLEEP", "600"}, "an endless script": {"EVAL_RO", "while true do end", "1", "foo"},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, rig.Options{Replicas: 1, Args: debuggable})
			master, replica := c.MustShard(t, "foo")
			log := master.Log()
			reader := occupy(t, master, replica, command...)
			writer := master.Connect(t)
			for range 100 {
				_, err := writer.Call("INCR", "{foo}count")
				rig.Check(t, err)
			}
			if reply, err := writer.Call("WAIT", "1", "1"); err != nil || reply.String() != ":0" {
				t.Errorf("WAIT gave %v, %v for a write that is not applied", reply, err)
			}
			mustHaveStayedInSync(t, master, log)

			master.Kill()
			proc.Eventually(t, "the replica serves", func() error { _, err := replica.Call("SET", "{foo}new", "1"); return err })
			if got := replica.Must(t, "GET", "{foo}count").Text; got != "100" {
				t.Errorf("the count is %q", got)
			}
			if reply, err := reader.Receive(); err != nil || !strings.Contains(reply.Text, "TRYAGAIN") {
				t.Errorf("the reader got %v, %v", reply, err)
			}
		})
	}
}

func TestAReplicaWithAnEndlessScriptFollowsEachNewMasterAndTakesOver(t *testing.T) {
	c := start(t, rig.Options{Masters: 1, Replicas: 2})
	first, replicas, err := c.Shard("foo")
	rig.Check(t, err)
	stuck, second := replicas[0], replicas[1]
	occupy(t, first, stuck, "EVAL_RO", "while true do end", "1", "foo")
	rig.Check(t, c.Promote(second))
	awaitField(t, stuck, "master_port", strconv.Itoa(second.Port), "INFO", "replication")
	rig.Check(t, stuck.Expect("role", "slave", "INFO", "replication"))
	first.Kill()
	rig.Check(t, first.Restart())
	c.MustSettle(t)
	second.Must(t, "SET", "foo", "last")
	second.Kill()
	proc.Eventually(t, "a new master serves the last write", func() error {
		for _, n := range []*rig.Node{first, stuck} {
			if reply, err := n.Call("GET", "foo"); err == nil && reply.Text == "last" {
				return nil
			}
		}
		return fmt.Errorf("neither %s nor %s does", first, stuck)
	})
}

func TestAValueLargerThanTheReplicasBufferCausesNoFullSync(t *testing.T) {
	c := start(t, rig.Options{Replicas: 1, Args: []string{"--repl-backlog-size", "1mb", "--client-output-buffer-limit", "replica 8mb 4mb 10"}})
	master, replica := c.MustShard(t, "foo")
	log := master.Log()
	const size = 48 << 20
	replies, err := master.Connect(t).Pipeline([][]string{{"SET", "foo", strings.Repeat("x", size)}, {"WAIT", "1", "0"}})
	if err != nil || replies[1].String() != ":1" {
		t.Fatal(replies, err)
	}
	mustHaveStayedInSync(t, master, log)
	replies, err = replica.Connect(t).Pipeline([][]string{{"READONLY"}, {"STRLEN", "foo"}})
	if n, _ := replies[1].Int(); err != nil || n != size {
		t.Error(replies, err)
	}
}
