package engine

import (
	"slices"
	"sync"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/engine/blocking"
	"shoal/storage"
)

type place = blocking.Place[*Task]

// serveWaiters runs the commands that wait for the keys that this worker has
// changed. Doing it here, and not on their own goroutines, keeps their order and
// lets them go before the writer's next command.
func (w *Worker) serveWaiters() {
	for i := 0; i < len(w.ready); i++ { //nolint:intrange // serving may add keys
		w.serveQueue(w.ready[i], nil)
	}
	clear(w.ready)
	w.ready = w.ready[:0]
}

// serveQueue serves a key's waiters after one, or else all. One that cannot run
// here, as when a slot is in use, is left to serve those behind it.
func (w *Worker) serveQueue(key database.Key, after *place) {
	waiting := &w.engine.blocked
	w.block.served, w.block.servedGone = key, false
	for at := waiting.Next(key, after); at != nil && !w.block.servedGone; at = waiting.Next(key, at) {
		t := at.Waiter
		result := w.serve(t)
		handedOn := result == mustLeaveLoop && t.heading.add(at)
		if result != blocked {
			t.poke()
		}
		if handedOn {
			return
		}
	}
}

func (w *Worker) serve(t *Task) outcome {
	if !storage.Spin(&t.mu) {
		return mustLeaveLoop
	}
	defer t.mu.Unlock()
	if t.done || t.ctx.Err() != nil {
		return finished
	}
	w.now = time.Now() // The waiter's request may have been read after this round began.
	return t.attempt(w, false)
}

// heading has a task's places in the queues that wait for its next attempt.
type heading struct {
	mu     sync.Mutex
	places []*place
	ended  bool
}

// add reports false if the task has ended, and so will serve nobody.
func (h *heading) add(at *place) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.ended && !slices.Contains(h.places, at) {
		h.places = append(h.places, at)
	}
	return !h.ended
}

func (h *heading) take(last bool) (places []*place) {
	h.mu.Lock()
	defer h.mu.Unlock()
	places, h.places, h.ended = h.places, nil, last
	return places
}

// serveBehind serves the waiters behind some places, and ends the worker's round.
func (w *Worker) serveBehind(places []*place) {
	for _, at := range places {
		w.serveQueue(at.Key(), at)
	}
	w.serveWaiters()
	w.Finish()
}

// leaveQueues serves those who still wait for a task that has ended. It does not wait.
func (t *Task) leaveQueues() {
	if places := t.heading.take(true); places != nil {
		w := t.port.spareWorker()
		defer t.port.spare.Put(w)
		w.Begin()
		w.serveBehind(places)
	}
}
