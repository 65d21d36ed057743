package topology

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"shoal/slots"
)

// addressed is sample, with the nodes a, b, e and r at the ports 1 to 4.
func addressed(t *testing.T) *Topology {
	top := sample(t)
	for i, node := range top.Nodes {
		top = apply(t, top, Announce{node.ID, Profile{IP: "h", Port: i + 1}})
	}
	return top
}

func applyAt(t *testing.T, from *Topology, at int64, changes ...Change) *Topology {
	t.Helper()
	return apply(t, from, changes...).Recorded(from, at, changes...)
}

func promotion(top *Topology, id NodeID, reason string) Promote {
	return Promote{Basis: top.ShardOf(id).Basis(), Candidate: top.Node(id).Member(), Force: true, Reason: reason}
}

func TestEventsTellWhatHappenedAndWhy(t *testing.T) {
	top := addressed(t)
	top = applyAt(t, top, 1, opening(top, "j", "a", "e", span(10, 19)))
	top = applyAt(t, top, 2, promotion(top, "r", "it died"))
	top = applyAt(t, top, 3, MarkFailed{"a", true})
	for i, at := range []int64{4, 5, 5 + maxEventPause} {
		top = applyAt(t, top, at, AssignSlot{Slot: 100 + slots.Slot(i), To: "of-e", From: top.ShardOf("b").Tenure()})
	}
	top = applyAt(t, top, 70_000, MarkFailed{"a", false}, Forget{"b"})
	want := []Event{
		{Kind: FailedOver, At: 2, Node: "h:4", From: "h:1", Reason: "it died"},
		{Kind: Silent, At: 3, Node: "h:1"},
		{Kind: Reassigned, At: 5, Node: "h:3", From: "h:2", Slots: span(100, 101)},
		{Kind: Reassigned, At: 5 + maxEventPause, Node: "h:3", From: "h:2", Slots: span(102, 102)},
		{Kind: Removed, At: 70_000, Node: "h:2", ID: "b"},
		{Kind: Returned, At: 70_000, Node: "h:1"},
	}
	if diff := cmp.Diff(want, top.Events); diff != "" {
		t.Error(diff)
	}
	if ended := top.EndedMigration("j"); ended.Ended != 2 {
		t.Errorf("the migration that the failover ended: %+v", ended)
	}
}

func TestAFlappingNodeHidesNoFailover(t *testing.T) {
	top := addressed(t)
	for i := range int64(100) {
		top = applyAt(t, top, 1+i, promotion(top, "r", ""))
	}
	for i := range int64(100) {
		top = applyAt(t, top, 200+i, MarkFailed{"b", i%2 == 0})
	}
	if len(top.Events) != maxFailovers+2*maxEventsOfKind || top.Events[0].At != 101-maxFailovers {
		t.Errorf("%d events, from %+v", len(top.Events), top.Events[0])
	}
}

func TestRecordingChangesNothingElse(t *testing.T) {
	for seed := range uint64(10) {
		rng, top := rand.New(rand.NewPCG(seed, 0)), lone("n0")
		for at := range int64(200) {
			change := randomChange(rng, top)
			next, err := top.Apply(change)
			if err != nil || next == top {
				continue
			}
			before := text(t, []*Topology{top, next})
			recorded := next.Recorded(top, 1+at, change)
			if text(t, []*Topology{top, next}) != before || recorded.Version != next.Version ||
				!slices.IsSortedFunc(recorded.Events, func(a, b Event) int { return int(a.At - b.At) }) {
				t.Fatalf("seed %d: after %+v: %+v", seed, change, recorded)
			}
			top = recorded
		}
	}
}
