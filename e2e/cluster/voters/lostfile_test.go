package voters

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

var advisedCopy = regexp.MustCompile("run `cp (\\S+) (\\S+)`")

func TestALostFileIsRefusedAndTheAdviceBringsTheNodeBack(t *testing.T) {
	for name, test := range map[string]struct {
		masters, replicas int
		lose              func(path string) error
	}{
		"deleted, with the only copy": {3, 0, os.Remove},
		"emptied, with replicas":      {1, 2, func(path string) error { return os.Truncate(path, 0) }},
		"damaged, alone":              {1, 0, func(path string) error { return os.WriteFile(path, []byte("junk"), 0o600) }},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, test.masters, test.replicas)
			n, _ := c.MustShard(t, "a")
			write(t, n, "a")
			rig.Check(t, n.Terminate())
			rig.Check(t, test.lose(configFile(n)))
			for range 2 {
				if n.Restart() == nil {
					t.Fatal("the node started")
				}
			}
			advice := advisedCopy.FindStringSubmatch(n.LatestLog())
			if advice == nil {
				t.Fatalf("it said only:\n%s", n.LatestLog())
			}
			copying := exec.CommandContext(t.Context(), "cp", advice[1:]...)
			copying.Dir = n.Dir
			rig.Check(t, copying.Run())
			rig.Check(t, n.Restart())
			await(t, n, n.ID, "CLUSTER", "MYID")
			c.MustSettle(t)
			master, _ := c.MustShard(t, "a")
			wantKeys(t, master, "a")
		})
	}
}

// This is also the case of a directory that 0.1.0 left, which has no spare.
func TestANodeWithoutFileOrSpareBringsItsKeysBackAsANewNode(t *testing.T) {
	c := start(t, 3, 0)
	n, other := c.Nodes[0], c.Nodes[1]
	write(t, n, "b")
	rig.Check(t, n.Terminate())
	rig.Check(t, os.Remove(configFile(n)))
	rig.Check(t, os.Remove(configFile(n)+".spare"))
	rig.Check(t, n.Restart())
	if !strings.Contains(n.LatestLog(), "its keys may be the only copy") {
		t.Errorf("it said only:\n%s", n.LatestLog())
	}
	proc.Operate(t, false, "may be the only copy", "add-node", n.Addr(), other.Addr())

	await(t, other, "OK", "CLUSTER", "FORGET", n.ID)
	n.ID = n.Must(t, "CLUSTER", "MYID").Text
	n.Must(t, "CLUSTER", "ADDSLOTSRANGE", "0", "5460")
	rig.Check(t, n.Meet(other))
	c.MustSettle(t)
	wantKeys(t, n, "b")
}

func TestAClusterNodeStartsOnAStandalonesData(t *testing.T) {
	t.Parallel()
	n := &rig.Node{Server: proc.Run(t, proc.Options{})}
	write(t, n, "a")
	rig.Check(t, n.Terminate())
	n.Args = append(n.Args, "--cluster-enabled", "yes")
	rig.Check(t, n.Restart())
	n.Must(t, "CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	wantKeys(t, n, "a")
}
