package upgrade_test

import (
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/internal/topology"
)

func TestBesideTheLastReleaseOnlyDeadNodesAreRemoved(t *testing.T) {
	t.Parallel()
	last, this := releases(t)
	c := rig.Run(t, rig.Options{Executable: last.path, Replicas: 1, Brisk: true})
	seed, first := c.MustShard(t, "b")
	_, second := c.MustShard(t, "a")
	master, third := c.MustShard(t, "c")
	seed.Must(t, "SET", "b", "kept")
	remove := func(n *rig.Node, flags ...string) {
		t.Helper()
		n.Kill()
		proc.Operate(t, true, "has left", append([]string{"remove-node", n.ID, "--via", seed.Addr()}, flags...)...)
		c.Remove(n)
	}
	remove(first)

	seed.Executable = this.path
	rig.Check(t, seed.Restart())
	c.MustSettle(t)
	proc.Operate(t, false, "runs a release that cannot", "remove-node", second.Addr())
	remove(third)
	// The master with the fewest slots takes the dead one's.
	proc.Operate(t, true, "", "move", seed.Addr(), "--slots", "0-9", "--to", c.Nodes[2].Addr())
	remove(master, "--force")

	c.MustSettle(t)
	awaitLevels(t, seed, last.level, topology.Level(0))
	if got := seed.Must(t, "GET", "b").Text; got != "kept" {
		t.Errorf("GET b = %q", got)
	}
}
