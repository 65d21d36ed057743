package faults

import (
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestAReplicaInAnEndlessScriptStillVotes(t *testing.T) {
	c := start(t, rig.Options{Masters: 1, Replicas: 2})
	first, heir, stuck := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	first.Must(t, "SET", "foo", "kept")
	conn := stuck.Connect(t)
	_, err := conn.Call("READONLY")
	rig.Check(t, err)
	rig.Check(t, conn.Send("EVAL_RO", "while true do end", "1", "foo"))

	heir.Must(t, "CLUSTER", "FAILOVER")
	rig.Check(t, first.Restart())
	awaitField(t, first, "master_link_status", "up", "INFO", "replication")
	awaitField(t, stuck, "role", "slave", "INFO", "replication")
	heir.Kill()
	proc.Eventually(t, "a survivor serves the key", func() (err error) {
		for _, n := range []*rig.Node{first, stuck} {
			if _, err = n.Call("APPEND", "foo", ""); err == nil {
				if got := n.Must(t, "GET", "foo").Text; got != "kept" {
					t.Fatalf("%s has %q", n, got)
				}
				break
			}
		}
		return err
	})
}
