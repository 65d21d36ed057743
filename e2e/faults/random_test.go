package faults

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

var (
	seed   = flag.Uint64("seed", 1, "chooses the faults of TestRandomFaults")
	rounds = flag.Int("rounds", 12, "the rounds of one to three faults in TestRandomFaults")
	copies = flag.Int("replicas", 1, "the replicas of each master in TestRandomFaults")
)

// longestFault is twice the node timeout, so that some faults cause a failover,
// some do not, and some end in the middle of one.
const longestFault = 2 * time.Second

// mischief is a kind of harm to a node, and how to undo it.
type mischief struct {
	name     string
	do, undo func(c *rig.Cluster, n *rig.Node) error
}

func relaunch(_ *rig.Cluster, n *rig.Node) error { return n.Launch() }
func rejoin(_ *rig.Cluster, n *rig.Node) error   { return n.Net.Isolate() }

var mischiefs = []mischief{
	{"kill", func(_ *rig.Cluster, n *rig.Node) error { n.Kill(); return nil }, relaunch},
	{"stop", func(_ *rig.Cluster, n *rig.Node) error {
		// Until it is ready, a process may not be handling signals yet.
		if err := n.WaitReady(); err != nil {
			return err
		}
		return n.Terminate()
	}, relaunch},
	{
		"freeze",
		func(_ *rig.Cluster, n *rig.Node) error { return n.Freeze() },
		func(_ *rig.Cluster, n *rig.Node) error { return n.Thaw() },
	},
	{"cut off", func(c *rig.Cluster, n *rig.Node) error { return c.Partition(n) }, rejoin},
	{"deafen", func(c *rig.Cluster, n *rig.Node) error { return n.Net.Deafen(rig.HostsOf(c.Without(n))...) }, rejoin},
	{"cut from a node of its shard", func(c *rig.Cluster, n *rig.Node) error {
		// The nodes were dealt to the three shards in turn.
		next := (slices.Index(c.Nodes, n) + 3) % len(c.Nodes)
		return n.Net.Isolate(c.Nodes[next].Net)
	}, rejoin},
	{"ask to take over", func(_ *rig.Cluster, n *rig.Node) error {
		_, _ = n.Do("CLUSTER", "FAILOVER") // It may well be refused.
		return nil
	}, func(*rig.Cluster, *rig.Node) error { return nil }},
}

// For a longer run: go test ./e2e/faults -run Random -seed 2 -rounds 200
func TestRandomFaultsKeepHistoriesLinearizable(t *testing.T) {
	c := start(t, rig.Options{Replicas: *copies, Hosts: true, Args: brisk})
	random := rand.New(rand.NewPCG(*seed, 0))
	writers := traffic.RunWriters(t, c.Addrs(), rig.Tags...)
	history := traffic.StartHistory(c.Addrs(), rig.Tags, traffic.GiveUp, traffic.GiveUp, 2*longestFault, 2*longestFault)
	defer history.Stop()

	for range *rounds {
		var undo []func() error
		for _, i := range random.Perm(len(c.Nodes))[:1+random.IntN(3)] {
			n, m := c.Nodes[i], mischiefs[random.IntN(len(mischiefs))]
			t.Logf("%v: %s: %s", history.Elapsed().Round(time.Millisecond), n, m.name)
			rig.Check(t, m.do(c, n))
			undo = append(undo, func() error { return m.undo(c, n) })
		}
		time.Sleep(time.Duration(random.Int64N(int64(longestFault))))
		for _, step := range undo {
			rig.Check(t, step())
		}
		// Otherwise the next faults strike a cluster that is still recovering.
		if random.IntN(2) == 0 {
			c.MustSettle(t)
		}
	}

	c.MustSettle(t)
	writers.MustProgress(t)
	operations, err := history.Check(proc.Patience)
	if err != nil || operations == 0 {
		t.Errorf("in %d operations: %v", operations, err)
	}
	t.Logf("checked %d operations", operations)
	writers.MustLoseNothing(t)
}
