package cluster

import (
	"strings"
	"testing"

	"shoal/e2e/internal/rig"
)

func TestATargetKeepsItsHiddenKeysUntilTheMoveEnds(t *testing.T) {
	c := rig.Run(t, rig.Options{Masters: 2})
	target, source := c.Nodes[0], c.Nodes[1]
	source.Must(t, "SET", "foo", "v")                      // slot 12182
	source.Must(t, "SET", "y", strings.Repeat("v", 1<<20)) // slot 12222, which keeps the job open
	source.Must(t, "CONFIG", "SET", "cluster-migration-rate-limit", "10000")
	source.Must(t, "CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", "12182", "12222", "NODE", target.ID)
	awaitReply(t, target, "1", "CLUSTER", "COUNTKEYSINSLOT", "12182")
	if job := source.Must(t, "CLUSTER", "GETSLOTMIGRATIONS").Elems[0]; job.Field("state").Text != "snapshotting" {
		t.Errorf("the source shows %v", job)
	}
	if size := target.Must(t, "DBSIZE").Text; size != "0" {
		t.Errorf("DBSIZE counts %s hidden keys", size)
	}
	// The source may commit on the strength of a copy that has been confirmed.
	if reply, _ := target.Do("CLUSTER", "RESET"); !strings.Contains(reply.Text, "containing keys") {
		t.Fatalf("CLUSTER RESET on the target gave %v", reply)
	}
	if reply, _ := target.Do("CLUSTER", "FLUSHSLOTS"); !strings.Contains(reply.Text, "must be empty") {
		t.Fatalf("CLUSTER FLUSHSLOTS on the target gave %v", reply)
	}
	source.Must(t, "CLUSTER", "CANCELSLOTMIGRATIONS")
	awaitReply(t, target, "0", "CLUSTER", "COUNTKEYSINSLOT", "12182")
	target.Insist(t, "CLUSTER", "FLUSHSLOTS") // once the other slot's copy has gone too
	target.Must(t, "CLUSTER", "RESET")
	if got := source.Must(t, "GET", "foo").Text; got != "v" {
		t.Errorf("the source has %q", got)
	}
}

func TestATransactionQueuedBeforeAMoveIsRedirectedAfterIt(t *testing.T) {
	c := rig.Run(t, rig.Options{Masters: 2})
	target, source := c.Nodes[0], c.Nodes[1]
	conn, err := source.Dial()
	rig.Check(t, err)
	defer conn.Close()
	_, err = conn.Pipeline([][]string{{"SET", "foo", "v"}, {"MULTI"}, {"SET", "foo", "late"}})
	rig.Check(t, err)
	target.Must(t, "CLUSTER", "MIGRATION", "IMPORT", "12182", "12182")
	awaitReply(t, target, "v", "GET", "foo")
	if reply, err := conn.Do("EXEC"); err != nil || !strings.HasPrefix(reply.Text, "MOVED 12182") {
		t.Errorf("EXEC got %v, %v", reply, err)
	}
	awaitReply(t, source, "0", "CLUSTER", "COUNTKEYSINSLOT", "12182")
}
