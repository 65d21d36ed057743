package faults

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
)

func TestCutOffMasterAcknowledgesNothing(t *testing.T) {
	c := start(t, rig.Options{Replicas: 1, Hosts: true, Brisk: true})
	master, replica := c.MustShard(t, "foo")
	writer := master.Connect(t)
	master.Must(t, "SET", "foo", "before")

	rig.Check(t, c.Partition(master))
	if reply, err := writer.Do("SET", "foo", "unsafe"); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the write is held for ever")
	} else if err == nil && !strings.HasPrefix(reply.Text, "CLUSTERDOWN") {
		t.Errorf("the write got %s", reply)
	}
	awaitField(t, master, "cluster_state", "fail", "CLUSTER", "INFO")
	master.Must(t, "PING")

	awaitMaster(t, replica)
	client := traffic.NewClient([]string{replica.Addr()}, proc.Patience)
	defer client.Close()
	if was, err := client.Insist(proc.Patience, "SET", "foo", "after", "GET"); err != nil || was.Text != "before" {
		t.Errorf("the new master had %s, %v", was, err)
	}
	if reply, err := master.Do("GET", "foo"); err != nil || !strings.HasPrefix(reply.Text, "CLUSTERDOWN") {
		t.Errorf("the old master answered %s, %v", reply, err)
	}

	rig.Check(t, c.Heal())
	c.MustSettle(t)
	if _, nowReplica := c.MustShard(t, "foo"); nowReplica != master {
		t.Fatalf("the replica is %s", nowReplica)
	}
	replies, err := master.Connect(t).Pipeline([][]string{{"READONLY"}, {"GET", "foo"}})
	if err != nil || replies[1].Text != "after" {
		t.Errorf("the old master has %s, %v", replies, err)
	}
}

func TestShardInTouchServesWithoutTheVoters(t *testing.T) {
	c := start(t, rig.Options{Replicas: 1, Hosts: true, Brisk: true})
	master, replica := c.MustShard(t, "foo")
	writers := traffic.RunWriters(t, []string{master.Addr()}, "foo")
	rig.Check(t, c.Partition(master, replica))
	outsider := c.Without(master, replica)[0]
	proc.Eventually(t, "the majority misses the shard", func() error {
		if e := outsider.MustView(t)[master.ID]; !e.Has("fail") && !e.Has("fail?") {
			return fmt.Errorf("the master has the flags %v", e.Flags)
		}
		return nil
	})
	writers.MustProgress(t)

	rig.Check(t, c.Heal())
	c.MustSettle(t)
	writers.MustLoseNothing(t)
}

func TestHandoverOnlyRedirects(t *testing.T) {
	c := start(t, rig.Options{Replicas: 1})
	master, replica := c.MustShard(t, "foo")
	// This client never gives up, so each INCR must run exactly once.
	client := traffic.NewClient([]string{master.Addr()}, proc.Patience)
	defer client.Close()
	swapped := make(chan error, 1)
	go func() { swapped <- errors.Join(c.Promote(replica), c.Promote(master), c.Promote(replica)) }()
	for want := 1; len(swapped) == 0; want++ {
		if reply, err := client.Do("INCR", "foo"); err != nil || reply.Text != strconv.Itoa(want) {
			t.Errorf("INCR number %d got %s, %v", want, reply, err)
			break
		}
	}
	rig.Check(t, <-swapped)
}

func TestLoneMasterIsAwaitedUntilForced(t *testing.T) {
	c := start(t, rig.Options{Replicas: 1, Brisk: true})
	master, replica := c.MustShard(t, "foo")
	master.Must(t, "SET", "foo", "both")
	replica.Kill()
	master.Insist(t, "SET", "foo", "master only")
	master.Kill()

	// The replica lacks an acknowledged write, so it must not take over.
	rig.Check(t, replica.Restart())
	awaitFlag(t, replica, master, "fail")
	rig.Check(t, master.Restart())
	c.MustSettle(t)
	if got := master.Must(t, "GET", "foo").Text; got != "master only" {
		t.Fatalf("the master has %q", got)
	}

	replica.Kill()
	master.Insist(t, "SET", "foo", "given up")
	master.Kill()
	rig.Check(t, replica.Restart())
	replica.Insist(t, "CLUSTER", "FAILOVER", "FORCE")
	c.MustSettle(t)
	if got := replica.Must(t, "GET", "foo").Text; got != "master only" {
		t.Errorf("the forced master has %q", got)
	}
}

