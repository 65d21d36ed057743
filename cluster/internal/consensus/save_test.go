package consensus

import (
	"errors"
	"slices"
	"testing"
	"time"

	"shoal/internal/topology"
)

func promotion(t *topology.Topology, id topology.NodeID) topology.Promote {
	return topology.Promote{Basis: t.ShardOf(id).Basis(), Candidate: t.Node(id).Member(), Force: true}
}

func TestAMasterThatCannotSaveHandsOverAndLearnsIt(t *testing.T) {
	seeds(t, 18, func(t *testing.T, seed uint64) {
		// The seeds make it the leader, another voter, and a node without a vote.
		w := newCluster(t, seed, 4, 4)
		master, heir := w.nodes[seed%4], w.nodes[4+seed%4]
		master.diskFull = true
		master.must(promotion(master.topology(), heir.id()))
		if !master.core.Topology().IsMaster(heir.id()) || master.core.saveErr == nil || master.core.voter != nil {
			t.Errorf("it has version %d, the error %v, and votes: %t", master.core.Topology().Version, master.core.saveErr, master.core.voter != nil)
		}
		w.until("another has its seat", func() bool { return heir.topology().RaftID(master.id()) == 0 && len(heir.topology().Voters) == 5 })
		master.diskFull = false
		w.recovers()
	})
}

func TestALeaderWhoseDiskHangsIsReplacedWithinANodeTimeout(t *testing.T) {
	seeds(t, 10, func(t *testing.T, seed uint64) {
		w := newCluster(t, seed, 3, 0)
		leader := w.leader()
		leader.diskFull, leader.hangsFor = true, 5*nodeTimeout
		start := w.now
		if w.without(leader)[0].must(topology.DeleteSlots{Slots: span(1, 1)}); w.now-start > nodeTimeout {
			t.Errorf("a change took %v of virtual time", w.now-start)
		}
		w.until("it has learned of the change", func() bool { return leader.core.Topology().Owner(1) == nil })
		leader.diskFull = false
		w.recovers(1)
	})
}

func TestVotersThatCannotSaveCommitNothing(t *testing.T) {
	for _, size := range []int{1, 2, 3} {
		w := newCluster(t, 1, size, 0)
		leader := w.leader()
		leader.diskFull, w.voters()[0].diskFull = true, true
		if err := leader.propose(topology.DeleteSlots{Slots: span(1, 1)}); !errors.Is(err, ErrNoMajority) {
			t.Errorf("%d nodes: got %v", size, err)
		}
		for _, n := range w.nodes {
			if n.core.Topology().Owner(1) == nil {
				t.Errorf("%d nodes: one acts on the change", size)
			}
		}
		if leader.core.TakeOver(w.now) == nil || leader.core.Reset(w.now, false) == nil {
			t.Errorf("%d nodes: it takes over or resets", size)
		}
		for _, n := range w.nodes {
			n.diskFull = false
		}
		w.recovers()
	}
}

func TestANodeThatCannotSaveTakesNoOffice(t *testing.T) {
	w := newCluster(t, 1, 3, 3)
	n := w.nodes[3]
	n.diskFull = true
	w.run(time.Second)
	if err := n.propose(promotion(n.topology(), n.id())); !errors.Is(err, ErrNoMajority) {
		t.Errorf("its own promotion ends in %v", err)
	}
	w.nodes[0].must(promotion(n.topology(), n.id()))
	if w.run(nodeTimeout); n.core.Topology().IsMaster(n.id()) {
		t.Error("it acts as master on what it has not saved")
	}
	n.diskFull = false
	w.until("it is master", func() bool { return n.core.Topology().IsMaster(n.id()) && n.topology().IsMaster(n.id()) })
}

func TestOnlyNewsOfOtherShardsIsSavedLater(t *testing.T) {
	seeds(t, 10, func(t *testing.T, seed uint64) {
		w := newCluster(t, seed, 4, 4)
		w.run(time.Second)
		master := w.nodes[seed%4]
		own, before := master.topology().ShardOf(master.id()), master.topology().Version
		slot := own.Slots[0].First
		master.must(topology.MarkSlot{Node: master.id(), Slot: slot, Peer: w.nodes[(seed+1)%4].id()})
		saved := map[topology.NodeID]bool{}
		w.until("all have applied it", func() bool {
			for _, n := range w.nodes {
				if _, seen := saved[n.id()]; !seen && n.core.Topology().Version > before {
					saved[n.id()] = n.topology().Version > before
				}
			}
			return len(saved) == len(w.nodes)
		})
		for _, n := range w.nodes {
			// A voter that lags gets the entry and its commit at once, and saves both.
			concerned := n.topology().Node(n.id()).Shard == own.ID
			if saved[n.id()] != concerned && (concerned || n.core.voter == nil) {
				t.Errorf("a node of the shard (%t) had saved it when it applied it: %t", concerned, saved[n.id()])
			}
		}
		other := w.nodes[4+(seed+1)%4]
		if other.core.Stop(); other.topology().Version == before {
			t.Error("a node has stopped without saving it")
		}
		other.kill()
		other.start()
		// The voters' logs have it, so it outlasts a crash of all.
		if seed%2 == 0 {
			for _, n := range w.nodes {
				n.kill()
				n.start()
			}
		}
		w.until("all have saved it", func() bool {
			return !slices.ContainsFunc(w.nodes, func(n *node) bool { return len(n.topology().Shard(own.ID).Marks) == 0 })
		})
	})
}
