package cluster

import (
	"fmt"
	"net"
	"strconv"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/traffic"
	"shoal/e2e/internal/wire"
	"shoal/slots"
)

func needLoopbackRange(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		proc.Missing(t, "this system has no 127.0.0.2")
	}
	_ = l.Close()
}

// shardNodes returns the nodes of CLUSTER SHARDS by id, and the number of slots listed.
func shardNodes(t *testing.T, n *rig.Node) (nodes map[string]wire.Reply, slotCount int) {
	nodes = map[string]wire.Reply{}
	for _, shard := range n.Must(t, "CLUSTER", "SHARDS").Elems {
		for bounds := shard.Field("slots").Elems; len(bounds) > 0; bounds = bounds[2:] {
			first, _ := bounds[0].Int()
			last, _ := bounds[1].Int()
			slotCount += int(last-first) + 1
		}
		for _, node := range shard.Field("nodes").Elems {
			nodes[node.Field("id").Text] = node
		}
	}
	return nodes, slotCount
}

// checkAddresses checks that each node's SHARDS, SLOTS and MOVED name the others
// where they are now. Settling has checked NODES.
func checkAddresses(t *testing.T, c *rig.Cluster) {
	t.Helper()
	addrs := map[string]string{}
	for _, n := range c.Nodes {
		addrs[n.ID] = n.Addr()
	}
	for _, n := range c.Nodes {
		check := func(command, id string, host, port wire.Reply) {
			if got := net.JoinHostPort(host.Text, port.Text); got != addrs[id] {
				t.Errorf("%s: CLUSTER %s has %s at %s", n, command, addrs[id], got)
			}
		}
		nodes, _ := shardNodes(t, n)
		for id := range addrs {
			check("SHARDS", id, nodes[id].Field("endpoint"), nodes[id].Field("port"))
		}
		for _, run := range n.Must(t, "CLUSTER", "SLOTS").Elems {
			for _, node := range run.Elems[2:] {
				check("SLOTS", node.Elems[2].Text, node.Elems[0], node.Elems[1])
			}
		}
		for _, tag := range rig.Tags {
			if owner, _ := c.MustShard(t, tag); owner != n {
				awaitReply(t, n, "MOVED "+strconv.Itoa(rig.Slot(tag))+" "+owner.Addr(), "GET", tag)
			}
		}
	}
}

func TestDeadMasterIsReplacedAndReturnsAsAReplica(t *testing.T) {
	c := rig.Run(t, rig.Options{Replicas: 1, Brisk: true})
	master, replica := c.MustShard(t, "foo")
	master.Must(t, "SET", "foo", "kept")
	awaitReply(t, replica, "1", "DBSIZE")

	master.Kill()
	awaitReply(t, replica, "kept", "GET", "foo")
	awaitReply(t, replica, "OK", "SET", "{foo}2", "new")
	c.MustSettle(t)
	for _, n := range c.Without(master) {
		proc.Eventually(t, n.String()+" marks the dead node", func() error {
			nodes, slotCount := shardNodes(t, n)
			if slotCount != slots.Count {
				t.Fatalf("%s lists %d slots", n, slotCount)
			}
			if health := nodes[master.ID].Field("health").Text; health != "fail" || !n.MustView(t)[master.ID].Has("fail") {
				return fmt.Errorf("its health is %q, and its flags are %v", health, n.MustView(t)[master.ID].Flags)
			}
			return nil
		})
	}

	rig.Check(t, master.Restart())
	c.MustSettle(t)
	if nowMaster, nowReplica := c.MustShard(t, "foo"); nowMaster != replica || nowReplica != master {
		t.Fatalf("the master is %s and the replica is %s", nowMaster, nowReplica)
	}
	awaitReply(t, master, "2", "DBSIZE")
}

func TestRestartKeepsIdentityAndTopology(t *testing.T) {
	c := rig.Run(t, rig.Options{})
	before := c.Nodes[0].MustView(t).String()
	for _, n := range c.Nodes {
		n.Kill()
	}
	// Alone, the node can only have this from its own files.
	first := c.Nodes[0]
	rig.Check(t, first.Restart())
	if id, view := first.Must(t, "CLUSTER", "MYID").Text, first.MustView(t).String(); id != first.ID || view != before {
		t.Fatalf("node %s came back as %s, and sees\n%sinstead of\n%s", first.ID, id, view, before)
	}
	rig.Check(t, c.RestartAll())
	c.MustSettle(t)
	if after := first.MustView(t).String(); after != before {
		t.Errorf("the cluster was\n%sand is\n%s", before, after)
	}
	traffic.RunWriters(t, c.Addrs(), rig.Tags...).MustLoseNothing(t)
}

func TestNodesAreFoundOnNewAddresses(t *testing.T) {
	needLoopbackRange(t)
	c := rig.Run(t, rig.Options{Replicas: 1, Args: []string{"--appendonly", "yes"}})
	for _, tag := range rig.Tags {
		master, replica := c.MustShard(t, tag)
		master.Must(t, "SET", tag, "kept")
		awaitReply(t, replica, "1", "DBSIZE")
	}
	checkKeys := func() {
		t.Helper()
		for _, tag := range rig.Tags {
			master, _ := c.MustShard(t, tag)
			awaitReply(t, master, "kept", "GET", tag)
		}
	}

	// One node moves, to another IP and port, and nobody sends MEET.
	_, mover := c.MustShard(t, "foo")
	ports, err := proc.ReservePorts(1)
	rig.Check(t, err)
	defer ports.Release()
	mover.Kill()
	mover.Host, mover.Port = "127.0.0.2", ports.First
	rig.Check(t, mover.Restart())
	c.MustSettle(t)
	rig.Check(t, c.Promote(mover))
	checkAddresses(t, c)
	checkKeys()

	// All move at once, so that none knows where another is.
	for i, n := range c.Nodes {
		n.Kill()
		n.Host = "127.0.1." + strconv.Itoa(i+1)
	}
	rig.Check(t, c.RestartAll())
	for _, n := range c.Nodes[1:] {
		rig.Check(t, c.Nodes[0].Meet(n))
	}
	c.MustSettle(t)
	checkAddresses(t, c)
	checkKeys()
}

func TestMasterWithoutReplicaIsFoundOnANewAddress(t *testing.T) {
	needLoopbackRange(t)
	c := rig.Run(t, rig.Options{})
	mover := c.Nodes[2]
	mover.Host = "127.0.0.2"
	rig.Check(t, mover.Restart())
	c.MustSettle(t)
	checkAddresses(t, c)
	awaitReply(t, mover, "OK", "SET", "foo", "1")
}

func TestForgottenNodeStaysOutUntilMet(t *testing.T) {
	c := rig.Run(t, rig.Options{})
	outcast := c.MustAdd(t, 1)[0]
	rig.Check(t, outcast.Meet(c.Nodes[0]))
	c.MustSettle(t)

	c.Remove(outcast)
	for _, n := range c.Nodes {
		n.Must(t, "CLUSTER", "FORGET", outcast.ID)
	}
	c.MustSettle(t)
	// A restart makes it call on everybody, and a newcomer makes everybody gossip.
	rig.Check(t, outcast.Restart())
	rig.Check(t, c.MustAdd(t, 1)[0].Meet(c.Nodes[1]))
	c.MustSettle(t)

	c.Nodes = append(c.Nodes, outcast)
	rig.Check(t, c.Nodes[0].Meet(outcast))
	c.MustSettle(t)
}
