package cluster

import (
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

// clusterCLI returns a function that runs `cli --cluster ...`, and ends the test
// if that fails or complains. The tool exits with 0 after some errors.
func clusterCLI(t *testing.T, cli string) func(args ...string) string {
	path := proc.Tool(t, cli)
	return func(args ...string) string {
		t.Helper()
		out := runTool(t, "", path, append([]string{"--cluster-yes", "--cluster"}, args...)...)
		for _, complaint := range []string{"[ERR]", "replied with error", "*** Please fix"} {
			if strings.Contains(out, complaint) {
				t.Fatalf("%s --cluster %s complained:\n%s", cli, args[0], out)
			}
		}
		return out
	}
}

// tagsIn returns count hash tags whose slots are below end.
func tagsIn(end, count int) []string {
	var tags []string
	for i := 0; len(tags) < count; i++ {
		if tag := strconv.Itoa(i); rig.Slot(tag) < end {
			tags = append(tags, tag)
		}
	}
	return tags
}

func TestStockCLIGrowsAndShrinksUnderWrites(t *testing.T) {
	for _, name := range []string{"valkey-cli", "redis-cli"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			growAndShrink(t, clusterCLI(t, name))
		})
	}
}

func growAndShrink(t *testing.T, cli func(...string) string) {
	const moved = 12
	c := rig.Empty(t, rig.Options{Args: []string{"--cluster-allow-replica-migration", "no"}})
	entry := c.MustAdd(t, 6)[0].Addr()
	cli(append(append([]string{"create"}, c.Addrs()...), "--cluster-replicas", "1")...)
	c.MustSettle(t)
	if out := cli("check", entry); !strings.Contains(out, "All 16384 slots covered") {
		t.Fatalf("check printed:\n%s", out)
	}

	// The tool moves a master's lowest slots first.
	tags := tagsIn(moved, 3)
	source, _ := c.MustShard(t, tags[0])
	writers := traffic.RunWriters(t, c.Addrs(), append(tags, rig.Tags...)...)

	seventh := c.MustAdd(t, 1)[0]
	cli("add-node", seventh.Addr(), entry)
	c.MustSettle(t)
	cli("reshard", entry, "--cluster-from", source.ID, "--cluster-to", seventh.ID, "--cluster-slots", strconv.Itoa(moved))
	c.MustSettle(t)
	for _, tag := range tags {
		if owner, _ := c.MustShard(t, tag); owner != seventh {
			t.Fatalf("after the reshard, %s owns the slot of %q", owner, tag)
		}
	}
	writers.MustProgress(t)

	cli("rebalance", entry, "--cluster-weight", seventh.ID+"=0", "--cluster-threshold", "0.01")
	c.MustSettle(t)
	cli("del-node", entry, seventh.ID)
	c.Remove(seventh)
	c.MustSettle(t)
	cli("check", entry)
	if view := seventh.MustView(t); len(view) != 1 {
		t.Errorf("the removed node still sees\n%s", view)
	}

	writers.MustLoseNothing(t)
	if refusals := writers.Refusals(); len(refusals) > 0 {
		t.Errorf("writers got errors: %q", refusals)
	}
}

func TestStockCLIAddsAReplicaAndFixesSlots(t *testing.T) {
	cli := clusterCLI(t, "valkey-cli")
	c := rig.Run(t, rig.Options{})
	keys := []string{"foo", "{foo}2", "{foo}3"}
	c.Nodes[2].Must(t, "MSET", keys[0], "1", keys[1], "2", keys[2], "3")
	checkFixed := func(t *testing.T) {
		t.Helper()
		c.MustSettle(t)
		cli("check", c.Nodes[0].Addr())
		owner, _ := c.MustShard(t, "foo")
		expect(t, owner.Connect(t), "MGET foo {foo}2 {foo}3", `*["1" "2" "3"]`)
	}

	replica := c.MustAdd(t, 1)[0]
	cli("add-node", replica.Addr(), c.Nodes[0].Addr(), "--cluster-replica", "--cluster-master-id", c.Nodes[2].ID)
	c.MustSettle(t)
	awaitReply(t, replica, "3", "DBSIZE")

	// The tool mends a reshard in different ways, by where most of the keys are.
	for moved := range len(keys) + 1 {
		t.Logf("a reshard stops after %d keys", moved)
		source, _ := c.MustShard(t, "foo")
		target := c.Without(source)[0]
		target.Must(t, "CLUSTER", "SETSLOT", fooSlot, "IMPORTING", source.ID)
		source.Must(t, "CLUSTER", "SETSLOT", fooSlot, "MIGRATING", target.ID)
		for _, key := range keys[:moved] {
			source.Must(t, "MIGRATE", target.Host, strconv.Itoa(target.Port), key, "0", "5000")
		}
		cli("fix", target.Addr())
		checkFixed(t)
	}

	t.Log("a slot has keys and no owner")
	owner, _ := c.MustShard(t, "foo")
	owner.Must(t, "CLUSTER", "DELSLOTS", fooSlot)
	runTool(t, "yes\n", proc.Tool(t, "valkey-cli"), "--cluster", "fix", owner.Addr())
	checkFixed(t)
}
