package engine

import (
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/slots"
	"shoal/storage"
)

// lockSlowly takes the locks of a plan that is more than a few free slots. It
// returns finished if it has them, or an error to refuse the request with.
func (w *Worker) lockSlowly(mayWait bool) (outcome, error) {
	p := &w.plan
	ordinary := p.flags&(OffLoop|WholeKeyspace) == 0
	// Outside a cluster a script may go on to lock any slot.
	reach := p.flags&Script != 0 && !w.engine.Control.State().OneSlot()
	switch {
	case mayWait:
		if p.flags&WholeKeyspace == 0 && w.tryLock(reach) {
			return finished, nil
		}
		return finished, w.awaitLocks(reach)
	case !ordinary || p.flags&Script == 0:
	case w.leaveLoop == nil:
		return mustNest, nil
	case w.tryLock(reach):
		return finished, nil
	}
	return mustLeaveLoop, nil
}

func (w *Worker) tryLock(reach bool) bool {
	if reach && !w.tryReach() {
		return false
	}
	if !w.tx.TryLock(w.plan.slots...) {
		w.unlock()
		return false
	}
	return true
}

// tryReach tries, for some microseconds, for the right to wait for more slots.
func (w *Worker) tryReach() bool {
	for i := 0; i < 20000 && !w.reaching; i++ {
		w.reaching = w.engine.reach.TryLock()
	}
	return w.reaching
}

func (w *Worker) unlock() {
	if w.tx.Unlock(); w.reaching {
		w.reaching = false
		w.engine.reach.Unlock()
	}
}

// awaitLocks waits for the plan's locks, unless their holder says that it is busy.
func (w *Worker) awaitLocks(reach bool) error {
	e, p := w.engine, &w.plan
	changed := e.busy.changed.Next()
	if err := w.busyRefusal(); err != nil {
		return err
	}
	// A wait for a mutex cannot be given up, so it is left to a goroutine, which
	// ends when the holder lets go.
	wanted := plan{flags: p.flags, slots: append([]slots.Slot(nil), p.slots...)}
	locked, abandoned := make(chan *storage.Tx), make(chan struct{})
	go func() {
		tx := e.Keyspace.NewTx()
		if reach {
			e.reach.Lock()
		}
		wanted.lock(tx)
		select {
		case locked <- tx:
		case <-abandoned:
			if tx.Unlock(); reach {
				e.reach.Unlock()
			}
		}
	}()
	for {
		select {
		case tx := <-locked:
			w.tx.Adopt(tx)
			w.tx.Now = time.Now().UnixMilli() // or the wait would come off the life of what it stores
			w.reaching = w.reaching || reach
			return nil
		case <-changed:
		}
		changed = e.busy.changed.Next()
		if err := w.busyRefusal(); err != nil {
			close(abandoned)
			return err
		}
	}
}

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
	c.worker.nesting.busy = refusal
	c.worker.publishBusy()
}

func (w *Worker) publishBusy() {
	b, n := &w.engine.busy, &w.nesting
	held, slot, oneSlot := w.tx.Held(), n.slot, w.state.OneSlot()
	b.mu.Lock()
	defer b.mu.Unlock()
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
	if b.count.Load() == 0 || p.flags&AllowBusy != 0 || w.call.Woken() {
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
