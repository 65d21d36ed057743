// Package twins_test starts copies of a node's directory beside the node.
package twins_test

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/netns"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

func TestMain(m *testing.M) {
	rig.EnterNetwork()
	os.Exit(m.Run())
}

// copyOf returns a server on a copy of a node's directory and another port, which has not started.
func copyOf(t *testing.T, n *rig.Node) *proc.Server {
	t.Helper()
	twin := proc.Prepare(t, proc.Options{Args: n.Args})
	rig.Check(t, n.Freeze())
	rig.Check(t, errors.Join(os.CopyFS(twin.Dir, os.DirFS(n.Dir)), n.Thaw()))
	return twin
}

// wantRefused waits until a process has ended for the sake of another.
func wantRefused(t *testing.T, loser, winner *proc.Server) {
	t.Helper()
	proc.Eventually(t, loser.String()+" ends", func() error {
		if loser.Running() {
			return errors.New("it is running")
		}
		return nil
	})
	if want := "is already running at " + winner.Addr(); loser.Wait() == nil || !strings.Contains(loser.LatestLog(), want) || !winner.Running() {
		t.Fatalf("%s ended with %v, and should say %q; the other runs: %t", loser, loser.Wait(), want, winner.Running())
	}
}

// awaitSurvivor waits until one of a node's two processes is refused, and makes the other the node's.
func awaitSurvivor(t *testing.T, n *rig.Node, a, b *proc.Server) {
	t.Helper()
	proc.Eventually(t, "one of the twins ends", func() error {
		if a.Running() && b.Running() {
			return errors.New("both are running")
		}
		return nil
	})
	if a.Running() {
		a, b = b, a
	}
	wantRefused(t, a, b)
	n.Server = b
}

// history describes all that a twin could disturb: the topology, and who has synced from whom.
func history(t *testing.T, c *rig.Cluster) (text string) {
	t.Helper()
	for _, n := range c.Nodes {
		info := n.Must(t, "INFO").Info()
		text += fmt.Sprintln(n, n.Must(t, "CLUSTER", "INFO").Info()["cluster_topology_version"], info["role"], info["sync_full"], info["sync_partial_ok"])
	}
	return text
}

// calm forms a shard of three voters that no pause of a busy machine upsets.
func calm(t *testing.T, options rig.Options) *rig.Cluster {
	t.Helper()
	options.Masters, options.Replicas = 1, 2
	c := rig.Run(t, options)
	awaitHealthy(t, c)
	return c
}

func awaitHealthy(t *testing.T, c *rig.Cluster) {
	t.Helper()
	c.MustSettle(t)
	proc.AwaitHealthy(t, c.Nodes[0].Addr(), "")
	for _, n := range c.Nodes {
		n.Must(t, "CLUSTER", "NODES") // It catches up with the voters first.
	}
}

func TestACopyOfARunningNodeIsRefusedAndDisturbsNobody(t *testing.T) {
	t.Parallel()
	c := calm(t, rig.Options{})
	var twins []*proc.Server
	for _, n := range c.Nodes {
		twins = append(twins, copyOf(t, n))
	}
	for i := range 200 {
		c.Nodes[0].Must(t, "SET", strconv.Itoa(i), "v")
	}
	awaitHealthy(t, c)
	before := history(t, c)
	for i, twin := range twins {
		rig.Check(t, twin.Launch())
		wantRefused(t, twin, c.Nodes[i].Server)
	}
	if after := history(t, c); after != before {
		t.Errorf("before the copies:\n%safter them:\n%s", before, after)
	}
	for _, n := range c.Nodes {
		if keys := n.Must(t, "DBSIZE").Text; keys != "200" {
			t.Errorf("%s has %s keys", n, keys)
		}
	}
}

func TestAnOldDirectoryIsRefusedOnceTheNodeHasMoved(t *testing.T) {
	t.Parallel()
	c := calm(t, rig.Options{})
	n := c.Nodes[1]
	rig.Check(t, n.Terminate())
	left, moved, elsewhere := n.Server, proc.Prepare(t, proc.Options{Args: n.Args}), proc.Prepare(t, proc.Options{Args: n.Args})
	rig.Check(t, errors.Join(os.CopyFS(moved.Dir, os.DirFS(left.Dir)), os.CopyFS(elsewhere.Dir, os.DirFS(left.Dir))))
	n.Server = moved
	rig.Check(t, n.Restart())
	awaitHealthy(t, c)

	before := history(t, c)
	for _, twin := range []*proc.Server{left, elsewhere} {
		rig.Check(t, twin.Launch())
		wantRefused(t, twin, moved)
	}
	if after := history(t, c); after != before {
		t.Errorf("before the copies:\n%safter them:\n%s", before, after)
	}
}

func TestOfTwoCopiesThatStartAtOnceOneRuns(t *testing.T) {
	t.Parallel()
	c := calm(t, rig.Options{})
	writers := traffic.RunWriters(t, c.Addrs(), "a")
	n := c.Nodes[2]
	a, b := copyOf(t, n), copyOf(t, n)
	n.Kill()
	rig.Check(t, errors.Join(a.Launch(), b.Launch()))
	awaitSurvivor(t, n, a, b)
	c.MustSettle(t)
	writers.MustLoseNothing(t)
}

func TestOneTwinSurvivesAFrozenOriginal(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 1, Replicas: 2, Brisk: true})
	writers := traffic.RunWriters(t, c.Addrs(), "a")
	n := c.Nodes[0]
	original, twin := n.Server, copyOf(t, n)
	writers.MustProgress(t)

	rig.Check(t, original.Freeze())
	n.Server = twin
	rig.Check(t, n.Restart())
	c.MustSettle(t)
	writers.MustProgress(t)
	rig.Check(t, original.Thaw())
	awaitSurvivor(t, n, original, twin)
	c.MustSettle(t)
	writers.MustLoseNothing(t)
}

func TestOneTwinSurvivesAPartition(t *testing.T) {
	t.Parallel()
	rig.NeedNetwork(t)
	for _, cutOff := range []string{"original", "copy"} {
		t.Run(cutOff, func(t *testing.T) {
			t.Parallel()
			c := rig.Run(t, rig.Options{Masters: 1, Replicas: 2, Brisk: true, Hosts: true})
			writers := traffic.RunWriters(t, c.Addrs(), "a")
			n := c.Nodes[0]
			original, twin := n.Server, copyOf(t, n)
			host, err := netns.NewHost()
			rig.Check(t, err)
			twin.Host, twin.Wrapper = host.IP, host.Wrapper()
			writers.MustProgress(t)

			isolated, others, loser, winner := host, rig.HostsOf(c.Nodes), twin, original
			if cutOff == "original" {
				isolated, others, loser, winner = n.Net, append(rig.HostsOf(c.Without(n)), host), original, twin
			}
			rig.Check(t, isolated.Isolate(others...))
			rig.Check(t, twin.Restart())
			n.Server = winner
			c.MustSettle(t)
			writers.MustProgress(t)
			rig.Check(t, isolated.Isolate())
			wantRefused(t, loser, winner)
			c.MustSettle(t)
			writers.MustLoseNothing(t)
		})
	}
}
