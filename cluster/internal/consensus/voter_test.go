package consensus

import (
	"errors"
	"slices"
	"testing"
	"time"

	"shoal/internal/topology"
	"shoal/slots"
)

func TestKilledLeaderIsReplacedAtOnce(t *testing.T) {
	seeds(t, 20, func(t *testing.T, seed uint64) {
		w := newCluster(t, seed, 3, 3)
		leader := w.leader()
		leader.kill()
		start := w.now
		w.without(leader)[seed%5].must(topology.DeleteSlots{Slots: span(1, 1)})
		if took := w.now - start; took > electionTimeout*3/4 {
			t.Errorf("a change took %v of virtual time", took)
		}
	})
}

func TestRetiringLeaderHandsOver(t *testing.T) {
	w := newCluster(t, 1, 3, 3)
	old := w.leader()
	if took := w.until("it has retired", func() bool { return old.core.Retire(w.now) }); took >= electionTimeout {
		t.Errorf("took %v of virtual time", took)
	}
	if leader := old.core.Leader(); leader == old.id() || leader == "" {
		t.Errorf("the leader is %q", leader)
	}
}

func TestDeadVotersAreReplacedOneAfterAnother(t *testing.T) {
	w := newCluster(t, 1, 4, 4)
	for range 3 {
		dead := w.leader()
		dead.kill()
		w.until("the voter is replaced", func() bool {
			top := w.leader().topology()
			return top.RaftID(dead.id()) == 0 && len(top.Voters) == 5 && top.Node(dead.id()).Failed
		})
	}
	for _, n := range w.nodes {
		if n.core == nil {
			n.start()
		}
	}
	w.settle(w.nodes...)
}

func TestVotersSurviveTheLossOfAZone(t *testing.T) {
	seeds(t, 5, func(t *testing.T, seed uint64) {
		w := newWorld(t, seed, 0)
		for _, zone := range []string{"a", "a", "a", "a", "a", "b", "b", "c", "c"} {
			w.add(zone).meet(w.nodes[0])
			w.settle(w.nodes...)
		}
		for _, n := range w.nodes[:5] {
			n.kill()
		}
		w.nodes[8].must(topology.AddSlots{Node: w.nodes[8].id(), Slots: span(0, 0)})
	})
}

func TestSpareReplicaMovesToAMasterWithNone(t *testing.T) {
	w := newCluster(t, 1, 3, 4)
	w.nodes[4].kill()
	w.until("the second master has a replica", func() bool {
		top := w.nodes[1].topology()
		return top.Node(w.nodes[4].id()).Failed && !slices.Contains(top.Unprotected(), top.ShardOf(w.nodes[1].id()))
	})
	w.nodes[5].kill()
	w.run(10 * nodeTimeout)
	if top := w.nodes[0].topology(); slices.Contains(top.Unprotected(), top.ShardOf(w.nodes[0].id())) {
		t.Error("the first master gave up its last replica")
	}
}

func TestMinorityCommitsNothing(t *testing.T) {
	w := newCluster(t, 1, 3, 3)
	n := w.leader()
	n.side = 1
	if err := n.propose(topology.FlushSlots{Node: w.nodes[0].id()}); !errors.Is(err, ErrNoMajority) {
		t.Errorf("got %v", err)
	}
	if since := w.now - n.core.LastQuorum(); since < nodeTimeout {
		t.Errorf("it claims a majority %v ago", since)
	}
	n.side = 0
	w.settle(w.nodes...)
	if assigned := n.topology().AssignedSlots(); assigned != slots.Count {
		t.Errorf("%d slots are assigned", assigned)
	}
}

func takeOver(n *node) {
	n.core.Survey(n.w.now)
	n.w.run(100 * time.Millisecond)
	top := n.topology()
	if err := n.core.TakeOver(n.w.now, topology.Promote{Basis: top.ShardOf(n.id()).Basis(), Candidate: n.core.Self(), Force: true}); err != nil {
		n.w.t.Fatal(err)
	}
}

