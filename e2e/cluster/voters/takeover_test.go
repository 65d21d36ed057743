package voters

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func takeoverAt(n *rig.Node) string {
	return fmt.Sprintf("-h %s -p %d CLUSTER FAILOVER TAKEOVER", n.Host, n.Port)
}

func TestTheLastOfThreeMastersTakesOver(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		t.Run(fmt.Sprint("restarts=", restarts), func(t *testing.T) {
			c := start(t, 3, 0)
			n, dead := c.Nodes[0], c.Nodes[1:]
			write(t, n, "b")
			if _, err := n.Call("CLUSTER", "FAILOVER", "TAKEOVER"); err == nil || !strings.Contains(err.Error(), "to a replica") {
				t.Errorf("with a majority, it answers %v", err)
			}
			for _, d := range dead {
				d.Kill()
			}
			if restarts {
				rig.Check(t, n.Restart())
			}
			awaitStatus(t, n, takeoverAt(n))
			proc.Eventually(t, "the tool says so too", func() error {
				out, _ := proc.Operator(t, "remove-node", dead[0].ID, "--via", n.Addr(), "--force").CombinedOutput()
				if !strings.Contains(string(out), takeoverAt(n)) {
					return fmt.Errorf("it says %s", out)
				}
				return nil
			})

			n.Must(t, "CLUSTER", "FAILOVER", "TAKEOVER")
			awaitStatus(t, n, "shoal cluster remove-node "+dead[0].ID+" --force --via "+n.Addr())
			for _, d := range c.Without(n) {
				proc.Operate(t, true, "", "remove-node", d.ID, "--force", "--via", n.Addr())
				c.Remove(d)
			}
			c.MustSettle(t)
			wantKeys(t, n, "b")
			write(t, n, "a")
		})
	}
}

func TestAMasterTakesOverFromAReplicaThatHadTheVote(t *testing.T) {
	c := start(t, 1, 1)
	voter, err := c.Leader()
	rig.Check(t, err)
	master := c.Without(voter)[0]
	rig.Check(t, c.Promote(master))
	write(t, master, "a")
	voter.Kill()
	awaitStatus(t, master, takeoverAt(master))
	master.Must(t, "CLUSTER", "FAILOVER", "TAKEOVER")
	wantKeys(t, master, "a")
	write(t, master, "b")

	rig.Check(t, voter.Restart())
	c.MustSettle(t)
}

func TestATargetThatMissedTheCommitSetsTheKeysAside(t *testing.T) {
	c := start(t, 3, 0)
	source, target, slot := c.Nodes[0], c.Nodes[1], rig.Slot("b")
	write(t, source, "b")
	source.Must(t, "SET", "{b}ballast", strings.Repeat("x", 1<<20))
	source.Must(t, "CONFIG", "SET", "cluster-migration-rate-limit", "10000")
	job := move.Move{Spelling: move.Redis, Source: source, Target: target, First: slot, Last: slot}
	_, err := job.Start()
	rig.Check(t, err)
	rig.Check(t, target.Freeze())
	before, err := os.ReadFile(configFile(target))
	rig.Check(t, err)
	rig.Check(t, target.Thaw())
	source.Must(t, "CONFIG", "SET", "cluster-migration-rate-limit", "0")
	proc.Eventually(t, "the slot has moved", job.Done)
	await(t, source, "0", "CLUSTER", "COUNTKEYSINSLOT", strconv.Itoa(slot))

	// The target has every key, and is left as if it had died just before the commit.
	for _, n := range c.Nodes {
		n.Kill()
	}
	rig.Check(t, os.WriteFile(configFile(target), before, 0o600))
	rig.Check(t, target.Restart())
	target.Must(t, "CLUSTER", "FAILOVER", "TAKEOVER")
	await(t, target, "0", "CLUSTER", "COUNTKEYSINSLOT", strconv.Itoa(slot))

	files, err := filepath.Glob(filepath.Join(target.Dir, "set-aside", "*.rdb"))
	if rig.Check(t, err); len(files) != 1 {
		t.Fatalf("it has set aside %v", files)
	}
	awaitStatus(t, target, filepath.Base(files[0]))
	for _, dead := range c.Without(target) {
		proc.Operate(t, true, "", "remove-node", dead.ID, "--force", "--via", target.Addr())
	}
	proc.Operate(t, true, "", "restore", "--merge", files[0], target.Addr())
	wantKeys(t, target, "b")
}
