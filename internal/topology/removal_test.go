package topology

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
)

// spares has the master m with slots and the in-sync replicas r and s, and the empty master e.
func spares(t *testing.T) *Topology {
	t.Helper()
	top := lone("m")
	for _, id := range []NodeID{"r", "s", "e"} {
		top = apply(t, top, joinOf(lone(id)))
	}
	for _, node := range top.Nodes {
		top = apply(t, top, Announce{node.ID, Profile{IP: string(node.ID), Level: Spoken}})
	}
	top = apply(t, top, AddSlots{"m", SlotSet{{Last: 9}}}, Replicate{"r", "m"}, Replicate{"s", "m"})
	shard := top.ShardOf("m")
	return apply(t, top, SetInSync{Basis: shard.Basis(), Master: shard.Holder(), Replicas: []Member{top.Node("r").Member(), top.Node("s").Member()}})
}

func declaring(top *Topology, id NodeID) DeclareEmpty {
	return DeclareEmpty{top.ShardOf(id).ID, top.ShardOf(id).Epoch, top.Version}
}

func TestARemovalIsRefusedByWhatHappenedMeanwhile(t *testing.T) {
	top := spares(t)
	top = apply(t, top, declaring(top, "e"))
	open := opening(top, "job", "m", "e", OneSlot(0))
	promoting := func(id NodeID) Change {
		return Promote{Basis: top.ShardOf(id).Basis(), Candidate: top.Node(id).Member()}
	}
	down := func(id NodeID) Change { return MarkFailed{id, true} }
	e, r := RequireRemovable{Node: "e"}, RequireRemovable{Node: "r"}
	for name, c := range map[string]struct {
		condition RequireRemovable
		meanwhile []Change
		want      string
		forcible  bool
	}{
		"a move opens":           {e, []Change{open}, "is receiving slots", false},
		"a move commits":         {e, []Change{open, committing(open.Migration)}, "has slots", false},
		"a dead master's slots":  {e, []Change{AddSlots{"e", OneSlot(20)}, down("e")}, "has slots", false},
		"a slot is marked":       {e, []Change{MarkSlot{"e", 0, true, "m"}}, "key by key", true},
		"a mark comes and goes":  {e, []Change{MarkSlot{"e", 0, true, "m"}, ClearMark{"e", 0}}, "not declared", true},
		"a slot comes and goes":  {e, []Change{AddSlots{"e", OneSlot(20)}, DeleteSlots{OneSlot(20)}}, "not declared", true},
		"the epoch ends":         {e, []Change{promoting("e")}, "not declared", true},
		"the replica takes over": {r, []Change{promoting("r")}, "has slots", false},
		"the others fail":        {r, []Change{down("m"), down("s")}, "last copy", true},
		"the others lose their data": {
			r, []Change{Reincarnate{Member{"m", 9}}, Reincarnate{Member{"s", 9}}}, "last copy", true,
		},
		"the other replica goes": {RequireRemovable{Node: "r", MinReplicas: 1}, []Change{Forget{"s"}}, "min-replicas-to-write", true},
		"another node goes":      {RequireRemovable{Node: "r", MinNodes: 3}, []Change{Forget{"s"}}, "fewer than 3", true},
	} {
		t.Run(name, func(t *testing.T) {
			apply(t, top, c.condition, Forget{c.condition.Node})
			later := top
			for _, change := range c.meanwhile {
				later = apply(t, later, change)
			}
			if _, err := later.Apply(c.condition, Forget{c.condition.Node}); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			c.condition.Force = true
			if _, err := later.Apply(c.condition); (err == nil) != c.forcible {
				t.Errorf("by force: %v", err)
			}
		})
	}
}

func TestADeclarationHoldsOnlyForTheTopologyThatItSaw(t *testing.T) {
	top := spares(t)
	late := apply(t, apply(t, top, MarkSlot{"e", 0, true, "m"}), ClearMark{"e", 0})
	if _, err := late.Apply(declaring(top, "e")); !errors.Is(err, ErrStale) {
		t.Errorf("after a mark has come and gone: %v", err)
	}
	if _, err := top.Apply(declaring(top, "m")); err == nil {
		t.Error("a master with slots declared itself empty")
	}
}

func TestNoRemovalOfASpareNodeCostsASlotOrTheLastLiveMember(t *testing.T) {
	removals := 0
	for seed := range uint64(40) {
		rng, top := rand.New(rand.NewPCG(seed, 1)), spares(t)
		for range 100 {
			node := top.Nodes[rng.IntN(len(top.Nodes))]
			for _, change := range []Change{randomChange(rng, top), declaring(top, node.ID)} {
				if next, err := top.Apply(change); err == nil && next.Speaks(Spoken) {
					top = next
				}
			}
			after, err := top.Apply(RequireRemovable{Node: node.ID}, Forget{node.ID})
			if err != nil || top.Node(node.ID) == nil {
				continue
			}
			removals++
			if after.AssignedSlots() != top.AssignedSlots() || len(after.Migrations) != len(top.Migrations) {
				t.Fatalf("seed %d: removing %s from %s", seed, node.ID, text(t, top))
			}
			if shard := after.Shard(top.Node(node.ID).Shard); shard != nil && len(shard.Slots) > 0 && len(shard.InSync) == 0 {
				t.Fatalf("seed %d: %s was the last member in %s", seed, node.ID, text(t, top))
			}
		}
	}
	if removals < 100 {
		t.Errorf("only %d removals were tried", removals)
	}
}
