package faults

import (
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

func stockCLI(t *testing.T, cli string, args ...string) {
	t.Helper()
	args = append([]string{"--cluster-yes", "--cluster"}, args...)
	if out, err := exec.CommandContext(t.Context(), proc.Tool(t, cli), args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %q: %v\n%s", cli, args, err, out)
	}
}

func fillHash(t *testing.T, n *rig.Node, key string, fields int) {
	t.Helper()
	const batch = 10_000
	for first := 0; first < fields; first += batch {
		command := []string{"HSET", key}
		for i := first; i < first+batch; i++ {
			command = append(command, "field:"+strconv.Itoa(i), "value:"+strconv.Itoa(i))
		}
		n.Must(t, command...)
	}
}

func expectText(t *testing.T, n *rig.Node, want string, command ...string) {
	t.Helper()
	if got := n.Must(t, command...); got.Text != want {
		t.Fatalf("%q on %s gives %s, want %s", command, n, got, want)
	}
}

func TestReshardOfAHugeHashCausesNoFailover(t *testing.T) {
	const fields, tag = 1_000_000, "06S" // in slot 0, which the tool moves first
	c := start(t, rig.Options{Replicas: 1, Brisk: true})
	source, sourceReplica := c.MustShard(t, tag)
	target, heir := c.MustShard(t, "foo")
	hash := "{" + tag + "}hash"
	fillHash(t, source, hash, fields)
	writers := traffic.RunWriters(t, c.Addrs(), append([]string{tag}, rig.Tags...)...)
	stockCLI(t, "redis-cli", "reshard", source.Addr(), "--cluster-from", source.ID, "--cluster-to", target.ID, "--cluster-slots", "1")
	c.MustSettle(t)
	writers.MustProgress(t)
	writers.MustLoseNothing(t)
	for _, replica := range []*rig.Node{sourceReplica, heir} {
		rig.Check(t, replica.Expect("role", "slave", "INFO", "replication"))
	}
	expectText(t, target, "-1", "PTTL", hash)

	c.MustSettle(t)
	target.Kill()
	awaitMaster(t, heir)
	expectText(t, heir, strconv.Itoa(fields), "HLEN", hash)
	expectText(t, heir, "value:999999", "HGET", hash, "field:999999")
}

func TestStockFixMendsAMoveCutShort(t *testing.T) {
	t.Parallel()
	for _, cli := range []string{"redis-cli", "valkey-cli"} {
		for _, victim := range []string{"nobody", "source", "target"} {
			t.Run(cli+"/"+victim, func(t *testing.T) {
				c := start(t, rig.Options{Args: []string{"--appendonly", "yes"}})
				owner, _ := c.MustShard(t, "foo")
				owner.Must(t, "MSET", "{foo}1", "one", "{foo}2", "two")
				for steps := 1; cutAndFix(t, c, cli, victim, steps); steps++ {
				}
			})
		}
	}
}

// The stock fix takes a slot away, gives it back through another node, and at once sends it keys.
func TestASlotWithoutAnOwnerIsServedOnceItIsAssigned(t *testing.T) {
	c := start(t, rig.Options{})
	slot := strconv.Itoa(rig.Slot("foo"))
	for round := range 60 {
		owner := c.Nodes[round%3]
		other := c.Without(owner)[round%2]
		other.Must(t, "CLUSTER", "DELSLOTS", slot)
		other.Must(t, "CLUSTER", "SETSLOT", slot, "NODE", owner.ID)
		expectText(t, owner, "0", "EXISTS", "foo")
	}
}

// cutAndFix takes the first steps of a move, kills and restarts the victim, and
// has the tool mend the slot. It reports whether the move has further steps.
func cutAndFix(t *testing.T, c *rig.Cluster, cli, victim string, count int) bool {
	source, _ := c.MustShard(t, "foo")
	target := c.Without(source)[0]
	slot, port := strconv.Itoa(rig.Slot("foo")), strconv.Itoa(target.Port)
	steps := []struct {
		on      *rig.Node
		command []string
	}{
		{target, []string{"CLUSTER", "SETSLOT", slot, "IMPORTING", source.ID}},
		{source, []string{"CLUSTER", "SETSLOT", slot, "MIGRATING", target.ID}},
		// The target has the key, and the source has not heard so.
		{source, []string{"MIGRATE", target.Host, port, "{foo}1", "0", "5000", "COPY"}},
		{source, []string{"MIGRATE", target.Host, port, "{foo}1", "0", "5000", "REPLACE"}},
		{source, []string{"MIGRATE", target.Host, port, "{foo}2", "0", "5000"}},
		{target, []string{"CLUSTER", "SETSLOT", slot, "NODE", target.ID}},
	}
	t.Logf("the move stops after %q", steps[count-1].command)
	for _, step := range steps[:count] {
		step.on.Must(t, step.command...)
	}
	if dead := map[string]*rig.Node{"source": source, "target": target}[victim]; dead != nil {
		dead.Kill()
		rig.Check(t, dead.Restart())
		// While the owner counts as failed, SETSLOT NODE does not wait for it to hear.
		rig.Check(t, c.Recover())
	}
	fix := []string{"fix", source.Addr()}
	if slices.Contains(steps[count-1].command, "COPY") {
		// The tool compares two copies with DEBUG, which is off, and then asks for this.
		fix = append(fix, "--cluster-replace")
	}
	stockCLI(t, cli, fix...)
	c.MustSettle(t)
	stockCLI(t, cli, "check", source.Addr())
	owner, _ := c.MustShard(t, "foo")
	expectText(t, owner, "one", "GET", "{foo}1")
	expectText(t, owner, "two", "GET", "{foo}2")
	for _, other := range c.Without(owner) {
		expectText(t, other, "0", "DBSIZE")
	}
	return count < len(steps)
}
