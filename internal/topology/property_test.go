package topology

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"shoal/slots"
)

func randomSet(rng *rand.Rand) SlotSet {
	ranges := make([]slots.Range, rng.IntN(4))
	for i := range ranges {
		first := slots.Slot(slots.Count - 1 - rng.IntN(40))
		ranges[i] = slots.Range{First: first, Last: min(slots.Count-1, first+slots.Slot(rng.IntN(8)))}
	}
	return NewSlotSet(ranges...)
}

func TestSlotSetAlgebra(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		a, b := randomSet(rng), randomSet(rng)
		union, both, rest := a.Union(b), a.Intersect(b), a.Minus(b)
		for s := range (slots.Range{First: slots.Count - 50, Last: slots.Count - 1}).All() {
			inA := slices.ContainsFunc(a, func(r slots.Range) bool { return r.First <= s && s <= r.Last })
			inB := b.Has(s)
			if a.Has(s) != inA || union.Has(s) != (inA || inB) || both.Has(s) != (inA && inB) || rest.Has(s) != (inA && !inB) {
				t.Fatalf("slot %d of %v and %v: union %v, intersection %v, difference %v", s, a, b, union, both, rest)
			}
		}
		if !union.valid() || !both.valid() || !rest.valid() {
			t.Fatalf("not in normal form: %v, %v, %v", union, both, rest)
		}
	}
}

func randomChange(rng *rand.Rand, t *Topology) Change {
	id := func() NodeID { return NodeID(fmt.Sprint("n", rng.IntN(7))) }
	node, shard := &t.Nodes[rng.IntN(len(t.Nodes))], &t.Shards[rng.IntN(len(t.Shards))]
	slot, own := slots.Slot(slots.Count-1-rng.IntN(20)), t.Shard(node.Shard)
	origin := fmt.Sprint(rng.Uint32())
	newcomer := Lone(ClusterID(origin), Node{ID: id(), Incarnation: Incarnation(rng.IntN(9)), Shard: ShardID(origin)}, 0)
	changes := []Change{
		joinOf(newcomer), joinOf(newcomer), Forget{id()}, Replicate{id(), id()}, Appoint{id()}, Dismiss{id()},
		Announce{id(), Profile{IP: origin}}, MarkFailed{id(), rng.IntN(2) == 0},
		AddSlots{id(), randomSet(rng)}, DeleteSlots{randomSet(rng)}, FlushSlots{id()},
		AssignSlot{slot, node.Shard, shard.Tenure()}, MarkSlot{id(), slot, rng.IntN(2) == 0, id()}, ClearMark{id(), slot},
		ClearLeftover{shard.ID, shard.Epoch, shard.LeftoverVersion}, BumpEpoch{id()}, SetConfigEpoch{3}, AdoptSpare{own.Basis(), node.Member(), shard.ID},
		Promote{Basis: own.Basis(), Candidate: node.Member(), Force: true}, Reincarnate{Member{node.ID, node.Incarnation + 1}},
	}
	if owner := t.Owner(slot); owner != nil {
		open := opening(t, MigrationID(origin), owner.Master, node.ID, OneSlot(slot))
		changes = append(changes, open, open, open)
	}
	for _, m := range t.Migrations {
		changes = append(changes, committing(m), AbortMigration{ID: m.ID, Reason: origin})
	}
	return changes[rng.IntN(len(changes))]
}

func text[T any](t *testing.T, value T) string {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func reread[T any](t *testing.T, value T) (read T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text(t, value)), &read); err != nil {
		t.Fatal(err)
	}
	return read
}

// A node that read the topology and the change from JSON must agree with one
// that did not, down to whether anything changed.
func TestRandomChangesKeepTheInvariants(t *testing.T) {
	for seed := range uint64(20) {
		rng, top := rand.New(rand.NewPCG(seed, 0)), lone("n0")
		for range 200 {
			change, copied := randomChange(rng, top), reread(t, top)
			next, err := top.Apply(change)
			other, otherErr := copied.Apply(reread(t, Changes{change})...)
			if text(t, copied) != text(t, top) {
				t.Fatalf("seed %d: %+v edited its input", seed, change)
			}
			if text(t, next) != text(t, other) || !errors.Is(err, otherErr) {
				t.Fatalf("seed %d: %+v applies differently after JSON", seed, change)
			}
			if err != nil {
				continue
			}
			if err := next.Validate(); err != nil {
				t.Fatalf("seed %d: after %+v: %v", seed, change, err)
			}
			top = next
		}
	}
}

func TestVoterPlacementEndsOddAndSpread(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		top, zones := lone("a"), map[string]bool{"": true}
		for i := range rng.IntN(12) {
			join := joinOf(lone(NodeID(fmt.Sprint("n", i))))
			join.Node.Zone, join.Node.IP = fmt.Sprint(rng.IntN(4)), fmt.Sprint(rng.IntN(6))
			top, zones[join.Node.Zone] = apply(t, top, join), true
			for steps := 0; ; steps++ {
				change := top.NextVoterChange(top.Voters[0].Node, func(NodeID) Health { return Present })
				if change == nil {
					break
				}
				if top = apply(t, top, change); steps > 20 {
					t.Fatalf("the votes keep moving: %+v", top)
				}
			}
		}
		want, used := []int{1, 1, 3, 3, 5}[min(len(top.Nodes), 5)-1], map[string]bool{}
		for _, voter := range top.Voters {
			used[top.Node(voter.Node).Zone] = true
		}
		if len(top.Voters) != want || len(used) != min(want, len(zones)) {
			t.Fatalf("%d nodes in %d zones have %d voters in %d", len(top.Nodes), len(zones), len(top.Voters), len(used))
		}
	}
}
