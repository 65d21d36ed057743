package storage

import "shoal/slots"

// Flush removes every key, and frees them in the background. All slots must be
// locked. A snapshot that still needed any of them fails with ErrFlushed.
func (t *Tx) Flush() {
	k := t.keyspace
	var removed []*slot
	for id := k.nextOccupied(0); id < slots.Count; id = k.nextOccupied(id + 1) {
		s := &k.slots[id]
		for snap := range k.snapshots.of(s.id, s.pending) {
			snap.flushed.Store(true)
		}
		removed = append(removed, t.detach(s))
	}
	t.Tally.Changes++
	k.flushes.Add(1)
	k.freeLater(k.arena.Counted(), func() {
		for _, s := range removed {
			k.free(s)
		}
	})
}

// Clear removes every key, script and function. The caller holds no slot.
func (k *Keyspace) Clear() {
	tx := k.NewTx()
	tx.LockAll()
	defer tx.Unlock()
	tx.Flush()
	k.Catalog.Clear()
}

// Flushes counts the calls of Flush. It cannot change while a slot is locked.
func (k *Keyspace) Flushes() uint64 { return k.flushes.Load() }

// FlushSlot removes the keys of a locked slot, and frees them in the background,
// once the running snapshots have them.
func (t *Tx) FlushSlot(id slots.Slot) {
	if invariants {
		t.mustHold(id)
	}
	k, s := t.keyspace, &t.keyspace.slots[id]
	if t.Tally.Changes++; s.table.Len() == 0 {
		return
	}
	old := t.detach(s)
	if old.pending == 0 {
		k.freeLater(int64(t.usage(old, fewKeys)), func() { k.free(old) })
		return
	}
	for snap := range k.snapshots.of(id, s.pending) {
		snap.adopt(old)
	}
}

// detach empties a slot into one that is no part of the keyspace.
func (t *Tx) detach(s *slot) *slot {
	k, old := t.keyspace, &slot{id: s.id, extra: s.extra, pending: s.pending, marks: s.marks}
	s.table.MoveTo(&old.table)
	t.Tally.Changes += int64(old.table.Len())
	k.count(s, -old.table.Len())
	if s.extra != nil {
		k.totals[s.id%maxHeaps].expiring.Add(-s.extra.expiring)
		k.accounting.outside.Add(-s.extra.objects.charged)
		k.totals[s.id%maxHeaps].ticks.Add(-s.extra.ticks)
	}
	s.extra = nil
	s.expiring.Store(0)
	return old
}

// free frees a detached slot.
func (k *Keyspace) free(s *slot) {
	h := k.heaps[0]
	for word := range s.table.All(h) {
		h.Free(word.Ref())
	}
	s.table.Clear(h)
	if s.extra == nil {
		return
	}
	s.extra.free(h)
	for _, o := range s.extra.objects.list {
		if o != nil && o.users.Add(-1) == 0 {
			o.Free()
		}
	}
}
