package engine

import (
	"time"

	"shoal/internal/engine/admission"
)

// A command that is blocked on keys needs no goroutine: whoever changes one of them runs it. Starting
// and waking one for each would be much of the cost of a job in a queue.

// Defer puts off Run for a task that is blocked on keys, and otherwise reports false. wake is then called
// once, on any goroutine, when Run has something to do. It must not wait. Run may also be called sooner.
func (t *Task) Defer(wake func()) bool {
	if !t.mu.TryLock() {
		return false
	}
	defer t.mu.Unlock()
	if t.places == nil {
		return false
	}
	t.wake.Store(&wake)
	if len(t.poked) > 0 || t.ctx.Err() != nil || t.state != t.port.engine.Control.State() {
		t.signal() // for what has happened since it blocked
	} else if !t.deadline.IsZero() {
		t.alarm = time.AfterFunc(time.Until(t.deadline), t.signal)
	}
	return true
}

// Done reports whether another has run the command for the task, so that Run will not wait. It is for whoever calls Run.
func (t *Task) Done() bool {
	if !t.seenDone && t.mu.TryLock() {
		t.seenDone = t.done
		t.mu.Unlock()
	}
	return t.seenDone
}

// signal calls the wake of a deferred task, and does nothing for another.
func (t *Task) signal() {
	if wake := t.wake.Swap(nil); wake != nil {
		(*wake)()
	}
}

// signalBlocked has the blocked commands look at a new state.
func (e *Engine) signalBlocked(_, _ *admission.State) { e.blocked.Each((*Task).signal) }
