package engine

import (
	"shoal/internal/data/datatype"
	"shoal/slots"
)

// observer hears of the changes that a worker makes.
type observer Worker

func (o *observer) Changed(slot slots.Slot, key []byte) {
	if o.tentative {
		return
	}
	if o.engine.observed() {
		(*Worker)(o).outdate(slot, key)
	}
	if o.state.Replica && !o.replaying {
		(*Worker)(o).noteLocalWrite(key)
	}
	(*Worker)(o).wake(slot, key)
}

// wake has a key's waiters served once the present request has ended.
func (w *Worker) wake(slot slots.Slot, key []byte) {
	if blocked := &w.engine.blocked; blocked.InSlot(slot) {
		w.ready = blocked.AppendIfAwaited(w.ready, w.tx.DB, key)
	}
}

func (o *observer) Expired(slot slots.Slot, key []byte) { o.removed(expired, slot, key) }

func (o *observer) ElementsExpired(slot slots.Slot, key []byte, how *datatype.Expiry, names [][]byte) {
	o.call.Notify(Event{how.Class, how.Event}, key)
	if len(names) == 0 {
		o.removed(Deleted, slot, key)
		return
	}
	if w := o.effects.start(2 + len(names)); w != nil {
		w.BulkString(how.Command)
		w.Bulk(key)
		for _, name := range names {
			w.Bulk(name)
		}
	}
	if !o.tentative {
		(*Worker)(o).outdateExpired(slot, key)
	}
}

// removed comes before the node deletes a key of its own accord.
func (o *observer) removed(why Event, slot slots.Slot, key []byte) {
	if w := o.effects.start(2); w != nil {
		w.BulkString("DEL")
		w.Bulk(key)
	}
	if o.call.Notify(why, key); o.tentative {
		return
	}
	(*Worker)(o).outdateExpired(slot, key)
	(*Worker)(o).wake(slot, key)
}
