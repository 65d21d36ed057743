package engine

import (
	"sync"
	"sync/atomic"

	"shoal/internal/base/broadcast"
	"shoal/slots"
)

// busy lists the commands that have run for so long that those who need their
// slots are refused.
type busy struct {
	count   atomic.Int32
	changed broadcast.Signal

	mu      sync.Mutex
	holders map[*Worker]hold
}

type hold struct {
	refusal Error
	covers  func(slots.Slot) bool
	// everything means that commands without keys are refused too.
	everything bool
}

// SetBusy has others refused, until this command ends, instead of waiting for it.
// In a cluster that is those who need its slot. Elsewhere it is all but AllowBusy
// commands, as in Redis. Only a Script command may call it.
func (c *Call) SetBusy(refusal Error) {
	c.LeaveLoop()
	c.worker.script.busy = refusal
	c.worker.publishBusy()
}

func (w *Worker) publishBusy() {
	b, n := &w.engine.busy, &w.script
	held, slot, oneSlot := w.tx.Held(), n.slot, w.state.OneSlot()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.holders == nil {
		b.holders = map[*Worker]hold{}
	}
	if delete(b.holders, w); n.busy != "" && (held > 0 || !oneSlot) {
		b.holders[w] = hold{n.busy, func(s slots.Slot) bool { return held > 1 || s == slot }, !oneSlot}
	}
	b.count.Store(int32(len(b.holders)))
	b.changed.Fire()
}

// busyRefusal returns the error for the plan, if it has one. A command that is
// blocked on keys goes on waiting.
func (w *Worker) busyRefusal() error {
	b, p := &w.engine.busy, &w.plan
	if b.count.Load() == 0 || w.port.sentinel || p.flags&AllowBusy != 0 || w.call.Woken() {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for holder, h := range b.holders {
		refused := h.everything || p.flags&WholeKeyspace != 0
		for _, slot := range p.slots {
			refused = refused || h.covers(slot)
		}
		if refused && holder != w {
			return h.refusal
		}
	}
	return nil
}
