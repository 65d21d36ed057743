package faults

import (
	"testing"
	"time"

	"shoal/e2e/internal/rig"
)

// Without a backlog or an append-only file nothing is logged, so the gate would
// have nothing to hold.
func TestAwaitedReplicaOutlastsTheBacklogTTL(t *testing.T) {
	c := start(t, rig.Options{Replicas: 1, Brisk: true, Args: []string{"--appendonly", "no", "--repl-backlog-ttl", "1"}})
	master, replica := c.MustShard(t, "foo")
	for _, n := range c.Without(master, replica) {
		rig.Check(t, n.Freeze())
	}
	replica.Must(t, "CONFIG", "SET", "replica-announce-ip", "a name that its master refuses")
	master.Must(t, "CLIENT", "KILL", "TYPE", "replica")
	awaitField(t, master, "connected_slaves", "0", "INFO", "replication")
	time.Sleep(1500 * time.Millisecond) // the TTL itself

	reply, err := master.Call("SET", "foo", "1")
	if err == nil {
		t.Fatalf("a write that a member lacks got %s", reply)
	}
}
