package storage

import (
	"shoal/internal/data/arena/index"
	"shoal/internal/data/value"
	"shoal/slots"
)

// ScanSlots is Scan for a range of slots, of which the Tx holds the first and no other, or all.
// It starts at a place within that slot, and returns where to go on: at the end, the slot after
// the range. A place other than 0 means nothing to another keyspace.
func (t *Tx) ScanSlots(r slots.Range, place uint64, count int, visit func(key []byte, v value.Value)) (next slots.Slot, nextPlace uint64) {
	k, id, hash := t.keyspace, r.First, index.Hash(place%(1<<index.HashBits))
	for {
		if occupied := t.nextVisible(id); occupied != id {
			id, hash = occupied, 0
		}
		if id > r.Last {
			return r.Last + 1, 0
		}
		s, held := &k.slots[id], id == r.First
		if count <= 0 || !held && !t.enter(s, false) {
			return id, uint64(hash)
		}
		if hash = t.visit(k.slotIn(t.DB, id), hash, count, visit); !held {
			t.leave(s)
		}
		if count -= len(t.scanned); hash == 0 {
			id++
		}
	}
}
