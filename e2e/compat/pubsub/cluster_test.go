package pubsub

import (
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

func expectError(t *testing.T, n *rig.Node, prefix string, args ...string) {
	t.Helper()
	if _, err := n.Call(args...); err == nil || !strings.Contains(err.Error(), prefix) {
		t.Fatalf("%s: %v, want %s", args[0], err, prefix)
	}
}

func TestCluster(t *testing.T) {
	c := rig.Run(t, rig.Options{Replicas: 1, Args: []string{"--notify-keyspace-events", "K$"}})
	master, replica := c.MustShard(t, "foo")
	other, _ := c.MustShard(t, "bar")

	t.Run("every node hears each publisher in order", func(t *testing.T) {
		var listeners []*wire.Conn
		for _, n := range c.Nodes {
			listeners = append(listeners, subscribed(t, n.Server, "PSUBSCRIBE", "n*"))
		}
		var commands [][]string
		var pushes []string
		for i := range 1000 {
			publish := []string{"PUBLISH", "news", strconv.Itoa(i)}
			if pushes = append(pushes, "pmessage n* news "+publish[2]); i%10 == 0 {
				commands = append(commands, []string{"MULTI"}, []string{"INCR", "{foo}n"}, publish, []string{"EXEC"})
			} else {
				commands = append(commands, publish)
			}
		}
		_, err := master.Connect(t).Pipeline(commands)
		rig.Check(t, err)
		for _, listener := range listeners {
			expect(t, listener, pushes...)
		}
		expectError(t, master, "a cluster carries at most", "PUBLISH", "news", strings.Repeat("x", 16<<20))
	})

	t.Run("nobody hears of a write that a replica lacks", func(t *testing.T) {
		listener, writer := subscribed(t, master.Server, "PSUBSCRIBE", "*"), master.Connect(t)
		offset := master.Must(t, "INFO").Info()["master_repl_offset"]
		rig.Check(t, replica.Freeze())
		for _, command := range []string{"MULTI", "SET foo 1", "PUBLISH news 1", "EXEC", "PUBLISH news 2"} {
			rig.Check(t, writer.Send(strings.Fields(command)...))
		}
		proc.Eventually(t, "the write", func() error {
			if master.Must(t, "INFO").Info()["master_repl_offset"] == offset {
				return wire.ServerError("it has not run")
			}
			return nil
		})
		master.Must(t, "PUBLISH", "news", "unrelated")
		expect(t, listener, "pmessage * news unrelated")
		rig.Check(t, replica.Thaw())
		expect(t, listener, "pmessage * __keyspace@0__:foo set", "pmessage * news 1", "pmessage * news 2")
	})

	t.Run("shard channels stay in their shard", func(t *testing.T) {
		expectError(t, other, "MOVED", "SSUBSCRIBE", "foo")
		expectError(t, other, "MOVED", "SPUBLISH", "foo", "1")
		expectError(t, master, "CROSSSLOT", "SSUBSCRIBE", "foo", "bar")
		listeners := []*wire.Conn{subscribed(t, master.Server, "SSUBSCRIBE", "foo"), subscribed(t, replica.Server, "SSUBSCRIBE", "foo")}
		for _, from := range []*rig.Node{master, replica} {
			from.Must(t, "SPUBLISH", "foo", from.ID)
			for _, listener := range listeners {
				expect(t, listener, "smessage foo "+from.ID)
			}
		}
	})

	t.Run("a master that steps down dismisses its subscribers", func(t *testing.T) {
		c.MustSettle(t)
		listener := subscribed(t, master.Server, "SSUBSCRIBE", "foo")
		rig.Check(t, c.Promote(replica))
		expect(t, listener, "sunsubscribe foo 0")
		master, replica = replica, master
	})

	t.Run("a slot that leaves dismisses its subscribers", func(t *testing.T) {
		c.MustSettle(t)
		listeners := []*wire.Conn{subscribed(t, master.Server, "SSUBSCRIBE", "foo"), subscribed(t, replica.Server, "SSUBSCRIBE", "foo")}
		staying := subscribed(t, master.Server, "SSUBSCRIBE", "a")
		rig.Check(t, move.Move{Spelling: move.Valkey, Source: master, Target: other, First: rig.Slot("foo"), Last: rig.Slot("foo")}.Run())
		for _, listener := range listeners {
			expect(t, listener, "sunsubscribe foo 0")
			_, err := listener.Call("DBSIZE")
			rig.Check(t, err)
		}
		master.Must(t, "SPUBLISH", "a", "1")
		expect(t, staying, "smessage a 1")
	})
}
