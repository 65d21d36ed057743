package clustercmd

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"shoal/cluster"
	"shoal/internal/engine"
	"shoal/internal/replication/replog"
	"shoal/internal/topology"
	"shoal/slots"
)

// migrationSpecs declares the migration of whole slots, as Valkey spells it and
// as Redis does. Both spellings see and cancel the same jobs.
func (f *family) migrationSpecs() []*engine.Spec {
	return []*engine.Spec{{
		Name: "MIGRATESLOTS", Arity: -4, Flags: changing | engine.AllDatabases, Run: f.migrateSlots,
		Summary:    "Starts to move whole slots from this master to others.",
		Difference: "A target that is not a master is refused at once.",
	}, {
		Name: "GETSLOTMIGRATIONS", Arity: 2, Flags: changing, Run: f.getSlotMigrations,
		Summary: "Lists this master's open and recent migrations of whole slots.",
	}, {
		Name: "CANCELSLOTMIGRATIONS", Arity: 2, Flags: changing | engine.AllDatabases, Run: f.cancelSlotMigrations,
		Summary: "Cancels the migrations of whole slots from this master.",
	}, {
		Name: "MIGRATION", Arity: -4, Flags: changing | engine.AllDatabases, Run: f.migration,
		Summary:    "Starts to move whole slots to this master, or shows or cancels migrations.",
		Difference: "Any node shows or cancels a migration that is named by its id. One that fails is not tried again.",
	}}
}

// opening returns the change that opens a migration under a fresh id.
func opening(source, target *topology.Shard, set topology.SlotSet) topology.OpenMigration {
	return topology.OpenMigration{Migration: topology.Migration{
		ID: topology.MigrationID(replog.NewID()), Source: source.Side(), Target: target.Side(), Slots: set, Opened: time.Now().UnixMilli(),
	}}
}

// job is an open or an ended migration. An open one has no Outcome.
type job struct {
	topology.EndedMigration
	progress topology.Progress
	// importing says that this node is on the side of the target.
	importing bool
}

// jobs returns the migrations that pass a test, newest first, open before ended.
func (r report) jobs(wanted func(*topology.Migration) bool) []job {
	all := slices.Clone(r.Topology.Ended)
	for _, m := range r.Topology.Migrations {
		all = append(all, topology.EndedMigration{Migration: m})
	}
	var jobs []job
	for _, m := range slices.Backward(all) {
		if wanted(&m.Migration) {
			jobs = append(jobs, job{m, r.progress(m.ID), r.stands(m.Target)})
		}
	}
	return jobs
}

func (r report) progress(id topology.MigrationID) topology.Progress {
	if p, ok := r.cluster.MigrationProgress(id); ok {
		return p
	}
	return topology.Progress{Phase: topology.Connecting}
}

// stands reports whether this node is the master of a side, or was at the time.
func (r report) stands(side topology.Side) bool {
	shard := r.Topology.Shard(side.Shard)
	return side.Master == r.Self || shard != nil && shard.Master == r.Self
}

func (r report) takesPart(m *topology.Migration) bool {
	return r.stands(m.Source) || r.stands(m.Target)
}

// cancel aborts the open migrations that pass a test, and returns how many of
// them did not end in another way first.
func (r report) cancel(ctx context.Context, wanted func(*topology.Migration) bool) (int, error) {
	var aborts []topology.Change
	var ids []topology.MigrationID
	for _, m := range r.Topology.Migrations {
		if wanted(&m) {
			ids = append(ids, m.ID)
			aborts = append(aborts, topology.AbortMigration{ID: m.ID, Cancelled: true, At: time.Now().UnixMilli()})
		}
	}
	if len(ids) == 0 {
		return 0, nil
	}
	if err := commit(ctx, r.cluster, aborts...); err != nil {
		return 0, err
	}
	after, count := r.cluster.Topology(), 0
	for _, id := range ids {
		if ended := after.EndedMigration(id); ended != nil && ended.Outcome == topology.Cancelled {
			count++
		}
	}
	return count, nil
}

// commit goes on if the client leaves, so that a command that was read takes effect.
func commit(ctx context.Context, member *cluster.Cluster, changes ...topology.Change) error {
	return worded(member.Commit(context.WithoutCancel(ctx), changes...))
}

// spellRanges writes slots as in "1-2 4-4".
func spellRanges(set topology.SlotSet) string {
	words := make([]string, len(set))
	for i, r := range set {
		words[i] = fmt.Sprintf("%d-%d", r.First, r.Last)
	}
	return strings.Join(words, " ")
}

// owner returns the shard that owns the first of some slots, and whether it owns
// them all. If a slot has no owner, it returns nil and that slot.
func (r report) owner(set topology.SlotSet) (owner *topology.Shard, orphan slots.Slot, whole bool) {
	unowned := set
	for i := range r.Topology.Shards {
		unowned = unowned.Minus(r.Topology.Shards[i].Slots)
	}
	if len(unowned) > 0 {
		return nil, unowned[0].First, false
	}
	owner = r.Topology.Owner(set[0].First)
	return owner, 0, len(set.Minus(owner.Slots)) == 0
}

// moving returns those of some slots that the first migration to touch them holds.
func (r report) moving(set topology.SlotSet) topology.SlotSet {
	for _, m := range r.Topology.Migrations {
		if both := set.Intersect(m.Slots); len(both) > 0 {
			return both
		}
	}
	return nil
}
