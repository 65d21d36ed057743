package shard

import (
	"testing"
	"time"

	"shoal/internal/topology"
)

// settle steps a machine whose tasks end at once, and commits what it proposes.
func settle(m *Machine, topo *topology.Topology, facts Facts) *topology.Topology {
	for range 10 {
		effects, _ := m.Step(0, facts)
		for _, effect := range effects {
			if p, ok := effect.(Propose); ok {
				if next, err := topo.Apply(p.Changes(1)...); err == nil {
					topo = next
				}
			}
		}
		m.Observe(m.id, topo)
	}
	return topo
}

func withReplica(t *testing.T, lone *topology.Topology, changes ...topology.Change) *topology.Topology {
	t.Helper()
	b := topology.Lone("b", topology.Node{ID: "b", Shard: "other"}, 0)
	topo, err := lone.Apply(append([]topology.Change{topology.Join{Node: b.Nodes[0], Shard: b.Shards[0]}, topology.Replicate{Node: "b", Master: "a"}}, changes...)...)
	if err != nil {
		t.Fatal(err)
	}
	return topo
}

func TestACopyThatHasLedAloneRanksLastInItsCluster(t *testing.T) {
	lone := topology.Lone("a", topology.Node{ID: "a", Shard: "s"}, 0)
	joined := withReplica(t, lone, topology.SetInSync{Basis: lone.Shards[0].Basis(), Master: topology.Member{ID: "a"}, Replicas: []topology.Member{{ID: "b"}}})
	m := New(Config{NodeTimeout: time.Second}, "a", Stored{Lineage: "same", Led: Term{"s", 1}}, lone)
	facts := Facts{Lineage: "same", CaughtUp: true, Data: Rank{true, 2, 14}}
	if settle(m, lone, facts); m.Status().Leads != 2 {
		t.Fatalf("alone it has %+v", m.Status())
	}

	m.Observe("a", joined)
	joined = settle(m, joined, facts)
	if status, set := m.Status(), joined.Shards[0].InSync; status.Leads != 0 || !status.Forked || len(set) != 1 || set[0].ID != "b" {
		t.Errorf("it has %+v, and the set is %v", status, set)
	}
	if m.facts.Data.Compare(Rank{true, 1, 1}) >= 0 {
		t.Errorf("its data ranks %v", m.facts.Data)
	}
}

func TestANewNodeMayJoinBeforeItHasLoaded(t *testing.T) {
	lone := topology.Lone("a", topology.Node{ID: "a", Shard: "s", Incarnation: 1}, 0)
	m := New(Config{NodeTimeout: time.Second}, "a", Stored{}, lone)
	joined := withReplica(t, lone)
	m.Observe("a", joined)
	if after := settle(m, joined, Facts{Lineage: "first"}); m.Status().Leads != 1 || after != joined {
		t.Errorf("it has %+v, in %+v", m.Status(), after.Shards)
	}
}

func TestAnOriginalDoesNotLeadTheEpochOfItsTwin(t *testing.T) {
	lone := topology.Lone("a", topology.Node{ID: "a", Shard: "s", Profile: topology.Profile{IP: "10.0.0.1", BusPort: 1}}, 0)
	m := New(Config{NodeTimeout: time.Second, BusAddress: "10.0.0.1:1"}, "a", Stored{}, lone)
	facts := Facts{Lineage: "first", CaughtUp: true}
	topo := withReplica(t, settle(m, lone, facts))
	m.Observe("a", topo)
	if settle(m, topo, facts); m.Status().Leads != 1 {
		t.Fatalf("before the twin it has %+v", m.Status())
	}

	topo, err := topo.Apply(
		topology.Announce{Node: "a", Profile: topology.Profile{IP: "10.0.0.2", BusPort: 1}},
		topology.Promote{Basis: topo.Shards[0].Basis(), Candidate: topology.Member{ID: "a"}},
	)
	if err != nil {
		t.Fatal(err)
	}
	m.Observe("a", topo)
	if after := settle(m, topo, facts); m.Status().Leads != 0 || after != topo {
		t.Errorf("without a word from its replica it has %+v, in %+v", m.Status(), after.Shards)
	}
}
