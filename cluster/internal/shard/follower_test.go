package shard

import (
	"slices"
	"testing"
	"time"

	"shoal/internal/replication/replog"
	"shoal/internal/topology"
)

// Under steady writes a replica is never level with the log, so it joins from a
// little behind (rule 2).
func TestAJoinerIsProposedOnlyOnceItHasAllThatWasReleased(t *testing.T) {
	replica := topology.Lone("b", topology.Node{ID: "b", Shard: "other"}, 0)
	lone := topology.Lone("a", topology.Node{ID: "a", Shard: "s"}, 0)
	topo, err := lone.Apply(
		topology.Join{Node: replica.Nodes[0], Shard: replica.Shards[0]},
		topology.Replicate{Node: "b", Master: "a"},
	)
	if err != nil {
		t.Fatal(err)
	}
	m := New(Config{NodeTimeout: 2 * time.Second}, "a", Stored{}, lone)
	for m.Status().Leads == 0 {
		m.Step(0, Facts{Lineage: "same"})
	}
	m.Observe("a", topo)
	var now Time
	var awaited, proposed bool
	for _, step := range []struct {
		after             time.Duration
		acked, end        replog.Position
		awaited, proposed bool
	}{
		{acked: 0, end: 100},
		{acked: 0, end: 100},
		{after: 100 * time.Millisecond, acked: 50, end: 150},
		{after: 100 * time.Millisecond, acked: 100, end: 200}, // 200 ms behind
		{after: 10 * time.Millisecond, acked: 200, end: 300, awaited: true},
		{acked: 300, end: 310, awaited: true}, // 310 may have left before the gate closed
		{acked: 310, end: 400, awaited: true, proposed: true},
	} {
		now += step.after
		m.Receive(now, "b", Message{Kind: Echo, Term: Term{"s", 1}, Sent: now, Lease: time.Second})
		effects, _ := m.Step(now, Facts{Lineage: "same", LogEnd: step.end, Links: []Progress{{Replica: topology.Member{ID: "b"}, Acked: step.acked}}})
		awaited = awaited || slices.ContainsFunc(effects, is[Await])
		proposed = proposed || slices.ContainsFunc(effects, is[Propose])
		if awaited != step.awaited || proposed != step.proposed {
			t.Fatalf("at %+v: awaited %v, proposed %v", step, awaited, proposed)
		}
	}
}

func is[T Effect](e Effect) bool {
	_, ok := e.(T)
	return ok
}
