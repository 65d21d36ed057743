package faults

import (
	"strings"
	"testing"

	"shoal/e2e/internal/rig"
)

func TestLoneMasterAcknowledgesNothing(t *testing.T) {
	c := start(t, rig.Options{Replicas: 1, Brisk: true, Args: []string{"--min-replicas-to-write", "1"}})
	master, replica := c.MustShard(t, "foo")
	master.Must(t, "SET", "foo", "both")

	// This write is held at the gate when the replica is dropped, or refused after.
	conn := master.Connect(t)
	rig.Check(t, replica.Freeze())
	if reply, err := conn.Do("SET", "{foo}held", "1"); err == nil && reply.Err() == nil {
		t.Fatalf("a write that the replica lacks got %s", reply)
	}
	replica.Kill()
	awaitFlag(t, master, replica, "fail")
	mustRefuseWrites(t, master)

	master.Kill()
	rig.Check(t, replica.Restart())
	replica.Insist(t, "CLUSTER", "FAILOVER", "FORCE")
	mustRefuseWrites(t, replica)
	if got := replica.Must(t, "GET", "foo").Text; got != "both" {
		t.Errorf("the forced master has %q", got)
	}
	rig.Check(t, master.Restart())
	c.MustSettle(t)
	replica.Insist(t, "SET", "foo", "both again")
}

func mustRefuseWrites(t *testing.T, n *rig.Node) {
	t.Helper()
	if reply, err := n.Call("SET", "foo", "alone"); err == nil || !strings.Contains(err.Error(), "NOREPLICAS") {
		t.Fatalf("a lone master answered %s, %v", reply, err)
	}
}
