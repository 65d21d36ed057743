package engine

import "shoal/slots"

// observer hears of the changes that a worker makes.
type observer Worker

func (o *observer) Changed(slot slots.Slot, key []byte) {
	if o.engine.observed() {
		(*Worker)(o).outdate(slot, key)
	}
	o.wake(slot, key)
}

func (o *observer) wake(slot slots.Slot, key []byte) {
	if waiting := &o.engine.waiting; waiting.total.Load() > 0 && waiting.perSlot[slot].Load() > 0 {
		o.ready = waiting.appendIfAwaited(o.ready, key)
	}
}

func (o *observer) Expired(slot slots.Slot, key []byte) { o.removed(expired, slot, key) }

// removed comes before the node deletes a key of its own accord.
func (o *observer) removed(why Event, slot slots.Slot, key []byte) {
	if w := o.effects.start(2); w != nil {
		w.BulkString("DEL")
		w.Bulk(key)
	}
	o.call.Notify(why, key)
	(*Worker)(o).outdateExpired(slot, key)
	o.wake(slot, key)
}
