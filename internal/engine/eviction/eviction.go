// Package eviction owns a node's limit on the memory of keys: whether a write has
// room, and which keys go to make some. Its caller deletes and logs them.
package eviction

import (
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/memory"
	"shoal/internal/config"
	"shoal/internal/engine/admission"
	"shoal/slots"
	"shoal/storage"
)

// LargeValue is the size from which one value may matter beside the process's limit.
const LargeValue = 1 << 20

// Limit is the workers' shared view of maxmemory.
type Limit struct {
	// Changed is signalled when there may be more to evict, and no writer to do it.
	Changed broadcast.Signal
	// Exceeded runs from when a burst of eviction leaves memory over the limit until one does not.
	Exceeded Stopwatch

	settings *config.Store
	keyspace *storage.Keyspace
	governor *memory.Governor
	control  *admission.Control
	// enforced is the last limit that was, or 0.
	enforced atomic.Int64
	// debt is the excess that no writer is to blame for, as when the limit has just
	// been lowered. Writers do not wait for it to go, and it only falls.
	debt atomic.Int64
	peak atomic.Int64
	// reserved is the room that is held for keys on their way here.
	reserved  atomic.Int64
	reserving sync.Mutex
}

// New returns a Limit that follows the settings.
func New(settings *config.Store, keyspace *storage.Keyspace, governor *memory.Governor, control *admission.Control) *Limit {
	l := &Limit{settings: settings, keyspace: keyspace, governor: governor, control: control}
	apply := func(_, s *config.Settings) {
		var counting *storage.Counting
		if s.MaxMemoryPolicy.LFU() {
			counting = &storage.Counting{LogFactor: s.LFULogFactor, DecayMinutes: s.LFUDecayMinutes}
		}
		keyspace.CountAccesses(counting)
		governor.Review()
		l.Changed.Fire()
	}
	apply(nil, settings.Current())
	settings.Watch(apply)
	return l
}

// Used returns what is held against maxmemory, and the most that it has been.
func (l *Limit) Used() (used, peak int64) {
	used = l.keyspace.Used()
	for {
		old := l.peak.Load()
		if peak = max(old, used, l.keyspace.Peak()); l.peak.CompareAndSwap(old, peak) {
			return used, peak
		}
	}
}

// pressing returns what is used, less what can still go to disk. It may be negative.
func (l *Limit) pressing() int64 { return l.keyspace.Used() - l.keyspace.DiskRoom() }

// Refuses reports whether a request of that size must be refused, whatever is evicted.
func (l *Limit) Refuses(b *memory.Budgets, size int) bool {
	return b.Short || l.keyspace.Exhausted() || size >= LargeValue && l.keyspace.Fits(size, 0) != nil
}

// Outrun reports whether writers are ahead of eviction or compaction, and must be held back.
func (l *Limit) Outrun(limit int64, last Result) bool {
	return last != WithinLimit && l.pressing()-limit > l.debt.Load()+limit/64 || l.keyspace.Fragmented(limit)
}

// Result is how a burst of eviction ended.
type Result uint8

// The results.
const (
	WithinLimit Result = iota
	// NotEnforced means that there is no limit, or that this node may not write now.
	NotEnforced
	Unfinished
	// Later means that the keys to evict are locked, or owed to a snapshot.
	Later
	NothingToEvict
)

// Evictor evicts for one goroutine.
type Evictor struct {
	limit   *Limit
	chooser *storage.Evictor
	remove  func(slots.Slot, []byte) bool
}

// NewEvictor returns an Evictor that chooses keys with tx. remove gets each with its
// slot locked, unlocks that, and reports whether the key was deleted.
func (l *Limit) NewEvictor(tx *storage.Tx, remove func(slot slots.Slot, key []byte) bool) *Evictor {
	return &Evictor{l, tx.NewEvictor(func(s slots.Slot) bool { return l.control.State().MayExpire(s) && !l.keyspace.Attempts.InSlot(s) }), remove}
}

// Evict deletes keys until memory is within the limit, for about burst at most.
func (e *Evictor) Evict(now time.Time, burst time.Duration) Result {
	result := e.evict(now, burst)
	e.limit.Exceeded.set(result != WithinLimit && result != NotEnforced)
	return result
}

func (e *Evictor) evict(now time.Time, burst time.Duration) Result {
	l := e.limit
	settings, state, limit := l.settings.Current(), l.control.State(), l.governor.Budgets().Keys
	if state.Follows() || state.Loading || settings.MaxMemory == 0 {
		limit = 0
	}
	switch excess := l.excess(limit); {
	case limit == 0:
		return NotEnforced
	case excess <= 0:
		return WithinLimit
	case state.WritesPaused() || state.ClientPause != admission.NoPause || !l.control.Leased(now):
		return NotEnforced
	case settings.MaxMemoryPolicy == config.NoEviction:
		return NothingToEvict
	}
	const keysPerLook = 8 // at the clock
	var started time.Time
	for policy, n := policyOf(settings), 1; l.excess(limit) > 0; n++ {
		switch key, slot, choice := e.chooser.Choose(policy); {
		// After a change of state, the keys may only have been paused.
		case choice == storage.None && l.control.State() == state:
			return NothingToEvict
		case choice != storage.Chosen || !e.remove(slot, key):
			return Later
		}
		if n == keysPerLook {
			started = time.Now()
		} else if n%keysPerLook == 0 && time.Since(started) > burst {
			return Unfinished
		}
	}
	return WithinLimit
}

// excess returns what is used or reserved over a limit, and keeps the debt up to date.
func (l *Limit) excess(limit int64) int64 {
	excess := l.pressing() - limit
	if l.enforced.Load() != limit {
		l.debt.Store(max(0, excess))
		l.enforced.Store(limit)
	} else if l.debt.Load() > max(0, excess) {
		l.debt.Store(max(0, excess))
	}
	return excess + l.reserved.Load()
}

func policyOf(s *config.Settings) storage.Policy {
	p := storage.Policy{Volatile: s.MaxMemoryPolicy.Volatile(), Samples: s.MaxMemorySamples}
	switch {
	case s.MaxMemoryPolicy.LRU():
		p.Order = storage.LeastRecent
	case s.MaxMemoryPolicy.LFU():
		p.Order = storage.LeastFrequent
	case s.MaxMemoryPolicy.TTL():
		p.Order = storage.SoonestToExpire
	}
	return p
}
