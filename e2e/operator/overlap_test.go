package operator_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// removal is a run of remove-node, frozen between its checks and its commit.
type removal struct {
	*proc.Child
	rest chan string
}

// suspendRemoval keeps the node redirecting a client, which makes the tool linger
// until it has been frozen.
func suspendRemoval(t *testing.T, node *rig.Node, flags ...string) removal {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	var client sync.WaitGroup
	defer func() { stop(); client.Wait() }()
	client.Go(func() {
		for ctx.Err() == nil {
			_, _ = node.Do("GET", "b") // the reply is MOVED
		}
	})
	cmd := proc.Operator(t, append([]string{"remove-node", node.Addr()}, flags...)...)
	in, out, err := os.Pipe()
	rig.Check(t, err)
	cmd.Stdout, cmd.Stderr = out, out
	child, err := proc.Spawn(cmd)
	rig.Check(t, errors.Join(err, out.Close()))
	t.Cleanup(func() { child.Kill(); _ = in.Close() })
	lines := bufio.NewReader(in)
	for said := ""; !strings.Contains(said, "Will forget"); {
		line, err := lines.ReadString('\n')
		if said += line; err != nil {
			t.Fatalf("remove-node ended early:\n%s", said)
		}
	}
	rig.Check(t, child.Freeze())
	r := removal{child, make(chan string, 1)}
	go func() {
		rest, _ := io.ReadAll(lines)
		r.rest <- string(rest)
	}()
	return r
}

func (r removal) ends(t *testing.T, succeeds bool, want string) {
	t.Helper()
	rig.Check(t, r.Thaw())
	if said, err := <-r.rest, r.Wait(); (err == nil) != succeeds || !strings.Contains(said, want) {
		t.Fatalf("remove-node: want %q, got %v:\n%s", want, err, said)
	}
}

func refuses(t *testing.T, node *rig.Node, want string, command ...string) {
	t.Helper()
	if _, err := node.Call(command...); err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("%v: want %q, got %v", command, want, err)
	}
}

func holds(t *testing.T, node *rig.Node, key, want string) {
	t.Helper()
	proc.Eventually(t, "the key is served", func() error {
		if got, err := node.Call("GET", key); err != nil || got.Text != want {
			return fmt.Errorf("GET %s = %v, %w", key, got, err)
		}
		return nil
	})
}

func awaitFailed(t *testing.T, witness, dead *rig.Node) {
	t.Helper()
	proc.Eventually(t, "the node is marked as failed", func() error {
		if !witness.MustView(t)[dead.ID].Has("fail") {
			return errors.New("it is not")
		}
		return nil
	})
}

func TestAMasterThatGetsKeysDuringItsRemovalStays(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 1})
	first, empty := c.Nodes[0], c.MustAdd(t, 1)[0]
	slot := strconv.Itoa(rig.Slot("b"))
	first.Must(t, "SET", "b", "kept")
	proc.Operate(t, true, "", "add-node", empty.Addr(), first.Addr(), "--empty")

	plain, forced := suspendRemoval(t, empty), suspendRemoval(t, empty, "--force")
	empty.Must(t, "CLUSTER", "DECLARE-EMPTY")
	proc.Operate(t, true, "", "move", first.Addr(), "--slots", slot, "--to", empty.Addr())
	plain.ends(t, false, "has slots")
	forced.ends(t, false, "has slots")
	refuses(t, first, "has slots", "CLUSTER", "REMOVE-NODE", empty.ID)
	holds(t, empty, "b", "kept")

	// The declaration has lapsed, and a key without a slot prevents another.
	empty.Must(t, "CLUSTER", "DELSLOTS", slot)
	refuses(t, first, "has not declared", "CLUSTER", "REMOVE-NODE", empty.ID)
	refuses(t, empty, "holds keys", "CLUSTER", "DECLARE-EMPTY")
	refuses(t, empty, "must be empty", "CLUSTER", "REPLICATE", first.ID)
	empty.Must(t, "CLUSTER", "ADDSLOTS", slot)
	empty.Must(t, "CLUSTER", "DROP-COPY")
	holds(t, empty, "b", "kept")

	// A run that is killed leaves nothing that stops the next.
	suspendRemoval(t, empty).Kill()
	proc.Operate(t, true, "has left", "remove-node", empty.Addr())
	holds(t, first, "b", "kept")
}

func TestAReplicaThatIsNeededByTheTimeOfItsRemovalStays(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Masters: 1, Replicas: 2, Args: []string{"--min-replicas-to-write", "1"}})
	master, one, other := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	master.Must(t, "SET", "b", "kept")

	promoted := suspendRemoval(t, one)
	proc.Operate(t, true, "is the master", "failover", one.Addr())
	promoted.ends(t, false, "has slots")
	holds(t, one, "b", "kept")

	first, second := suspendRemoval(t, master), suspendRemoval(t, other)
	first.ends(t, true, "has left")
	second.ends(t, false, "min-replicas-to-write")
	one.Must(t, "SET", "b", "newer")
	rig.Check(t, master.Restart())
	if keys := master.Must(t, "DBSIZE").Text; keys != "0" {
		t.Errorf("the removed replica has %s keys after a restart", keys)
	}
}

