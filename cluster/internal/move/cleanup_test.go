package move

import (
	"slices"
	"testing"
	"time"

	"shoal/internal/topology"
)

func TestACopyIsStruckOutOnlyAfterADropHasPassedTheGate(t *testing.T) {
	facts := Facts{Self: "a", Leads: 1, Topology: &topology.Topology{
		Nodes:  []topology.Node{{ID: "a", Shard: "s"}},
		Shards: []topology.Shard{{ID: "s", Epoch: 1, Master: "a", Leftover: topology.SlotSet{{First: 1, Last: 2}}}},
	}}
	var m Machine
	step := func() []Effect {
		facts.Now += time.Second
		effects, _ := m.Step(facts)
		return effects
	}
	step()
	for _, passedGate := range []bool{false, true} {
		effects := step()
		if len(effects) != 1 {
			t.Fatalf("got %+v, want one drop", effects)
		}
		if _, ok := effects[0].(Drop); !ok {
			t.Fatalf("got %+v, want a drop", effects)
		}
		m.Dropped(passedGate)
	}
	want := []Effect{Propose{topology.ClearLeftover{Shard: "s", Epoch: 1}}}
	if got := step(); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
