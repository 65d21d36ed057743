package faults

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// snapshotDirectory copies a node's directory at one moment, and returns a function
// that puts the copy back once the node has stopped.
func snapshotDirectory(t *testing.T, n *rig.Node) (restore func()) {
	t.Helper()
	backup := t.TempDir()
	rig.Check(t, n.Freeze())
	rig.Check(t, os.CopyFS(backup, os.DirFS(n.Dir)))
	rig.Check(t, n.Thaw())
	return func() {
		rig.Check(t, os.RemoveAll(n.Dir))
		rig.Check(t, os.CopyFS(n.Dir, os.DirFS(backup)))
	}
}

const lateKeys = 200

func writeLateKeys(t *testing.T, master *rig.Node) {
	t.Helper()
	conn := master.Connect(t)
	for i := range lateKeys {
		_, err := conn.Call("SET", "{foo}"+strconv.Itoa(i), "late")
		rig.Check(t, err)
	}
}

func TestAnOlderCopyOfAMasterWaitsForItsReplica(t *testing.T) {
	c := start(t, rig.Options{Replicas: 1, Brisk: true})
	master, _ := c.MustShard(t, "foo")
	restore := snapshotDirectory(t, master)
	c.MustSettle(t)
	master, replica := c.MustShard(t, "foo")
	writeLateKeys(t, master)
	for _, n := range c.Nodes {
		rig.Check(t, n.Freeze()) // so that none outlives another
	}
	for _, n := range c.Nodes {
		n.Kill()
	}
	restore()
	for _, n := range c.Without(replica) {
		rig.Check(t, n.Restart())
	}

	// Until it has compared, it shows nothing of what it has.
	for _, command := range [][]string{{"GET", "{foo}0"}, {"KEYS", "*"}, {"DBSIZE"}, {"SCAN", "0"}} {
		if reply, err := master.Call(command...); err == nil || !strings.Contains(err.Error(), "CLUSTERDOWN") {
			t.Errorf("%v got %s, %v", command, reply, err)
		}
	}
	rig.Check(t, replica.Restart())
	c.MustSettle(t)
	for _, n := range []*rig.Node{master, replica} {
		if got := n.Must(t, "DBSIZE").Text; got != strconv.Itoa(lateKeys) {
			t.Errorf("%s has %s keys", n, got)
		}
	}
}

func TestWritesThatAForcedPromotionLosesAreSetAside(t *testing.T) {
	c := start(t, rig.Options{Replicas: 1})
	master, replica := c.MustShard(t, "foo")
	replica.Kill()
	writeLateKeys(t, master)
	master.Kill()
	rig.Check(t, replica.Restart())
	replica.Must(t, "CLUSTER", "FAILOVER", "FORCE")
	rig.Check(t, master.Restart())
	c.MustSettle(t)

	files, _ := filepath.Glob(filepath.Join(master.Dir, "set-aside", "*.rdb"))
	if len(files) != 1 {
		t.Fatalf("the old master set aside %v", files)
	}
	proc.Operate(t, false, "set aside", "status", replica.Addr())
	proc.Operate(t, true, "", "restore", "--merge", files[0], replica.Addr())
	if got := replica.Must(t, "DBSIZE").Text; got != strconv.Itoa(lateKeys) {
		t.Errorf("the shard has %s keys after the restore", got)
	}
}