func TestTakeoverNeedsNoMajority(t *testing.T) {
	c := start(t, rig.Options{Replicas: 1, Brisk: true})
	_, survivor := c.MustShard(t, "foo")
	writers := traffic.RunWriters(t, c.Addrs(), "foo")
	// Freezing first keeps the nodes from voting for one that dies before them.
	for _, n := range c.Without(survivor) {
		rig.Check(t, n.Freeze())
	}
	for _, n := range c.Without(survivor) {
		n.Kill()
	}
	survivor.Must(t, "CLUSTER", "FAILOVER", "TAKEOVER")
	writers.MustProgress(t)

	for _, n := range c.Without(survivor) {
		rig.Check(t, n.Launch())
	}
	c.MustSettle(t)
	writers.MustLoseNothing(t)
}

func TestDeadVoterIsReplaced(t *testing.T) {
	c := start(t, rig.Options{Replicas: 1, Brisk: true})
	writers := traffic.RunWriters(t, c.Addrs(), rig.Tags...)
	leader, err := c.Leader()
	rig.Check(t, err)
	leader.Kill()
	proc.Eventually(t, "the five others are the voters", func() error {
		voters := strings.Split(c.Without(leader)[0].Must(t, "CLUSTER", "INFO").Info()["cluster_voters"], ",")
		if len(voters) != 5 || slices.Contains(voters, leader.ID) {
			return fmt.Errorf("they are %v", voters)
		}
		return nil
	})

	// Two more deaths would have left two of the first five voters.
	c.MustSettle(t)
	for _, tag := range rig.Tags {
		if master, replica := c.MustShard(t, tag); replica.Running() {
			master.Kill()
		}
	}
	writers.MustLoseNothing(t)
}

func TestSpareReplicaMovesToABareMaster(t *testing.T) {
	c := start(t, rig.Options{Replicas: 1, Brisk: true})
	spare := c.MustAdd(t, 1)[0]
	rig.Check(t, spare.Meet(c.Nodes[0]))
	c.MustSettle(t)
	spare.Must(t, "CLUSTER", "REPLICATE", c.Nodes[0].ID)
	c.MustSettle(t)

	writers := traffic.RunWriters(t, c.Addrs(), rig.Tags...)
	master, replica := c.MustShard(t, "foo")
	replica.Kill()
	proc.Eventually(t, "a running replica follows the bare master", func() error {
		_, replicas, err := c.Shard("foo")
		if err == nil && !slices.ContainsFunc(replicas, (*rig.Node).Running) {
			return errors.New("none does")
		}
		return err
	})
	c.MustSettle(t)
	master.Kill()
	writers.MustLoseNothing(t)
}

func TestAsyncModeFailsOver(t *testing.T) {
	c := start(t, rig.Options{Replicas: 1, Brisk: true, Args: []string{"--cluster-write-ack", "async"}})
	master, replica := c.MustShard(t, "foo")
	writers := traffic.RunWriters(t, c.Addrs(), rig.Tags...)
	rig.Check(t, master.Freeze())
	awaitMaster(t, replica)
	writers.MustProgress(t)
	rig.Check(t, master.Thaw())
	c.MustSettle(t)
	writers.MustProgress(t)
}

func awaitFlag(t *testing.T, observer, subject *rig.Node, flag string) {
	t.Helper()
	proc.Eventually(t, fmt.Sprintf("%s flags %s with %s", observer, subject, flag), func() error {
		if e := observer.MustView(t)[subject.ID]; !e.Has(flag) {
			return fmt.Errorf("its flags are %v", e.Flags)
		}
		return nil
	})
}
