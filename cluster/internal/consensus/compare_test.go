package consensus

import (
	"slices"
	"testing"
	"time"

	"shoal/internal/topology"
	"shoal/slots"
)

// restore restarts the node from an earlier state of its disk.
func (n *node) restore(old State) {
	n.kill()
	n.disk = old
	n.start()
}

func (w *world) voters() (voters []*node) {
	leader := w.leader()
	for _, n := range w.without(leader) {
		if leader.topology().RaftID(n.id()) != 0 {
			voters = append(voters, n)
		}
	}
	return append(voters, leader)
}

// free commits that a slot has no owner, and waits until the running nodes know it.
func (w *world) free(slot int) {
	w.t.Helper()
	w.leader().must(topology.DeleteSlots{Slots: span(slot, slot)})
	w.until("all know it", func() bool {
		return !slices.ContainsFunc(w.nodes, func(n *node) bool { return n.core != nil && n.topology().Owner(slots.Slot(slot)) != nil })
	})
}

// recovers requires that the nodes agree again, with what free committed, and can commit more.
func (w *world) recovers(freed ...int) {
	w.t.Helper()
	w.settle(w.nodes...)
	w.free(slots.Count - 1)
	for i, n := range w.nodes {
		for _, slot := range freed {
			if n.topology().Owner(slots.Slot(slot)) != nil {
				w.t.Errorf("node %d has lost the change to slot %d", i, slot)
			}
		}
	}
}

func TestAVoterThatLacksWhatItAcknowledgedGivesUpItsRaftID(t *testing.T) {
	seeds(t, 12, func(t *testing.T, seed uint64) {
		w := newCluster(t, seed, 3, int(seed%4))
		n := w.voters()[0]
		old, seat := n.disk, n.disk.Seat.RaftID
		w.free(1)
		w.run(100 * time.Millisecond)
		n.restore(old)
		if seed%3 == 0 { // With no answer to go by, a heartbeat tells.
			n.core.startRaft(elders{})
			w.wire = nil
		}
		w.until("the raft id is gone", func() bool { return w.leader().topology().RaftID(n.id()) != seat })
		w.recovers(1)
	})
}

func TestARestartedVoterKeepsItsSeat(t *testing.T) {
	w := newCluster(t, 1, 3, 3)
	before := w.leader().topology().Voters
	for i, n := range w.voters() {
		n.kill()
		w.free(i)
		n.start()
		if took := w.until("it votes", func() bool { return n.core.voter != nil }); took > electionTimeout {
			t.Errorf("it took %v of virtual time", took)
		}
	}
	if w.recovers(); !slices.Equal(w.leader().topology().Voters, before) {
		t.Errorf("the voters were %v, and are %v", before, w.leader().topology().Voters)
	}
}

func TestAVoterComparesWithAReleaseThatTellsNoStanding(t *testing.T) {
	w := newCluster(t, 1, 3, 0)
	for _, n := range w.nodes {
		n.profile.Level = topology.LevelSentinel
		n.core.Configure(Settings{Profile: n.profile, NodeTimeout: nodeTimeout})
	}
	w.run(time.Second)
	n := w.voters()[0]
	n.restore(n.disk)
	if took := w.until("it votes", func() bool {
		w.wire = slices.DeleteFunc(w.wire, func(p packet) bool { return p.message.Standing != nil })
		return n.core.voter != nil
	}); took > electionTimeout {
		t.Errorf("it took %v of virtual time", took)
	}
}

func TestAnOldCopyThatIsNeededForTheMajorityServesUntilItIsDismissed(t *testing.T) {
	seeds(t, 10, func(t *testing.T, seed uint64) {
		w := newCluster(t, seed, 3, 0)
		voters := w.voters()
		old := voters[0].disk
		voters[1].kill()
		w.free(1)
		voters[0].restore(old)
		w.run(2 * nodeTimeout)
		w.free(2)
		voters[1].start()
		w.recovers(1, 2)
	})
}

