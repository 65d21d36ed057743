package topology

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"shoal/slots"
)

func opening(t *Topology, id MigrationID, from, to NodeID, set SlotSet) OpenMigration {
	return OpenMigration{Migration{ID: id, Source: t.ShardOf(from).Side(), Target: t.ShardOf(to).Side(), Slots: set, Opened: 1}}
}

func committing(m Migration) CommitMigration {
	return CommitMigration{ID: m.ID, SourceEpoch: m.Source.Epoch, TargetEpoch: m.Target.Epoch, At: 2}
}

func TestAMigrationCommitsOnce(t *testing.T) {
	top := sample(t)
	open := opening(top, "j", "a", "e", span(10, 19))
	top = apply(t, top, open)
	if top.Owner(10).Master != "a" || apply(t, top, open) != top {
		t.Fatalf("after the opening: %+v", top)
	}
	top = apply(t, top, committing(open.Migration))
	if ended := top.EndedMigration("j"); top.ShardOf("e").Slots.Len() != 10 || top.Migrations != nil || ended.Outcome != Moved || ended.Ended != 2 {
		t.Fatalf("after the commit: %+v", top)
	}
	if _, err := top.Apply(committing(open.Migration)); !errors.Is(err, ErrMigrationClosed) {
		t.Errorf("a second commit: %v", err)
	}
	if apply(t, top, open, AbortMigration{ID: "j"}) != top {
		t.Error("a late opening or abort changed the topology")
	}
}

func TestMigrationRefusals(t *testing.T) {
	top := sample(t)
	top = apply(t, top, opening(top, "j", "a", "e", span(10, 19)), MarkSlot{Node: "b", Slot: 50, Importing: true, Peer: "a"})
	stale := opening(top, "k", "a", "b", span(0, 0))
	stale.Target.Epoch++
	for _, c := range []struct {
		change Change
		want   Refusal
	}{
		{opening(top, "k", "a", "b", span(19, 20)), ErrSlotsMoving},
		{opening(top, "k", "a", "b", span(50, 50)), ErrSlotsMarked},
		{opening(top, "k", "a", "b", span(99, 100)), ErrSlotsNotOwned},
		{opening(top, "k", "a", "b", nil), errBadSlots},
		{stale, ErrStale},
		{CommitMigration{ID: "j"}, ErrStale},
		{MarkSlot{Node: "a", Slot: 10, Peer: "b"}, errExporting},
		{MarkSlot{Node: "b", Slot: 10, Importing: true, Peer: "a"}, errImporting},
		{AssignSlot{Slot: 10, To: "of-e", From: top.ShardOf("a").Tenure()}, errImporting},
	} {
		if _, err := top.Apply(c.change); !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v, want %s", c.change, err, c.want)
		}
	}
}

func TestWhatEndsAMigration(t *testing.T) {
	top := sample(t)
	open := opening(top, "j", "a", "e", span(10, 19))
	top = apply(t, top, open, Appoint{"b"})
	promote := func(id NodeID) Change { return Promote{Basis: top.ShardOf(id).Basis(), Candidate: Member{id, 1}} }
	for name, later := range map[string]*Topology{
		"an abort":                    apply(t, top, AbortMigration{ID: "j", Reason: strings.Repeat("€", maxReason)}),
		"a failover of the source":    apply(t, top, promote("r")),
		"a new epoch of the target":   apply(t, top, promote("e")),
		"a source that lost its data": apply(t, top, Reincarnate{Member{"a", 2}}),
		"a target that lost its data": apply(t, top, Reincarnate{Member{"e", 2}}),
		"a forgotten source":          apply(t, top, Forget{"a"}),
		"a forgotten target":          apply(t, top, Forget{"e"}),
		"a target turned replica":     apply(t, top, Replicate{"e", "b"}),
		"a slot that left and came":   apply(t, top, DeleteSlots{span(19, 19)}, AddSlots{"a", span(19, 19)}),
		"a takeover":                  top.Fork("g", "b"),
	} {
		if ended := later.EndedMigration("j"); ended == nil || ended.Outcome != Failed || ended.Reason == "" || len(ended.Reason) > maxReason {
			t.Errorf("%s left %+v", name, ended)
		}
		if _, err := later.Apply(committing(open.Migration)); !errors.Is(err, ErrMigrationClosed) {
			t.Errorf("a commit after %s: %v", name, err)
		}
	}
	if apply(t, top, Forget{"r"}, DeleteSlots{span(20, 20)}, MarkFailed{"e", true}, promote("b")).Migration("j") == nil {
		t.Error("changes that do not touch the migration ended it")
	}
}

func TestMigrationsAreBounded(t *testing.T) {
	top := apply(t, sample(t), AddSlots{"a", span(200, 999)})
	open := func(i int) OpenMigration {
		return opening(top, MigrationID(fmt.Sprint(i)), "a", "b", OneSlot(slots.Slot(200+i)))
	}
	for i := range MaxMigrations {
		top = apply(t, top, open(i))
	}
	if _, err := top.Apply(open(MaxMigrations)); err == nil {
		t.Error("opened one beyond the limit")
	}
	top = apply(t, top, AbortMigration{ID: "0"}, open(MaxMigrations), FlushSlots{"a"})
	if len(top.Ended) != maxEnded || top.EndedMigration("0") != nil || top.EndedMigration(open(MaxMigrations).ID) == nil {
		t.Errorf("%d are on record, from %s", len(top.Ended), top.Ended[0].ID)
	}
}

func TestTheSideWithoutTheSlotsMustDropItsCopy(t *testing.T) {
	top := sample(t)
	open := opening(top, "j", "a", "e", span(10, 19))
	top = apply(t, top, open)
	for loser, ending := range map[NodeID]Change{"a": committing(open.Migration), "e": DeleteSlots{span(10, 10)}} {
		ended := apply(t, top, ending, DeleteSlots{span(10, 10)})
		shard := ended.ShardOf(loser)
		for _, change := range []Change{AddSlots{loser, span(10, 10)}, MarkSlot{loser, 10, true, "b"}, AssignSlot{Slot: 10, To: shard.ID}} {
			if _, err := ended.Apply(change); !errors.Is(err, ErrLeftover) {
				t.Errorf("%+v: %v", change, err)
			}
			apply(t, ended, ClearLeftover{shard.ID, shard.Epoch, shard.LeftoverVersion}, change)
		}
	}
	aborted := apply(t, top, AbortMigration{ID: "j"})
	again := apply(t, aborted, opening(aborted, "k", "a", "e", span(10, 14)))
	if _, err := again.Apply(ClearLeftover{"of-e", open.Target.Epoch, aborted.ShardOf("e").LeftoverVersion}); !errors.Is(err, ErrStale) || again.ShardOf("e").Leftover.Len() != 5 {
		t.Errorf("after another opening: %v, with %v left", err, again.ShardOf("e").Leftover)
	}
}
