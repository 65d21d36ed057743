package twophase

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/database"
	"shoal/internal/topology"
	"shoal/slots"
)

// Ledger is what a shard's log says of attempts: those that it has prepared, whose keys
// are marked, and the outcomes that it keeps as a home. It goes wherever the keys go. Its
// zero value is empty, and its methods are safe on any goroutine.
type Ledger struct {
	// Order is held from a change to its record in the log. A snapshot's cut and a
	// pass over the slots' locks take it too, after those.
	Order sync.Mutex

	// These count the prepared attempts, those that mark every key, and each slot's
	// marks, so that most requests take no lock.
	count, all atomic.Int32
	perSlot    [slots.Count]atomic.Int32
	changed    broadcast.Signal

	mu       sync.Mutex
	prepared map[ID]*InDoubt
	marks    map[database.Key]*InDoubt
	applying []*InDoubt
	outcomes map[ID][]topology.ShardID
}

// InDoubt is an attempt that has prepared here, and whose outcome is not known yet.
type InDoubt struct {
	ID ID
	Share
	// Since is when this process learned of it.
	Since time.Time
}

// Apply makes the change of a record. A repeated one changes nothing.
func (l *Ledger) Apply(r Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.apply(r)
}

func (l *Ledger) apply(r Record) {
	if l.prepared == nil {
		l.prepared, l.marks, l.outcomes = map[ID]*InDoubt{}, map[database.Key]*InDoubt{}, map[ID][]topology.ShardID{}
	}
	switch attempt := l.prepared[r.ID]; {
	case r.Kind == Prepared && attempt == nil:
		attempt = &InDoubt{r.ID, r.Share, time.Now()}
		l.prepared[r.ID] = attempt
		l.mark(attempt, 1)
	case r.Kind == Resolved && attempt != nil:
		delete(l.prepared, r.ID)
		l.mark(attempt, -1)
		l.changed.Fire()
	case r.Kind == Committed:
		l.outcomes[r.ID] = r.Participants
	case r.Kind == Forgotten:
		delete(l.outcomes, r.ID)
	}
}

func (l *Ledger) mark(attempt *InDoubt, change int32) {
	for _, key := range attempt.Keys {
		if l.perSlot[slots.Of([]byte(key.Name))].Add(change); change > 0 {
			l.marks[key] = attempt
		} else if l.marks[key] == attempt {
			delete(l.marks, key)
		}
	}
	if l.count.Add(change); attempt.All {
		l.all.Add(change)
	}
}

// HasMarks reports whether any attempt is in doubt, or being applied.
func (l *Ledger) HasMarks() bool { return l.count.Load() > 0 }

// InSlot reports whether any key of a slot is marked. No mark is added while the caller holds the slot.
func (l *Ledger) InSlot(slot slots.Slot) bool {
	return l.HasMarks() && (l.perSlot[slot].Load() > 0 || l.all.Load() > 0)
}

// OnKey returns the attempt that has marked a key, or nil.
func (l *Ledger) OnKey(db database.ID, key []byte) *InDoubt {
	if !l.InSlot(slots.Of(key)) {
		return nil
	}
	if l.all.Load() > 0 {
		return l.Oldest(func(attempt *InDoubt) bool { return attempt.All })
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.marks[database.Key{DB: db, Name: string(key)}]
}

// OnSlot returns an attempt that has marked a key of a slot, or nil.
func (l *Ledger) OnSlot(slot slots.Slot) *InDoubt {
	if !l.InSlot(slot) {
		return nil
	}
	return l.Oldest(func(attempt *InDoubt) bool {
		return attempt.All || slices.ContainsFunc(attempt.Keys, func(key database.Key) bool { return slots.Of([]byte(key.Name)) == slot })
	})
}

// Oldest returns, of the attempts that match, the one that has been in doubt longest, or nil. A nil match takes all.
func (l *Ledger) Oldest(match func(*InDoubt) bool) (oldest *InDoubt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, attempt := range l.prepared {
		if (oldest == nil || attempt.Since.Before(oldest.Since)) && (match == nil || match(attempt)) {
			oldest = attempt
		}
	}
	return oldest
}

// BeginApply says that an attempt's effects are on their way to the keys, until done is
// called. Its marks go first, since its slots are locked, but a scan locks none.
func (l *Ledger) BeginApply(attempt *InDoubt) (done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.applying = append(l.applying, attempt)
	l.count.Add(1)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		i := slices.Index(l.applying, attempt)
		l.applying = slices.Delete(l.applying, i, i+1)
		l.count.Add(-1)
		l.changed.Fire()
	}
}

// OldestUnapplied is Oldest of all attempts, with those that are being applied.
func (l *Ledger) OldestUnapplied() *InDoubt {
	oldest := l.Oldest(nil) // first, since one is being applied before it leaves these
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, attempt := range l.applying {
		if oldest == nil || attempt.Since.Before(oldest.Since) {
			oldest = attempt
		}
	}
	return oldest
}

// Changed returns a channel that is closed when a mark may have gone. Take it before looking for one.
func (l *Ledger) Changed() <-chan struct{} { return l.changed.Next() }

// WakeWaiters closes that channel, so that those who wait can see how old their mark has become.
func (l *Ledger) WakeWaiters() { l.changed.Fire() }

// AwaitSlots waits until no key of some slots is marked. The effects of a commit may
// still be on their way to the log and the keys then, under the slots' locks.
func (l *Ledger) AwaitSlots(ctx context.Context, ranges []slots.Range) error {
	for _, r := range ranges {
		for slot := range r.All() {
			for changed := l.Changed(); l.InSlot(slot); changed = l.Changed() {
				select {
				case <-changed:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
		}
	}
	return nil
}

// Get returns an attempt that is in doubt, or nil.
func (l *Ledger) Get(id ID) *InDoubt {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.prepared[id]
}

// InDoubt returns the attempts that are, in the order of their ids.
func (l *Ledger) InDoubt() []*InDoubt {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.SortedFunc(maps.Values(l.prepared), func(a, b *InDoubt) int { return a.ID.compare(b.ID) })
}

// Outcome returns the participants of an attempt that has committed and is not forgotten, or nil.
func (l *Ledger) Outcome(id ID) []topology.ShardID {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.outcomes[id]
}

// Outcomes returns the ids of such attempts, in order.
func (l *Ledger) Outcomes() []ID {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.SortedFunc(maps.Keys(l.outcomes), ID.compare)
}

// Empty reports whether the shard has no part in any attempt.
func (l *Ledger) Empty() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.prepared)+len(l.outcomes) == 0
}

// Records returns records from which Load builds the ledger as it is at one moment.
func (l *Ledger) Records() (records []Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range slices.SortedFunc(maps.Keys(l.prepared), ID.compare) {
		records = append(records, Record{Kind: Prepared, ID: id, Share: l.prepared[id].Share})
	}
	for _, id := range slices.SortedFunc(maps.Keys(l.outcomes), ID.compare) {
		records = append(records, Record{Kind: Committed, ID: id, Participants: l.outcomes[id]})
	}
	return records
}

// Load replaces the contents by those of a snapshot.
func (l *Ledger) Load(records []Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id := range l.prepared {
		l.apply(Record{Kind: Resolved, ID: id})
	}
	clear(l.outcomes)
	for _, r := range records {
		l.apply(r)
	}
}
