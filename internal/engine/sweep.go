package engine

import (
	"context"
	"time"

	"shoal/internal/base/pulse"
	"shoal/slots"
	"shoal/storage"
)

const (
	// sweepStep bounds the keys that are expired under one lock.
	sweepStep = 64
	// The sweeper rests after each burst, so that on a core that it shares with
	// an event loop no request waits longer than that.
	sweepBurst = time.Millisecond
	sweepRest  = 200 * time.Microsecond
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
		for again := true; again && ctx.Err() == nil; {
			again = !e.noSweep.Load() && w.sweep()
			caches.tick()
		}
	}
}

// sweep gives each slot one step, and reports whether any has more to do.
func (w *Worker) sweep() (again bool) {
	e := w.engine
	w.Begin()
	defer w.Finish()
	for slot := range slots.Slot(slots.Count) {
		if !e.Keyspace.Due(slot, w.tx.Now) || !w.tx.TryLock(slot) {
			continue
		}
		w.tx.Expiry = storage.Hide
		if e.Control.State().MayExpire(slot) && e.Control.Leased(w.now) {
			w.tx.Expiry = storage.Reap
		}
		w.effects.wanted = e.Log.Active()
		again = w.tx.Expire(sweepStep) || again
		w.commitRemovals()
		w.serveWaiters()
		if time.Since(w.now) > sweepBurst {
			w.Finish()
			time.Sleep(sweepRest)
			w.Begin()
		}
	}
	return again
}

// commitRemovals logs the keys that have expired or been evicted outside a command, and unlocks their slot.
func (w *Worker) commitRemovals() {
	if end, wrote := w.effects.commit(w.engine.Log); wrote {
		w.tx.SetWritten(end)
	}
	w.runAfterLog()
	w.tx.Unlock()
}
