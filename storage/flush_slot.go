package storage

import "shoal/slots"

// FlushSlotOfDatabase is FlushSlot for the Tx's database alone.
func (t *Tx) FlushSlotOfDatabase(id slots.Slot) {
	if invariants {
		t.mustHold(id)
	}
	t.Stats.Changes++
	if s := t.keyspace.slotIn(t.DB, id); s.table.Len() > 0 {
		t.empty(s)
	}
}
