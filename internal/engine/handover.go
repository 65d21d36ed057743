package engine

import (
	"time"

	"shoal/internal/engine/admission"
)

// A request that is under way in one slot was admitted for that slot alone. If it
// goes on to the whole keyspace, it must keep out of slots that are changing hands:
// their last write has been sent, and their new owner may be serving them already.

const errHandover Error = "TRYAGAIN Script attempted to use the whole keyspace while slots are changing hands"

// handoverPatience bounds a request's wait for a handover, since it holds a slot.
const handoverPatience = time.Second

func handingOver(state *admission.State) bool { return state.OneSlot() && state.Routes.Held }

// spansKeyspace reports whether the plan uses keys of any slot. One that names a
// slot keeps to it, whatever it locks.
func (p *plan) spansKeyspace() bool {
	return p.flags&WholeKeyspace != 0 && len(p.slots) == 0 && p.usesData()
}

// noteHandover takes a state that was read under the request's present locks.
func (w *Worker) noteHandover(state *admission.State) {
	if w.holdsAll() && !handingOver(state) {
		w.script.aheadOfHandover = true
	}
}

// awaitHandover reports whether no slot is changing hands, at once or after a wait.
// A request waits only once, and never for a handover that may be waiting for it.
func (w *Worker) awaitHandover() bool {
	n, control := &w.script, w.engine.Control
	var timeout <-chan time.Time
	for {
		changed, state := control.StateChanged(), control.State()
		switch {
		case !handingOver(state):
			return true
		case w.holdsAll(), state.Routes.Slots[n.slot].Status == admission.Held, n.waited && timeout == nil:
			return false
		case timeout == nil:
			n.waited, timeout = true, time.After(handoverPatience)
		}
		select {
		case <-changed:
		case <-timeout:
			return false
		}
	}
}
