package topology

import (
	"fmt"
	"slices"
	"strings"

	"shoal/slots"
)

const (
	// MaxMigrations is the most migrations that a cluster has open at once.
	MaxMigrations = 128
	// The record of ended migrations keeps the latest, within both of these.
	maxEnded       = 128
	maxEndedRanges = 8192
	// maxReason bounds the bytes of the reason for an abort.
	maxReason = 200
)

// MigrationID names a migration: 40 hexadecimal digits.
type MigrationID string

// Side is a shard's part in a migration, which lasts no longer than its epoch.
type Side struct {
	Shard  ShardID `json:"shard"`
	Epoch  uint64  `json:"epoch"`
	Master NodeID  `json:"master"`
}

// Side returns the shard as it would enter a migration now.
func (s *Shard) Side() Side { return Side{s.ID, s.Epoch, s.Master} }

// Migration is a job that moves whole slots. While it is open, both sides are as
// they were at its opening, the source owns the slots, and no other migration or
// mark touches them.
type Migration struct {
	ID     MigrationID `json:"id"`
	Source Side        `json:"source"`
	Target Side        `json:"target"`
	Slots  SlotSet     `json:"slots"`
	// Opened is in Unix milliseconds. Times are shown, and decide nothing.
	Opened int64 `json:"opened"`
}

// Outcome is how a migration ended.
type Outcome string

// The outcomes. Only Moved changes the owner of the slots.
const (
	Moved     Outcome = "moved"
	Cancelled Outcome = "cancelled"
	Failed    Outcome = "failed"
)

// EndedMigration is the record of a migration that is no longer open.
type EndedMigration struct {
	Migration
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason,omitempty"`
	// Ended is in Unix milliseconds. If another change ended the migration, Recorded sets it.
	Ended int64 `json:"ended,omitempty"`
	// PauseMillis is how long the source had paused the slots when it proposed the move.
	PauseMillis int64 `json:"pauseMillis,omitempty"`
}

// Migration returns the open migration with the given id, or nil.
func (t *Topology) Migration(id MigrationID) *Migration {
	return find(t.Migrations, func(m Migration) bool { return m.ID == id })
}

// EndedMigration returns the record of a migration, or nil if it is still open,
// unknown or too long ago.
func (t *Topology) EndedMigration(id MigrationID) *EndedMigration {
	return find(t.Ended, func(m EndedMigration) bool { return m.ID == id })
}

// migrationOf returns the open migration that moves a slot, or nil.
func (t *Topology) migrationOf(slot slots.Slot) *Migration {
	return find(t.Migrations, func(m Migration) bool { return m.Slots.Has(slot) })
}

// refusal words, for one shard, why a slot of m cannot also move key by key.
func (m *Migration) refusal(asker ShardID) Refusal {
	if asker == m.Source.Shard {
		return errExporting
	}
	return errImporting
}

// The refusals of a migration.
const (
	ErrSlotsMoving     Refusal = "Some of the slots are already being migrated"
	ErrSlotsMarked     Refusal = "Some of the slots are being migrated key by key"
	ErrSlotsNotOwned   Refusal = "The source does not own all of the slots"
	ErrMigrationClosed Refusal = "The migration is no longer open"

	errExporting Refusal = "Slot export in progress."
	errImporting Refusal = "Slot import in progress."
)

// ErrTooManyMigrations refuses a migration beyond MaxMigrations.
var ErrTooManyMigrations = Refusal(fmt.Sprintf("The cluster is at its limit of %d open migrations", MaxMigrations))

// OpenMigration opens a migration, unless its id is already known.
type OpenMigration struct {
	Migration
}

func (c OpenMigration) apply(t *Topology) error {
	switch {
	case t.Migration(c.ID) != nil || t.EndedMigration(c.ID) != nil:
		return nil
	case len(t.Migrations) >= MaxMigrations:
		return ErrTooManyMigrations
	}
	if err := t.admitsMigration(&c.Migration, t.Migrations); err != nil {
		return err
	}
	t.Migrations = append(t.Migrations, c.Migration)
	// Any consent that the source has given to part with a slot lapses.
	t.Shard(c.Source.Shard).SlotsVersion++
	// The target begins by emptying the slots in any case.
	target := t.Shard(c.Target.Shard)
	target.setLeftover(target.Leftover.Minus(c.Slots))
	return nil
}

