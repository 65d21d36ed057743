package storage

import (
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"shoal/internal/base/broadcast"
	"shoal/slots"
)

const (
	// lanes is how many snapshots can cover one slot at once. Each takes a bit of every entry.
	lanes    = 2
	allLanes = 1<<lanes - 1
)

// snapshots shares the lanes out among the running snapshots.
type snapshots struct {
	mu       sync.Mutex                  // orders the changes of running
	running  atomic.Pointer[[]*Snapshot] // nil for none
	pins     atomic.Int32                // how many Pins and Reservations there are
	reserved reservations
	// progress fires when a snapshot or a Pin lets go of values, or a lane comes free.
	progress broadcast.Signal
}

func (all *snapshots) list() []*Snapshot {
	if running := all.running.Load(); running != nil {
		return *running
	}
	return nil
}

// join waits for a lane in which the snapshot's slots are free.
func (all *snapshots) join(ctx context.Context, snap *Snapshot) error {
	for progress := all.progress.Next(); !all.tryJoin(snap); progress = all.progress.Next() {
		select {
		case <-progress:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// tryJoin prefers a lane that is in use, which leaves the other to a snapshot of all slots.
func (all *snapshots) tryJoin(snap *Snapshot) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	var used, taken uint8
	for _, other := range all.list() {
		if used |= 1 << other.lane; other.covers.meets(snap.covers) {
			taken |= 1 << other.lane
		}
	}
	for _, choice := range []uint8{used &^ taken, allLanes &^ taken} {
		for snap.lane = range uint8(lanes) {
			if choice>>snap.lane&1 != 0 {
				running := append(slices.Clone(all.list()), snap)
				all.running.Store(&running)
				return true
			}
		}
	}
	return false
}

func (all *snapshots) leave(snap *Snapshot) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if rest := slices.DeleteFunc(slices.Clone(all.list()), func(s *Snapshot) bool { return s == snap }); len(rest) > 0 {
		all.running.Store(&rest)
	} else {
		all.running.Store(nil)
	}
	all.progress.Fire()
}

// of yields the snapshots that cover a slot in the given lanes.
func (all *snapshots) of(id slots.Slot, laneBits uint8) iter.Seq[*Snapshot] {
	return func(yield func(*Snapshot) bool) {
		for _, snap := range all.list() {
			if laneBits>>snap.lane&1 != 0 && snap.covers.has(id) && !yield(snap) {
				return
			}
		}
	}
}

func (all *snapshots) anyAbandoned() bool {
	return slices.ContainsFunc(all.list(), func(snap *Snapshot) bool { return snap.abandoned.Load() })
}

// awaitRelease reports false if an abandoned snapshot may hold o for ever.
func (all *snapshots) awaitRelease(o *shared) bool {
	for progress := all.progress.Next(); o.pinned(); progress = all.progress.Next() {
		if all.anyAbandoned() {
			return false
		}
		<-progress
	}
	return true
}
