package consensus

import (
	"testing"
	"time"

	"shoal/internal/topology"
	"shoal/slots"
)

func TestNodesJoinWithTheirSlots(t *testing.T) {
	seeds(t, 20, func(t *testing.T, seed uint64) {
		top := newCluster(t, seed, 3, 3).nodes[0].topology()
		if top.AssignedSlots() != slots.Count || len(top.Shards) != 3 || len(top.Voters) != 5 {
			t.Errorf("%d slots, %d shards, %d voters", top.AssignedSlots(), len(top.Shards), len(top.Voters))
		}
	})
}

func TestAnyTreeOfMeetsMakesOneCluster(t *testing.T) {
	seeds(t, 80, func(t *testing.T, seed uint64) {
		w := newWorld(t, seed, 8)
		w.faulty = seed%2 == 0
		for _, i := range w.rng.Perm(len(w.nodes) - 1) {
			a, b := w.nodes[i+1], w.nodes[w.rng.IntN(i+1)]
			if w.rng.IntN(2) == 0 {
				a, b = b, a
			}
			a.meet(b)
			w.run(time.Duration(w.rng.IntN(300)) * time.Millisecond)
		}
		w.settle(w.nodes...)
	})
}

func TestASentinelNameOutlastsAnyMeet(t *testing.T) {
	seeds(t, 12, func(t *testing.T, seed uint64) {
		w := newWorld(t, seed, 4)
		named := w.nodes[0]
		named.must(topology.NameSentinel{Name: "orders"})
		w.nodes[2].meet(w.nodes[3])
		w.settle(w.nodes[2:]...)
		named.meet(w.nodes[1+seed%2])
		w.run(time.Second)
		w.nodes[2-seed%2].meet(named)
		w.settle(w.nodes...)
		if name := named.topology().Sentinel; name != "orders" {
			t.Errorf("the name is %q", name)
		}
	})
}

func TestMeetKeepsTryingAnUnreachableNode(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.nodes[1].kill()
	w.nodes[0].meet(w.nodes[1])
	w.run(time.Minute)
	w.nodes[1].start()
	w.settle(w.nodes...)
}

func TestMeetFreesANodeWhoseSponsorDied(t *testing.T) {
	w := newCluster(t, 1, 2, 0)
	n, other := w.add(""), w.add("")
	n.meet(w.nodes[0])
	w.until("it applies", func() bool { return n.disk.Joining.Address != "" })
	w.nodes[0].kill()
	w.nodes[1].kill()
	w.run(10 * time.Second)
	n.meet(other)
	w.settle(n, other)
}

func TestOverlappingSlotsAreRefused(t *testing.T) {
	seeds(t, 4, func(t *testing.T, seed uint64) {
		w := newWorld(t, seed, 2)
		for _, n := range w.nodes {
			n.must(topology.AddSlots{Node: n.id(), Slots: span(5, 9)})
		}
		w.nodes[0].meet(w.nodes[1])
		w.run(3 * time.Second)
		for _, n := range w.nodes {
			if len(n.topology().Nodes) != 1 || len(n.core.meetings) > 0 {
				t.Errorf("%d nodes, %d meetings", len(n.topology().Nodes), len(n.core.meetings))
			}
			n.must(topology.FlushSlots{Node: n.id()})
		}
	})
}

func TestTwoClustersWithSlotsDoNotMerge(t *testing.T) {
	w := newWorld(t, 1, 4)
	for i, pair := range [][]*node{w.nodes[:2], w.nodes[2:]} {
		pair[0].must(topology.AddSlots{Node: pair[0].id(), Slots: span(i, i)})
		pair[0].meet(pair[1])
		w.settle(pair...)
	}
	w.nodes[1].meet(w.nodes[2])
	w.run(3 * time.Second)
	w.settle(w.nodes[:2]...)
	w.settle(w.nodes[2:]...)
}

func TestNodeThatMissedADissolutionFollows(t *testing.T) {
	w := newCluster(t, 1, 2, 0)
	empty := []*node{w.add(""), w.add(""), w.add("")}
	empty[1].meet(empty[0])
	empty[2].meet(empty[0])
	w.settle(empty...)
	empty[2].kill()
	empty[0].meet(w.nodes[0])
	w.settle(w.without(empty[2])...)
	empty[2].start()
	w.settle(w.nodes...)
}

func TestForgottenNodeStaysOutUntilMeet(t *testing.T) {
	for size := 2; size <= 6; size++ {
		for victim := range size {
			w := newCluster(t, uint64(size), 1, size-1)
			gone := w.nodes[victim]
			rest := w.without(gone)
			for _, n := range rest {
				n.must(topology.Forget{Node: gone.id()})
			}
			w.run(5 * time.Second)
			w.settle(rest...)
			w.settle(gone)
			if gone.core.Leftover() != (victim > 0) {
				t.Errorf("node %d of %d: leftover is %t", victim, size, gone.core.Leftover())
			}
			rest[0].meet(gone)
			w.settle(w.nodes...)
		}
	}
}

func TestNodeForgottenWhileDownLearnsOfIt(t *testing.T) {
	w := newCluster(t, 1, 3, 3)
	gone := w.nodes[4]
	gone.kill()
	w.nodes[0].must(topology.Forget{Node: gone.id()})
	gone.start()
	w.settle(gone)
	w.settle(w.without(gone)...)
}

func TestForgetKeepsALiveMajority(t *testing.T) {
	seeds(t, 6, func(t *testing.T, seed uint64) {
		w := newCluster(t, seed, 3, 0)
		w.nodes[2].kill()
		w.run(nodeTimeout)
		w.nodes[0].must(topology.Forget{Node: w.nodes[1].id()})
		w.nodes[0].must(topology.Forget{Node: w.nodes[2].id()})
		w.settle(w.nodes[0])
	})
}

func TestOneProposalForgetsSeveralVoters(t *testing.T) {
	seeds(t, 12, func(t *testing.T, seed uint64) {
		w := newCluster(t, seed, 6, 0)
		last := w.nodes[seed%6]
		var changes []topology.Change
		for _, n := range w.without(last) {
			changes = append(changes, topology.Forget{Node: n.id()})
		}
		last.must(changes...)
		for _, n := range w.nodes {
			w.settle(n)
		}
	})
}

func TestResetVoterReturnsUnderAFreshRaftID(t *testing.T) {
	w := newCluster(t, 1, 3, 0)
	n := w.leader()
	before := n.topology().RaftID(n.id())
	if err := n.core.Reset(w.now, false); err != nil {
		t.Fatal(err)
	}
	w.run(2 * time.Second)
	w.settle(n)
	w.without(n)[0].meet(n)
	w.settle(w.nodes...)
	if after := n.topology().RaftID(n.id()); after <= before {
		t.Errorf("raft id %d, then %d", before, after)
	}
}

func TestAReplicaForgottenBesideADeadMasterOwnsItsKeys(t *testing.T) {
	w := newCluster(t, 1, 3, 3)
	master, replica, other := w.nodes[0], w.nodes[3], w.nodes[1]
	master.kill()
	w.until("the master is flagged", func() bool { return other.topology().Node(master.id()).Failed })
	other.must(topology.Forget{Node: replica.id()})
	if w.settle(replica); replica.core.Leftover() {
		t.Error("they count as a mere copy")
	}
}
