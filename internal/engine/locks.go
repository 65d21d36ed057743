package engine

import (
	"errors"
	"time"

	"shoal/slots"
	"shoal/storage"
)

// maxAbandonedWaits bounds the goroutines that wait for locks which nobody wants any more. A command
// leaves at most one for each script that turns busy, but attempts across shards give up again and again.
const maxAbandonedWaits = 1024

var errGaveUp = errors.New("gave up waiting for a lock")

// lock takes the slots of w.plan, for enter.
func (w *Worker) lock(how locking) (outcome, error) {
	p := &w.plan
	if w.group.count > 0 {
		w.lockBesideGroup()
	}
	var err error
	switch {
	case how == addLocks:
		err = w.extend()
	case how == keepLocks, w.tx.Held() > 0: // eviction locks the slot as it chooses the key
	case p.flags&WholeKeyspace == 0 && (!p.anyOrder || w.tryAnyOrder()) && w.tx.TryLock(p.slots...):
	case how == tryLocks:
		return mustLeaveLoop, nil
	case how == waitUnlessBusy:
		w.call.LeaveLoop()
		err = w.awaitLocks()
	default:
		if w.beforeWait != nil {
			w.beforeWait()
		}
		p.lock(w.tx, nil)
	}
	if err != nil {
		return refused, err
	}
	return admitted, nil
}

// tryAnyOrder tries, for some microseconds, for the right to wait for slots in any order.
func (w *Worker) tryAnyOrder() bool {
	w.anyOrder = w.anyOrder || storage.Spin(&w.engine.anyOrder)
	return w.anyOrder
}

// unlock gives up the slots, and that right.
func (w *Worker) unlock() {
	if w.tx.Unlock(); w.anyOrder {
		w.anyOrder = false
		w.engine.anyOrder.Unlock()
	}
}

// awaitLocks waits for the plan's locks, unless their holder says that it is busy.
func (w *Worker) awaitLocks() error {
	e, p := w.engine, &w.plan
	anyOrder := p.anyOrder && !w.anyOrder
	changed := e.busy.changed.Next()
	if err := w.busyRefusal(); err != nil {
		return err
	}
	if w.quit != nil && e.abandonedWaits.Load() >= maxAbandonedWaits {
		return errGaveUp
	}
	// A wait for a mutex cannot be given up, so it is left to a goroutine, which
	// ends when the holder lets go.
	wanted := plan{flags: p.flags, slots: append([]slots.Slot(nil), p.slots...)}
	locked, abandoned := make(chan *storage.Tx), make(chan struct{})
	abandon := func() {
		e.abandonedWaits.Add(1)
		close(abandoned)
	}
	go func() {
		tx := e.Keyspace.NewTx()
		if anyOrder {
			e.anyOrder.Lock()
		}
		wanted.lock(tx, abandoned)
		select {
		case locked <- tx:
		case <-abandoned:
			if tx.Unlock(); anyOrder {
				e.anyOrder.Unlock()
			}
			e.abandonedWaits.Add(-1)
		}
	}()
	for {
		select {
		case tx := <-locked:
			w.tx.Adopt(tx)
			w.tx.Now = time.Now().UnixMilli() // or the wait would come off the life of what it stores
			w.anyOrder = w.anyOrder || anyOrder
			return nil
		case <-w.quit:
			abandon()
			return errGaveUp
		case <-changed:
		}
		changed = e.busy.changed.Next()
		if err := w.busyRefusal(); err != nil {
			abandon()
			return err
		}
	}
}

// manySlots is how many slots a script locks one by one before it locks all.
const manySlots = 64

func (w *Worker) holdsAll() bool { return w.tx.Held() == slots.Count }

// extend adds the plan's slots to those that are locked.
func (w *Worker) extend() error {
	p, tx := &w.plan, w.tx
	if w.holdsAll() {
		return nil
	}
	if p.flags&WholeKeyspace != 0 || tx.Held()+len(p.slots) > manySlots {
		if w.call.LeaveLoop(); !w.tryAnyOrder() {
			return errKeyspaceInUse
		}
		tx.ExtendAll()
	}
	for _, slot := range p.slots {
		if !tx.Locked(slot) && !tx.Extend(slot, false) {
			w.call.LeaveLoop()
			tx.Extend(slot, true)
		}
	}
	return nil
}
