package consensus

import (
	"slices"
	"testing"
	"time"

	"shoal/internal/topology"
)

func TestANodeThatMissedChangesCatchesUp(t *testing.T) {
	for _, test := range []struct {
		name            string
		missed          int
		readsSteps      bool
		wantsEverything bool
	}{
		{"by steps", 3, true, false},
		{"by the whole topology, once the steps are gone", maxSteps + 1, true, true},
		{"by the whole topology, if it cannot read the steps", 3, false, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newCluster(t, 1, 6, 0)
			leader := w.leader()
			late := w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.topology().RaftID(n.id()) == 0 })]
			late.core = nil
			for slot := range test.missed {
				leader.must(topology.DeleteSlots{Slots: span(slot, slot)})
			}
			late.start()
			gotEverything := false
			w.until("it has caught up", func() bool {
				w.wire = slices.DeleteFunc(w.wire, func(p packet) bool {
					gotEverything = gotEverything || p.to == late && p.message.Snapshot != nil
					return p.to == late && p.message.Step != nil && !test.readsSteps
				})
				return late.topology().Version == leader.topology().Version
			})
			if gotEverything != test.wantsEverything {
				t.Errorf("it was sent the whole topology: %t", gotEverything)
			}
		})
	}
}

// Commands such as CLUSTER NODES rely on this to show what another node has just committed.
func TestAnEmptyProposalEndsOnlyOnceTheNodeHasCaughtUp(t *testing.T) {
	w := newCluster(t, 1, 6, 0)
	for slot, n := range w.without(w.leader()) {
		n.side = 1
		w.leader().must(topology.DeleteSlots{Slots: span(slot, slot)})
		version := w.leader().topology().Version
		n.side = 0
		if n.must(); n.core.Topology().Version < version {
			t.Errorf("it has version %d of %d", n.core.Topology().Version, version)
		}
	}
}

func TestInALargeClusterOnlyNewsThatCannotWaitIsSentAtOnce(t *testing.T) {
	w := newCluster(t, 1, 25, 25)
	leader, others := w.leader(), slices.DeleteFunc(slices.Clone(w.nodes[25:]), func(n *node) bool { return n.core.voter != nil })
	mover, asker, idle := others[0], others[1], others[2]
	has := func(n *node) bool { return n.core.Topology().Version == leader.core.Topology().Version }
	afterABeat := func() {
		w.run(time.Second)
		w.until("a beat has gone", func() bool { return leader.core.leader.nextBeat > w.now+leader.core.beatInterval()-2*moment })
		w.run(6 * moment)
	}

	afterABeat()
	target := others[3].topology().ShardOf(others[3].id()).Master
	mover.must(topology.Replicate{Node: mover.id(), Master: target})
	if asker.must(); !has(others[3]) || !has(asker) || has(idle) {
		t.Errorf("the new shard has the change: %t, a node that asked: %t, and another: %t", has(others[3]), has(asker), has(idle))
	}
	if took := w.until("it has the change", func() bool { return has(idle) }); took > leader.core.beatInterval()+TickInterval {
		t.Errorf("it took %v", took)
	}

	afterABeat()
	asker.must(promotion(asker.topology(), asker.id()))
	if w.run(3 * moment); !has(idle) {
		t.Error("news of a failover was held back")
	}
}