func TestOneNodeThatHasACommitIsEnough(t *testing.T) {
	for _, size := range []int{2, 3, 4, 6} {
		for keeper := range size {
			w := newCluster(t, uint64(keeper), size, 0)
			var old []State
			for _, n := range w.nodes {
				old = append(old, n.disk)
			}
			w.free(1)
			for i, n := range w.nodes {
				if i != keeper {
					n.kill()
					n.disk = old[i]
				}
			}
			for _, n := range w.without(w.nodes[keeper]) {
				n.start()
			}
			w.recovers(1)
		}
	}
}

// lagging returns three voters, all down: the first is an old copy, the second missed
// the commit that freed slot 1, and the third has it.
func lagging(t *testing.T, seed uint64) (*world, []*node) {
	w := newCluster(t, seed, 3, 0)
	voters := w.voters()
	old := voters[0].disk
	voters[1].kill()
	w.free(1)
	voters[0].kill()
	voters[2].kill()
	voters[0].disk = old
	return w, voters
}

func TestABareMajorityOfRestartedVotersWaitsForTheRest(t *testing.T) {
	seeds(t, 5, func(t *testing.T, seed uint64) {
		w, voters := lagging(t, seed)
		voters[0].start()
		voters[1].start()
		w.run(5 * nodeTimeout)
		voters[2].start()
		w.recovers(1)
	})
}

func TestTheOnlyVoterWaitsForTheOtherNode(t *testing.T) {
	w := newCluster(t, 1, 1, 1)
	voter := w.leader()
	other, old := w.without(voter)[0], voter.disk
	voter.restore(old) // so that the other has heard a later term
	w.free(1)
	other.kill()
	voter.restore(old)
	w.run(5 * nodeTimeout)
	other.start()
	w.recovers(1)
}

func TestAHistoryThatWasOutOfReachIsReportedAndNotOverwritten(t *testing.T) {
	seeds(t, 5, func(t *testing.T, seed uint64) {
		w, voters := lagging(t, seed)
		w.forks = true
		voters[0].start()
		voters[1].start()
		w.free(2)
		voters[2].start()
		w.until("the sides report the split", func() bool { return voters[2].core.Split() && w.leader().core.Split() })
		w.leader().must(topology.DeleteSlots{Slots: span(3, 3)})
		if w.run(5 * nodeTimeout); voters[2].topology().Owner(1) != nil || !voters[2].core.Split() {
			t.Errorf("slot 1 is with %v, and split is %t", voters[2].topology().Owner(1), voters[2].core.Split())
		}
		if err := voters[2].core.Reset(w.now, false); err != nil {
			t.Fatal(err)
		}
		voters[2].meet(voters[0])
		w.settle(w.nodes...)
	})
}

func TestAnOldCopyElectsNobodyWhoLacksWhatALiveVoterHasLogged(t *testing.T) {
	seeds(t, 20, func(t *testing.T, seed uint64) {
		w := newCluster(t, seed, 5, 0)
		voters := w.voters()
		stale, witness, leader := voters[0], voters[1], voters[4]
		old := stale.disk
		voters[2].side, voters[3].side = 1, 1
		leader.must(topology.DeleteSlots{Slots: span(1, 1)})
		w.wire = nil // Only the leader knows that it has committed.
		leader.kill()
		voters[2].side, voters[3].side = 0, 0
		stale.restore(old)
		witness.core.voter.retiring = true
		w.run(nodeTimeout / 2)
		for range 20 { // It is heard, and too slow to win.
			witness.core.voter.retiring = false
			witness.core.Tick(w.now)
			witness.core.voter.retiring = true
			w.wire = slices.DeleteFunc(w.wire, func(p packet) bool { return p.from == witness && p.to != stale })
			w.run(100 * time.Millisecond)
		}
		witness.core.voter.retiring = false
		w.free(2)
		leader.start()
		w.recovers(1, 2)
	})
}

