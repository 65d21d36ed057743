package topology

import (
	"errors"
	"testing"

	"shoal/slots"
)

func span(first, last slots.Slot) SlotSet { return SlotSet{{First: first, Last: last}} }

func lone(id NodeID) *Topology {
	return Lone(ClusterID("from-"+id), Node{ID: id, Incarnation: 1, Shard: ShardID("of-" + id), Profile: Profile{IP: "10.0.0.1"}}, 0)
}

func joinOf(t *Topology) Join { return Join{t.Nodes[0], t.Shards[0]} }

func apply(t *testing.T, from *Topology, changes ...Change) *Topology {
	t.Helper()
	next, err := from.Apply(changes...)
	if err = errors.Join(err, next.Validate()); err != nil {
		t.Fatalf("%+v: %v", changes, err)
	}
	return next
}

// sample has masters a (slots 0-99) and b (100-199), a's replica r, which is in
// sync, and a master e without slots.
func sample(t *testing.T) *Topology {
	top := apply(t, lone("a"), joinOf(lone("b")), joinOf(lone("r")), joinOf(lone("e")),
		AddSlots{"a", span(0, 99)}, AddSlots{"b", span(100, 199)}, Replicate{"r", "a"})
	shard := top.ShardOf("a")
	return apply(t, top, SetInSync{Basis: shard.Basis(), Master: shard.Holder(), Replicas: []Member{{"r", 1}}})
}

func TestRefusals(t *testing.T) {
	top := sample(t)
	for want, change := range map[string]Change{
		"Slot 100 is already busy":                                    AddSlots{"a", span(90, 110)},
		"Only a master can be assigned slots":                         AddSlots{"r", span(500, 500)},
		"Invalid or out of range slot":                                AddSlots{"a", span(1, slots.Count)},
		"Unknown node x":                                              Forget{"x"},
		"Can't replicate myself":                                      Replicate{"e", "e"},
		"I can only replicate a master, not a replica.":               Replicate{"e", "r"},
		"I'm not the owner of hash slot 100":                          MarkSlot{Node: "a", Slot: 100, Peer: "b"},
		"I'm already the owner of hash slot 1":                        MarkSlot{Node: "a", Slot: 1, Importing: true, Peer: "b"},
		"I don't know about node x":                                   MarkSlot{Node: "a", Slot: 1, Peer: "x"},
		"Target node is not a master":                                 MarkSlot{Node: "b", Slot: 100, Peer: "r"},
		"Slot 5 is already busy":                                      joinOf(apply(t, lone("n"), AddSlots{"n", span(5, 5)})),
		"A cluster with slots or a Sentinel name cannot join another": Dissolve{"10.0.0.9:16379"},
		string(ErrNotEmpty):                                           Replicate{"b", "a"},
		string(ErrSetSlotOnReplica):                                   ClearMark{"r", 1},
		string(ErrLastVoter):                                          Forget{"a"},
		string(ErrStale):                                              AssignSlot{Slot: 1, To: "of-b"},
	} {
		if _, err := top.Apply(change); !errors.Is(err, Refusal(want)) {
			t.Errorf("%+v: got %v, want %s", change, err, want)
		}
	}
}

func TestWhatIsAlreadyTrueChangesNothing(t *testing.T) {
	top := apply(t, sample(t), Forget{"e"}, BumpEpoch{"a"})
	for _, change := range []Change{
		AddSlots{"a", span(0, 9)}, DeleteSlots{span(900, 999)}, Replicate{"r", "a"}, Forget{"e"}, joinOf(lone("b")),
		ClearMark{"a", 1}, AssignSlot{Slot: 1, To: "of-a"}, Appoint{"a"}, Dismiss{"b"}, BumpEpoch{"a"},
	} {
		if next := apply(t, top, change); next != top {
			t.Errorf("%+v made version %d", change, next.Version)
		}
	}
}

func TestConsentLapses(t *testing.T) {
	top := sample(t)
	move := AssignSlot{Slot: 1, To: "of-b", From: top.ShardOf("a").Tenure()}
	moved := apply(t, top, move)
	for name, later := range map[string]*Topology{
		"after a failover":         apply(t, top, Promote{Basis: top.ShardOf("a").Basis(), Candidate: Member{"r", 1}}),
		"after the slot came back": apply(t, moved, AssignSlot{Slot: 1, To: "of-a", From: moved.ShardOf("b").Tenure()}),
	} {
		if _, err := later.Apply(move); !errors.Is(err, ErrStale) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestMarksSurviveAFailoverAndEndWithTheMove(t *testing.T) {
	top := apply(t, sample(t), MarkSlot{Node: "b", Slot: 1, Importing: true, Peer: "a"}, MarkSlot{Node: "a", Slot: 1, Peer: "b"})
	top = apply(t, top, Promote{Basis: top.ShardOf("a").Basis(), Candidate: Member{"r", 1}})
	if marks := top.ShardOf("r").Marks; len(marks) != 1 || marks[0] != (Mark{Slot: 1, Peer: "of-b"}) {
		t.Errorf("after the failover: %v", marks)
	}
	top = apply(t, top, AssignSlot{Slot: 1, To: "of-b", From: top.ShardOf("r").Tenure()})
	if top.Owner(1).Master != "b" || top.ShardOf("r").Marks != nil || top.ShardOf("b").Marks != nil {
		t.Errorf("after the move: %+v", top.Shards)
	}
}

func TestForgettingAMaster(t *testing.T) {
	top := apply(t, sample(t), Appoint{"b"})
	if owner := apply(t, top, Forget{"a"}).Owner(0); owner == nil || owner.Master != "r" || owner.Epoch <= top.LastEpoch {
		t.Errorf("with a replica in sync, the slots go to %+v", owner)
	}
	if next := apply(t, top, Reincarnate{Member{"r", 2}}, Forget{"a"}); next.Owner(0) != nil || !next.IsMaster("r") {
		t.Errorf("with a replica that lost its data: %+v", next.Shards)
	}
}

func TestLateJoinDoesNotUndoForget(t *testing.T) {
	top := apply(t, sample(t), Forget{"e"})
	if _, err := top.Apply(joinOf(lone("e"))); !errors.Is(err, ErrStale) {
		t.Errorf("got %v", err)
	}
	again := Lone("elsewhere", Node{ID: "e", Incarnation: 2, Shard: "new"}, 0)
	if top = apply(t, top, joinOf(again)); top.IsForgotten("e") {
		t.Error("a new request did not readmit it")
	}
}

func TestLineage(t *testing.T) {
	base := sample(t)
	later := apply(t, base, Forget{"e"})
	fork, sibling := base.Fork("g1", "b"), base.Fork("g2", "r")
	for name, c := range map[string]struct {
		a, b *Topology
		want bool
	}{
		"a later version":        {later, base, true},
		"an earlier version":     {base, later, false},
		"a fork and its base":    {fork, base, true},
		"a fork of a fork":       {fork.Fork("g3", "a"), base, true},
		"a base that went on":    {fork, later, false},
		"a base and its fork":    {later, fork, false},
		"two forks of one base":  {fork, sibling, false},
		"two different clusters": {later, lone("x"), false},
	} {
		if got := c.a.Lineage().Includes(c.b.Lineage()); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
