package engine

import (
	"context"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/engine/eviction"
	"shoal/slots"
	"shoal/storage"
)

// This file deletes keys that no command names: those that expire, and those that are evicted.

const (
	// sweepStep bounds the keys that are expired under one lock.
	sweepStep = 64
	// Removal rests after each burst, so that on a core that it shares with
	// an event loop no request waits longer than that.
	removalBurst = time.Millisecond
	removalRest  = 200 * time.Microsecond
)

// SetSweeping turns the work of Sweep off or on.
func (e *Engine) SetSweeping(on bool) { e.noSweep.Store(!on) }

// Sweep deletes keys as they expire, and tells the clients that cache them, until ctx ends.
func (e *Engine) Sweep(ctx context.Context) {
	w, caches := e.NewWorker(), cacheTimer{engine: e}
	for {
		select {
		case <-ctx.Done():
			return
		case <-pulse.Next(pulse.Period):
		}
		for again, rested := true, time.Now(); again && ctx.Err() == nil; {
			again = !e.noSweep.Load() && w.sweep(&rested)
			caches.tick()
		}
	}
}

// sweep gives each slot one step, and reports whether any has more to do. A burst runs
// from when it last rested, since one slot may need many steps.
func (w *Worker) sweep(rested *time.Time) (again bool) {
	e := w.engine
	w.Begin()
	defer w.Finish()
	for db, slot := range w.tx.Due() {
		w.tx.DB = db
		// A node that may delete nothing still keeps its heaps in order.
		w.call.setSession(nil)
		w.plan.only(slot)
		if result, _ := w.enter(tryLocks, (*Worker).admitRemoval); result != admitted {
			continue
		}
		if !e.Control.Leased(w.now) {
			w.tx.Expiry = storage.Hide
		}
		again = w.tx.Expire(sweepStep) || again
		w.commit()
		w.tx.Unlock()
		if w.serveWaiters(); time.Since(*rested) > removalBurst {
			w.rest()
			*rested = w.now
		}
	}
	return w.sweepLocal() || again
}

func (w *Worker) rest() {
	w.Finish()
	time.Sleep(removalRest)
	w.Begin()
}

// Evict keeps the keyspace within maxmemory while no writer does, until ctx ends.
func (e *Engine) Evict(ctx context.Context) {
	w := e.NewWorker()
	for {
		select {
		case <-ctx.Done():
			return
		case <-pulse.Next(pulse.Period):
		case <-e.Limit.Changed.Next():
		}
		e.Limit.Used() // notes the peak
		for w.Begin(); ctx.Err() == nil; w.rest() {
			result := w.evict(removalBurst)
			if w.serveWaiters(); result != eviction.Unfinished {
				break
			}
		}
		w.Finish()
	}
}

func (w *Worker) evict(burst time.Duration) eviction.Result {
	if w.LogGroup(); w.evictor == nil {
		w.evictor = w.engine.Limit.NewEvictor(w.tx, w.evictKey)
	}
	return w.evictor.Evict(w.now, burst)
}

// evictKey deletes a key of the locked slot by a logged record, and unlocks that.
func (w *Worker) evictKey(slot slots.Slot, key []byte) (deleted bool) {
	w.swapPlans() // a request may be waiting for the room
	defer w.swapPlans()
	w.call.setSession(nil) // the last one may be another worker's by now
	w.plan.only(slot)
	result, _ := w.enter(tryLocks, (*Worker).admitRemoval)
	if deleted = result == admitted && w.tx.Expiry == storage.Reap; deleted {
		w.tx.Evict(key, func(key []byte) {
			w.evicted++
			(*observer)(w).removed(Evicted, slot, key)
		})
		w.commit()
	}
	w.tx.Unlock()
	return deleted
}