func TestAnOldCopyVotesInNoTermTwice(t *testing.T) {
	w := newCluster(t, 1, 3, 0)
	n := w.voters()[0]
	old := n.disk
	w.leader().restore(w.leader().disk)
	w.recovers()
	term := n.disk.Seat.Term
	n.restore(old)
	w.until("it votes", func() bool { return n.core.voter != nil })
	if seat := n.disk.Seat; term == old.Seat.Term || seat.Term != term || seat.Vote != seat.RaftID {
		t.Errorf("from term %d of %d, it has come to %+v", old.Seat.Term, term, seat)
	}
}

func TestACopyFromBeforeJoiningRejoins(t *testing.T) {
	for _, size := range []int{2, 3, 6} {
		for victim := range size {
			w := newWorld(t, uint64(size), size)
			n := w.nodes[victim]
			old := n.disk
			for _, other := range w.nodes[1:] {
				other.meet(w.nodes[0])
			}
			w.settle(w.nodes...)
			w.nodes[0].must(topology.AddSlots{Node: w.nodes[0].id(), Slots: span(0, slots.Count-1)})
			w.free(1)
			w.forks = true // It cannot know that it is not alone.
			n.restore(old)
			n.core.Propose(w.now, nodeTimeout, topology.BumpEpoch{Node: n.id()})
			if w.recovers(1); n.topology().Owner(0) == nil || slices.ContainsFunc(w.nodes, func(n *node) bool { return n.core.Split() }) {
				t.Errorf("node %d of %d: slot 0 is with %v, or a split is reported", victim, size, n.topology().Owner(0))
			}
		}
	}
}

func TestCopiesFromAnEarlierGenerationRejoin(t *testing.T) {
	seeds(t, 5, func(t *testing.T, seed uint64) {
		w := newCluster(t, seed, 3, 3)
		var old []State
		for _, n := range w.nodes {
			old = append(old, n.disk)
		}
		for _, n := range w.nodes[:4] {
			n.kill()
		}
		takeOver(w.nodes[4])
		w.free(1)
		for i, n := range w.nodes[:5] {
			n.restore(old[i])
		}
		w.recovers(1)
	})
}

// Each round commits under faults, then gives old copies from any earlier round to
// any nodes but one that has all of it. The world checks that no version forks.
func TestOldCopiesAndBadDisksLoseNoCommittedChange(t *testing.T) {
	seeds(t, 21, func(t *testing.T, seed uint64) {
		w := newCluster(t, seed, 2+int(seed%7), 0)
		copies, freed := map[*node][]State{}, []int{}
		pick := func() *node { return w.nodes[w.rng.IntN(len(w.nodes))] }
		for round := range 6 {
			w.faulty = true
			for i := range 6 {
				for _, n := range w.nodes {
					copies[n] = append(copies[n], n.disk)
				}
				switch n, slot, die := pick(), 6*round+i, w.rng.IntN(5); {
				case n.core == nil:
					n.start()
				case die == 0:
					n.diskFull = false
					n.kill()
				case die == 1:
					n.diskFull = !n.diskFull
				case n.propose(topology.DeleteSlots{Slots: span(slot, slot)}) == nil:
					freed = append(freed, slot)
				}
				w.run(time.Duration(w.rng.IntN(1500)) * time.Millisecond)
			}
			w.faulty = false
			for _, n := range w.nodes {
				if n.diskFull = false; n.core == nil {
					n.start()
				}
			}
			w.recovers(freed...)
			w.run(time.Second)
			w.settle(w.nodes...)
			w.wire, w.faulty = nil, true
			victims := slices.DeleteFunc(w.without(pick()), func(*node) bool { return w.rng.IntN(3) == 0 })
			for _, n := range victims {
				n.kill()
			}
			for _, n := range victims {
				n.disk = copies[n][w.rng.IntN(len(copies[n]))]
				n.start()
			}
			w.run(2 * nodeTimeout)
		}
		w.faulty = false
		w.recovers(freed...)
	})
}
