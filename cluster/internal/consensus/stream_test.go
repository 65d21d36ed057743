package consensus

import (
	"slices"
	"testing"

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
				w.wire = slices.DeleteFunc(w.wire, func(p arenaBuffer) bool {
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