// admitsMigration says why m cannot be open beside others.
func (t *Topology) admitsMigration(m *Migration, others []Migration) error {
	switch {
	case len(m.Slots) == 0 || !m.Slots.valid():
		return errBadSlots
	case m.Source.Shard == m.Target.Shard:
		return Refusal("The source and the target are the same shard")
	case t.lapsed(m.Source) != "" || t.lapsed(m.Target) != "":
		return ErrStale
	case !t.sourceOwns(m):
		return ErrSlotsNotOwned
	case slices.ContainsFunc(others, func(o Migration) bool { return len(o.Slots.Intersect(m.Slots)) > 0 }):
		return ErrSlotsMoving
	}
	for i := range t.Shards {
		if slices.ContainsFunc(t.Shards[i].Marks, func(mark Mark) bool { return m.Slots.Has(mark.Slot) }) {
			return ErrSlotsMarked
		}
	}
	return nil
}

func (t *Topology) sourceOwns(m *Migration) bool {
	return len(m.Slots.Minus(t.Shard(m.Source.Shard).Slots)) == 0
}

// lapsed says what has become of a side, or "" if it still stands.
func (t *Topology) lapsed(side Side) string {
	switch shard := t.Shard(side.Shard); {
	case shard == nil:
		return "is no longer a shard of the cluster"
	case shard.Side() != side:
		return "failed over or restarted"
	case t.Node(shard.Master).Member() != shard.Holder():
		return "lost its data"
	}
	return ""
}

// CommitMigration gives the slots of an open migration to its target.
type CommitMigration struct {
	ID          MigrationID `json:"id"`
	SourceEpoch uint64      `json:"sourceEpoch"`
	TargetEpoch uint64      `json:"targetEpoch"`
	At          int64       `json:"at"` // Unix milliseconds
	PauseMillis int64       `json:"pauseMillis,omitempty"`
}

func (c CommitMigration) apply(t *Topology) error {
	m := t.Migration(c.ID)
	if m == nil {
		return ErrMigrationClosed
	}
	if m.Source.Epoch != c.SourceEpoch || m.Target.Epoch != c.TargetEpoch {
		return ErrStale
	}
	t.Shard(m.Source.Shard).release(m.Slots)
	if err := t.grant(t.Shard(m.Target.Shard), m.Slots); err != nil {
		return err
	}
	target := m.Target.Master
	t.endMigration(EndedMigration{Migration: *m, Outcome: Moved, Ended: c.At, PauseMillis: c.PauseMillis})
	return BumpEpoch{target}.apply(t)
}

// AbortMigration ends a migration, if it is open, and leaves its slots where
// they are.
type AbortMigration struct {
	ID     MigrationID `json:"id"`
	Reason string      `json:"reason"`
	// Cancelled says that an operator asked for it.
	Cancelled bool  `json:"cancelled,omitempty"`
	At        int64 `json:"at"` // Unix milliseconds
}

func (c AbortMigration) apply(t *Topology) error {
	if m := t.Migration(c.ID); m != nil {
		ended := EndedMigration{Migration: *m, Outcome: Failed, Ended: c.At}
		ended.Reason = strings.ToValidUTF8(c.Reason[:min(len(c.Reason), maxReason)], "")
		if c.Cancelled {
			ended.Outcome = Cancelled
		}
		t.endMigration(ended)
	}
	return nil
}

// failMigrations ends each open migration for which why gives a reason.
func (t *Topology) failMigrations(why func(*Migration) string) {
	for _, m := range slices.Clone(t.Migrations) {
		if reason := why(&m); reason != "" {
			t.endMigration(EndedMigration{Migration: m, Outcome: Failed, Reason: reason})
		}
	}
}

// obstacle says why an open migration can no longer commit, or "" if it can.
func (t *Topology) obstacle(m *Migration) string {
	if what := t.lapsed(m.Source); what != "" {
		return "The source " + what
	}
	if what := t.lapsed(m.Target); what != "" {
		return "The target " + what
	}
	if !t.sourceOwns(m) {
		return "The source no longer owns the slots"
	}
	return ""
}

func (t *Topology) endMigration(ended EndedMigration) {
	if t.Migrations = slices.DeleteFunc(t.Migrations, func(m Migration) bool { return m.ID == ended.ID }); len(t.Migrations) == 0 {
		t.Migrations = nil
	}
	loser := ended.Target
	if ended.Outcome == Moved {
		loser = ended.Source
	}
	if shard := t.Shard(loser.Shard); shard != nil {
		shard.setLeftover(shard.Leftover.Union(ended.Slots))
	}
	t.Ended = append(t.Ended, ended)
	ranges := 0
	for i, m := range slices.Backward(t.Ended) {
		if ranges += len(m.Slots); ranges > maxEndedRanges || len(t.Ended)-i > maxEnded {
			t.Ended = t.Ended[i+1:]
			return
		}
	}
}

// find points to the first item that matches, or is nil.
func find[T any](items []T, matches func(T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return &items[i]
	}
	return nil
}
