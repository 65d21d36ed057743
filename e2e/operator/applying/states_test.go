package applying_test

import (
	"bufio"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

// applyKilled kills each run as it announces its second step, until one ends by itself.
func (s shape) applyKilled(t *testing.T) {
	t.Helper()
	for range 30 {
		cmd := proc.Operator(t, s.args()...)
		in, out, err := os.Pipe()
		rig.Check(t, err)
		cmd.Stdout, cmd.Stderr = out, out
		child, err := proc.Spawn(cmd)
		rig.Check(t, errors.Join(err, out.Close()))
		var said []string
		// One step may take several lines to announce.
		for lines, verbs := bufio.NewScanner(in), []string(nil); len(verbs) < 2 && lines.Scan(); {
			if said = append(said, lines.Text()); strings.HasPrefix(lines.Text(), "Will ") && !strings.HasPrefix(lines.Text(), "Will leave") {
				verbs = slices.Compact(append(verbs, strings.Fields(lines.Text())[1]))
			}
		}
		child.Kill()
		rig.Check(t, in.Close())
		t.Log(said)
		if last := said[len(said)-1]; strings.HasPrefix(last, "The cluster has") {
			s.check(t)
			return
		} else if !strings.HasPrefix(last, "Will ") {
			t.Fatalf("apply failed: %q", said)
		}
	}
	t.Fatal("apply makes no progress")
}

// wipe restarts a node at its address with nothing.
func wipe(t *testing.T, n *rig.Node) {
	t.Helper()
	n.Kill()
	// A t.TempDir would be deleted before the node is stopped.
	n.Dir += "-new"
	rig.Check(t, os.Mkdir(n.Dir, 0o750))
	rig.Check(t, n.Restart())
	n.ID = n.Must(t, "CLUSTER", "MYID").Text
}

func TestAnyStateReachesTheShape(t *testing.T) {
	t.Parallel()
	c := rig.Empty(t, rig.Options{Brisk: true})
	nodes := c.MustAdd(t, 6)
	pairs := shape{3, 1, nodes}
	proc.Operate(t, true, "Would give slots 0-5460", pairs.args("--dry-run")...)
	proc.Operate(t, false, "take 8 nodes, and the addresses lead to 6", shape{4, 1, nodes}.args()...)
	proc.Operate(t, false, `"replicas" not set`, "apply", "--shards", "3", nodes[0].Addr())
	shape{2, 2, nodes}.applyKilled(t)
	writers := traffic.RunWriters(t, c.Addrs(), rig.Tags...)

	// Replicas become the masters of new shards.
	pairs.applyKilled(t)
	if said := pairs.apply(t, 1); strings.Contains(said, "Will") {
		t.Fatalf("a cluster in shape was changed: %s", said)
	}

	// A dry run plans as a real one does, here with two shards to drain and a master to replace.
	seed, _ := c.MustShard(t, "b")
	fewer := shape{1, 2, nil}
	for id, e := range seed.MustView(t) {
		if e.Master != "" {
			fewer.nodes = append(fewer.nodes, nodes[slices.IndexFunc(nodes, func(n *rig.Node) bool { return n.ID == id })])
		}
	}
	var said string
	rig.Check(t, run(proc.Operator(t, fewer.args("--dry-run")...), &said))
	for _, n := range nodes {
		if strings.Contains(said, "Would forget "+n.Addr()) == slices.Contains(fewer.nodes, n) {
			t.Fatalf("of %s, a dry run says:\n%s", n, said)
		}
	}

	// Each shard lies in one zone.
	view, zones := nodes[0].MustView(t), map[string]string{}
	for _, n := range nodes {
		zones[n.ID] = "zone-" + (view[n.ID].Master + n.ID)[:8]
		n.Must(t, "CONFIG", "SET", "availability-zone", zones[n.ID])
	}
	proc.Eventually(t, "the zones are known", func() error {
		if shards := nodes[0].Must(t, "CLUSTER", "SHARDS").String(); strings.Count(shards, "zone-") < len(nodes) {
			return errors.New(shards)
		}
		return nil
	})
	pairs.apply(t, 1)
	for id, e := range nodes[0].MustView(t) {
		if zones[id] == zones[e.Master] {
			t.Fatalf("a shard is left in %s", zones[id])
		}
	}

	// A master comes back empty, one replica is reset, and one is forgotten with its keys.
	master, _ := c.MustShard(t, "a")
	wipe(t, master)
	pairs.apply(t, 1)
	_, reset := c.MustShard(t, "b")
	seed, forgotten := c.MustShard(t, "a")
	reset.Must(t, "CLUSTER", "RESET")
	seed.Must(t, "CLUSTER", "FORGET", forgotten.ID)
	pairs.apply(t, 1)
	writers.MustLoseNothing(t)

	// Slots that have keys lose their owner.
	seed, _ = c.MustShard(t, "c")
	seed.Must(t, "CLUSTER", "DELSLOTSRANGE", "7000", "7999")
	pairs.apply(t, 1)
	if lost, err := writers.Lost(proc.Patience); err != nil || len(lost) > 0 {
		t.Fatalf("%d keys are lost: %v", len(lost), err)
	}
}

func TestTheLastCopyIsNeverGivenUp(t *testing.T) {
	t.Parallel()
	c := rig.Empty(t, rig.Options{Brisk: true})
	nodes := c.MustAdd(t, 4)
	masters := shape{3, 0, nodes[:3]}
	masters.apply(t, 1)
	holder, _ := c.MustShard(t, "a")
	holder.Must(t, "SET", "a", "the only copy")

	stranger := nodes[3]
	stranger.Must(t, "CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	proc.Eventually(t, "it takes a write", func() error { _, err := stranger.Call("SET", "b", "its own"); return err })
	proc.Operate(t, false, "two clusters", shape{4, 0, nodes}.args()...)
	stranger.Must(t, "CLUSTER", "DELSLOTSRANGE", "0", "16383")
	proc.Operate(t, false, "holds keys", shape{4, 0, nodes}.args()...)

	// Its volume may only have failed to mount.
	volume, id := holder.Dir, holder.ID
	wipe(t, holder)
	proc.Eventually(t, "apply says what is at stake", func() error {
		out, err := proc.Operator(t, masters.args("--timeout", "500ms")...).CombinedOutput()
		if err == nil {
			t.Fatalf("apply went on without the data:\n%s", out)
		} else if !strings.Contains(string(out), "remove-node "+id[:8]+" --force") {
			return errors.New(string(out))
		}
		return nil
	})

	// It comes back, and every node has a new address.
	holder.Dir, holder.ID = volume, id
	for _, n := range masters.nodes {
		n.Kill()
		ports, err := proc.ReservePorts(1)
		rig.Check(t, err)
		t.Cleanup(ports.Release)
		n.Port = ports.First
	}
	for _, n := range masters.nodes {
		rig.Check(t, n.Restart())
	}
	masters.apply(t, 1)
	if got := holder.Must(t, "GET", "a").Text; got != "the only copy" {
		t.Errorf("GET a = %q", got)
	}
}