func TestReturningNodesAdoptATakeover(t *testing.T) {
	seeds(t, 5, func(t *testing.T, seed uint64) {
		w := newCluster(t, seed, 3, 3)
		for _, n := range w.nodes[:4] {
			n.kill()
		}
		takeOver(w.nodes[4])
		w.nodes[5].must(topology.DeleteSlots{Slots: span(1, 1)})
		for _, n := range w.nodes[:2] {
			n.start()
		}
		w.run(time.Second)
		for _, n := range w.nodes[2:4] {
			n.start()
		}
		w.settle(w.nodes...)
		if !w.nodes[1].topology().IsMaster(w.nodes[4].id()) {
			t.Error("the old master does not know of the takeover")
		}
	})
}

func TestDivergedSidesReportTheSplitUntilOneIsReset(t *testing.T) {
	w := newCluster(t, 1, 3, 3)
	rebel := w.nodes[5]
	rebel.side = 1
	takeOver(rebel)
	w.nodes[0].must(topology.DeleteSlots{Slots: span(1, 1)})
	rebel.side = 0
	w.until("all report the split", func() bool {
		return !slices.ContainsFunc(w.nodes, func(n *node) bool { return !n.core.Split() })
	})
	if err := rebel.core.Reset(w.now, false); err != nil {
		t.Fatal(err)
	}
	rebel.meet(w.nodes[0])
	w.settle(w.nodes...)
	w.until("none reports it", func() bool {
		return !slices.ContainsFunc(w.nodes, func(n *node) bool { return n.core.Split() })
	})
}

// Every node gives itself slots that nobody else wants, under random faults.
func TestFaultsLoseNoCommittedChange(t *testing.T) {
	seeds(t, 30, func(t *testing.T, seed uint64) {
		w := newWorld(t, seed, 3+int(seed%6))
		for _, n := range w.nodes[1:] {
			n.meet(w.nodes[0])
		}
		w.settle(w.nodes...)
		w.faulty = true
		type claim struct {
			by     *node
			ticket Ticket
		}
		var claims []claim
		for range 60 {
			switch n := w.nodes[w.rng.IntN(len(w.nodes))]; {
			case n.core == nil:
				n.start()
			case n.side != 0:
				n.side = 0
			case w.rng.IntN(7) == 0:
				n.kill()
			case w.rng.IntN(6) == 0:
				n.side = 1
			case w.rng.IntN(5) == 0: // It dies in the middle of a save.
				n.diskFull = true
				n.core.Propose(w.now, nodeTimeout, topology.BumpEpoch{Node: n.id()})
				w.run(100 * time.Millisecond)
				n.kill()
				n.diskFull = false
			default:
				change := topology.AddSlots{Node: n.id(), Slots: span(len(claims), len(claims))}
				claims = append(claims, claim{n, n.core.Propose(w.now, nodeTimeout, change)})
			}
			w.run(time.Duration(w.rng.IntN(1000)) * time.Millisecond)
		}
		w.faulty = false
		for _, n := range w.nodes {
			if n.side = 0; n.core == nil {
				n.start()
			}
		}
		w.settle(w.nodes...)
		committed := 0
		for slot, c := range claims {
			if err, ended := c.by.results[c.ticket]; ended && err == nil {
				committed++
				if owner := w.nodes[0].topology().Owner(slots.Slot(slot)); owner == nil || owner.Master != c.by.id() {
					t.Errorf("slot %d was granted, and now belongs to %v", slot, owner)
				}
			}
		}
		if committed == 0 {
			t.Error("nothing was committed")
		}
	})
}

func TestVotersWithSlowDisksElectAndCommit(t *testing.T) {
	for _, saveTime := range []time.Duration{300 * time.Millisecond, 600 * time.Millisecond, time.Second} {
		t.Run(saveTime.String(), func(t *testing.T) {
			seeds(t, 10, func(t *testing.T, seed uint64) {
				w := newCluster(t, seed, 3, 3)
				old := w.leader()
				w.saveTime = saveTime
				old.kill()
				observer := w.without(old)[0]
				w.until("the new leader has committed the death", func() bool { return observer.topology().Node(old.id()).Failed })
			})
		})
	}
}