// orphan returns a cluster of 3+3 that does not fail over, and the shard of the key "b".
func orphan(t *testing.T) (c *rig.Cluster, master, replica, bystander *rig.Node) {
	t.Helper()
	c = rig.Run(t, rig.Options{Replicas: 1, Brisk: true, Args: []string{"--cluster-replica-no-failover", "yes"}})
	master, replica = c.MustShard(t, "b")
	bystander, _ = c.MustShard(t, "a")
	master.Must(t, "SET", "b", "kept")
	return c, master, replica, bystander
}

func TestTheLastCopyIsNeitherRemovedNorOverwritten(t *testing.T) {
	t.Parallel()
	_, master, replica, bystander := orphan(t)
	run := suspendRemoval(t, replica)
	master.Kill()
	awaitFailed(t, replica, master)
	run.ends(t, false, "last copy")
	refuses(t, replica, "last copy", "CLUSTER", "REPLICATE", bystander.ID)
	refuses(t, bystander, "has a live node", "CLUSTER", "TAKE-SLOTS", master.ID)
	proc.Operate(t, false, "last copy", "add-node", replica.Addr(), bystander.Addr(), "--replica-of", bystander.Addr())

	proc.Operate(t, true, "has left", "remove-node", master.ID, "--via", bystander.Addr())
	holds(t, replica, "b", "kept")
}

func TestTheLastCopyIsKeptBeforeTheMasterIsMarkedAsFailed(t *testing.T) {
	t.Parallel()
	c := rig.Run(t, rig.Options{Replicas: 1, Args: []string{"--cluster-replica-no-failover", "yes", "--cluster-node-timeout", "10000"}})
	master, replica := c.MustShard(t, "b")
	bystander, _ := c.MustShard(t, "a")
	master.Must(t, "SET", "b", "kept")
	run := suspendRemoval(t, replica)
	master.Kill()
	run.ends(t, false, "last copy")
	refuses(t, replica, "last copy", "CLUSTER", "REPLICATE", bystander.ID)
	replica.Must(t, "CLUSTER", "RESET")
	rig.Check(t, replica.Expect("shoal_set_aside_files", "1", "INFO"))
}

func TestAReplicaThatHasLeftTheSetIsNotPromotedAsAMember(t *testing.T) {
	t.Parallel()
	c, master, replica, bystander := orphan(t)
	replica.Kill()
	proc.Eventually(t, "the master goes on alone", func() error {
		_, err := master.Call("SET", "b", "newer")
		return err
	})
	master.Kill()
	rig.Check(t, replica.Restart())
	proc.Eventually(t, "the promotion is refused", func() error {
		_, err := replica.Call("CLUSTER", "FAILOVER", "IN-SYNC")
		if err == nil {
			t.Fatal("it was promoted")
		} else if strings.Contains(err.Error(), "not in the in-sync set") {
			return nil
		}
		return err
	})
	awaitFailed(t, bystander, master)
	proc.Operate(t, true, "keeps its keys", "remove-node", replica.Addr(), "--force")
	if keys := replica.Must(t, "DBSIZE").Text; keys != "1" {
		t.Errorf("the last copy has %s keys", keys)
	}

	// Of two that both found the master dead, the second must not take the slots again.
	bystander.Must(t, "CLUSTER", "TAKE-SLOTS", master.ID)
	late, _ := c.MustShard(t, "c")
	proc.Eventually(t, "the slots are served", func() error {
		_, err := bystander.Call("SET", "b", "anew")
		return err
	})
	late.Must(t, "CLUSTER", "TAKE-SLOTS", master.ID)
	holds(t, bystander, "b", "anew")
}

func TestAWriteBesideResetOrFlushSlotsIsKeptOrRefused(t *testing.T) {
	t.Parallel()
	node := rig.Empty(t, rig.Options{}).MustAdd(t, 1)[0]
	writer := node.Connect(t)
	for _, command := range slices.Repeat([]string{"RESET", "FLUSHSLOTS"}, 15) {
		node.Must(t, "CLUSTER", "ADDSLOTSRANGE", "0", "16383")
		holds(t, node, "b", "")
		var refusal error
		var both sync.WaitGroup
		both.Go(func() { _, refusal = node.Call("CLUSTER", command) })
		node.Must(t, "PING")
		_, failure := writer.Call("SET", "b", "v")
		if both.Wait(); refusal == nil && failure == nil {
			t.Fatalf("both the write and CLUSTER %s succeeded", command)
		}
		node.Must(t, "FLUSHALL")
		node.Must(t, "CLUSTER", "FLUSHSLOTS")
	}
}
