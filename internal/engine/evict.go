package engine

import (
	"context"
	"sync/atomic"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/config"
	"shoal/internal/engine/admission"
	"shoal/slots"
	"shoal/storage"
)

// ErrOOM refuses a command that may need memory, when none can be freed.
const ErrOOM Error = "OOM command not allowed when used memory > 'maxmemory'."

// evictBurst is how long a request evicts on its event loop.
const evictBurst = 250 * time.Microsecond

// room is the workers' shared view of the memory limit.
type room struct {
	// limit is the last one that was enforced, or 0.
	limit atomic.Int64
	// debt is the excess that no writer is to blame for, as when the limit has just
	// been lowered. Writers do not wait for it to go, and it only falls.
	debt atomic.Int64
	peak atomic.Int64
	// changed holds a signal when the settings have.
	changed chan struct{}
}

func (e *Engine) watchMemory() {
	e.room.changed = make(chan struct{}, 1)
	apply := func(_, s *config.Settings) {
		var counting *storage.Counting
		if s.MaxMemoryPolicy.LFU() {
			counting = &storage.Counting{LogFactor: s.LFULogFactor, DecayMinutes: s.LFUDecayMinutes}
		}
		e.Keyspace.CountAccesses(counting)
		e.Memory.Review()
		select {
		case e.room.changed <- struct{}{}:
		default:
		}
	}
	apply(nil, e.Settings.Current())
	e.Settings.Watch(apply)
}

// UsedMemory returns what is held against maxmemory, and the most that it has been.
func (e *Engine) UsedMemory() (used, peak int64) {
	used = e.Keyspace.Used()
	for {
		old := e.room.peak.Load()
		if peak = max(old, used, e.Keyspace.Peak()); e.room.peak.CompareAndSwap(old, peak) {
			return used, peak
		}
	}
}

// Evict keeps the keyspace within maxmemory while no writer does, until ctx ends.
func (e *Engine) Evict(ctx context.Context) {
	w := e.NewWorker()
	for {
		select {
		case <-ctx.Done():
			return
		case <-pulse.Next(pulse.Period):
		case <-e.room.changed:
		}
		for e.UsedMemory(); ctx.Err() == nil; time.Sleep(sweepRest) {
			w.Begin()
			state := w.evict(e.Settings.Current(), sweepBurst)
			w.serveWaiters()
			if w.Finish(); state != stillEvicting {
				break
			}
		}
	}
}

// makeRoom comes before a request of that size that may need memory, with no slot
// locked. It sets w.full, or reports false if the request would have to wait.
func (w *Worker) makeRoom(size int, mayWait bool) bool {
	e := w.engine
	w.full = false
	for !w.call.Woken() {
		settings, budgets := e.Settings.Current(), e.Memory.Budgets()
		limit := budgets.Keys
		if settings.MaxMemory == 0 { // nobody has asked for eviction
			w.full = e.nearLimit(budgets, size) || !budgets.Ample && e.Keyspace.Used() > limit
			return true
		}
		state := w.evict(settings, evictBurst)
		if w.full = state == nothingToEvict || e.nearLimit(budgets, size); w.full || state == notEnforced {
			return true
		}
		// Writers that outrun eviction or compaction are held back.
		behind := state != withinLimit && e.Keyspace.Used()-limit > e.room.debt.Load()+limit/64
		switch {
		case !behind && !e.Keyspace.Crowded(limit):
			return true
		case !mayWait:
			return false
		case w.call.Context().Err() != nil:
			w.full = true
			return true
		}
		w.Finish()
		time.Sleep(sweepRest)
		w.Begin()
	}
	return true
}

// Full reports whether memory was over the limit, with nothing to evict, when
// this Script command started.
func (c *Call) Full() bool { return c.worker.full }

// fullness is how a burst of eviction ended.
type fullness uint8

const (
	withinLimit fullness = iota
	// notEnforced means that there is no limit, or that this node may not write now.
	notEnforced
	stillEvicting
	// evictLater means that the keys to evict are locked, or owed to a snapshot.
	evictLater
	nothingToEvict
)

// evict deletes keys until memory is within the limit, for about burst at most.
func (w *Worker) evict(settings *config.Settings, burst time.Duration) fullness {
	e, limit := w.engine, w.engine.Memory.Budgets().Keys
	state := e.Control.State()
	if state.Replica || state.Loading || settings.MaxMemory == 0 {
		limit = 0
	}
	switch excess := e.room.note(limit, e.Keyspace.Used()); {
	case limit == 0:
		return notEnforced
	case excess <= 0:
		return withinLimit
	case state.WritesPaused() || state.ClientPause != admission.NoPause || !e.Control.Leased(w.now):
		return notEnforced
	case settings.MaxMemoryPolicy == config.NoEviction:
		return nothingToEvict
	}
	if w.evictor == nil {
		w.evictor = w.tx.NewEvictor(func(s slots.Slot) bool { return e.Control.State().MayExpire(s) })
	}
	const keysPerLook = 8 // at the clock
	var started time.Time
	for policy, n := policyOf(settings), 1; e.room.note(limit, e.Keyspace.Used()) > 0; n++ {
		switch key, slot, choice := w.evictor.Choose(policy); choice {
		case storage.Chosen:
			w.evictKey(slot, key)
		case storage.NoneNow:
			return evictLater
		case storage.None:
			if e.Control.State() != state { // The keys may only have been paused.
				return evictLater
			}
			return nothingToEvict
		}
		if n == keysPerLook {
			started = time.Now()
		} else if n%keysPerLook == 0 && time.Since(started) > burst {
			return stillEvicting
		}
	}
	return withinLimit
}

// note keeps the debt up to date, and returns the excess over the limit.
func (r *room) note(limit, used int64) (excess int64) {
	excess = used - limit
	if r.limit.Load() != limit {
		r.debt.Store(max(0, excess))
		r.limit.Store(limit)
	} else if r.debt.Load() > max(0, excess) {
		r.debt.Store(max(0, excess))
	}
	return excess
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

// evictKey deletes a key of the locked slot by a logged record, and unlocks that.
func (w *Worker) evictKey(slot slots.Slot, key []byte) {
	e := w.engine
	w.call.Client = nil // the last one may be another worker's by now
	w.tx.Expiry, w.effects.wanted = storage.Reap, e.Log.Active()
	w.tx.Evict(key, func(key []byte) {
		w.evicted++
		(*observer)(w).removed(Evicted, slot, key)
	})
	w.commitRemovals()
}
