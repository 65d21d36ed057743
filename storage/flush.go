package storage

import "shoal/slots"

// Flush removes every key of every database, and frees them in the background. All slots
// must be locked. A snapshot that still needed any of them fails with ErrFlushed.
func (t *Tx) Flush() {
	k := t.keyspace
	var removed []*slot
	dbs, size := k.inUse(), k.arena.Counted()
	for _, d := range dbs {
		for s := range d.occupiedSlots(nil) {
			t.Stats.Changes += int64(s.table.Len())
			removed = append(removed, k.detach(s))
		}
	}
	t.Stats.Changes++
	t.flushed(func() { k.reattach(removed...) }, func() {
		for _, s := range removed {
			k.failSnapshots(s.id, s.pending)
		}
		k.countFlush(dbs...)
		if cold := k.tiering.Load(); cold != nil {
			cold.flushedErrors.Store(cold.store.ReadErrors())
		}
		k.freeLater(min(size, k.arena.Counted()), func() {
			for _, s := range removed {
				k.free(s)
			}
		})
	})
}

// countFlush ends a flush of some databases that is kept.
func (k *Keyspace) countFlush(dbs ...*db) {
	k.flushes.Add(1)
	for _, d := range dbs {
		// It may have had keys since, or have gone with an earlier flush.
		if d != nil && k.db(d.id) == d && d.next(0, nil) == slots.Count {
			k.forget(d)
		}
	}
}

// Clear removes every key, script and function. The caller holds no slot.
func (k *Keyspace) Clear() {
	tx := k.NewTx()
	tx.LockAll()
	defer tx.Unlock()
	tx.Flush()
	k.Catalog.Clear()
	k.Attempts.Load(nil)
}

func (k *Keyspace) failSnapshots(id slots.Slot, laneBits uint8) {
	for snap := range k.snapshots.of(id, laneBits) {
		snap.flushed.Store(true)
	}
}

// FlushDatabase removes the keys of the Tx's database as FlushSlot does. All slots must be locked.
func (t *Tx) FlushDatabase() {
	k, d := t.keyspace, t.keyspace.db(t.DB)
	if d != nil && !t.Snapshotting() && k.countsOf([]*db{d}, nil).Keys == k.Counts().Keys {
		t.Flush() // which need not estimate what it frees
		return
	}
	t.Stats.Changes++
	for s := range d.occupiedSlots(nil) {
		t.empty(s)
	}
	t.flushed(func() {}, func() { k.countFlush(d) })
}

// Flushes counts the calls of Flush, FlushDatabase and SwapDatabases. It cannot change while a slot is locked.
func (k *Keyspace) Flushes() uint64 { return k.flushes.Load() }

// FlushSlot removes the keys of a locked slot from every database, and frees them in the
// background, once the running snapshots have them.
func (t *Tx) FlushSlot(id slots.Slot) {
	if invariants {
		t.mustHold(id)
	}
	t.Stats.Changes++
	for s := range t.keyspace.tablesOf(id) {
		t.empty(s)
	}
}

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

func (t *Tx) empty(s *slot) {
	k := t.keyspace
	t.Stats.Changes += int64(s.table.Len())
	old := k.detach(s)
	t.flushed(func() { k.reattach(old) }, func() {
		if old.pending == 0 {
			k.freeLater(int64(t.usage(old, fewKeys)), func() { k.free(old) })
		}
		for snap := range k.snapshots.of(old.id, old.pending) {
			snap.adopt(old)
		}
	})
}

// reattach puts tables back where they were detached, which must hold no keys.
func (k *Keyspace) reattach(tables ...*slot) {
	for _, old := range tables {
		k.attach(k.slotIn(old.db, old.id), old)
	}
}

// detach empties a slot into one that is no part of the keyspace.
func (k *Keyspace) detach(s *slot) *slot {
	old := &slot{id: s.id, db: s.db, detached: true, extra: s.extra, pending: s.pending, marks: s.marks}
	s.table.MoveTo(&old.table)
	s.extra = nil
	k.recount(s, old, -1)
	return old
}

// attach undoes detach, into any empty table of the same hash slot.
func (k *Keyspace) attach(s, old *slot) {
	k.freeExtra(s)
	old.table.MoveTo(&s.table)
	s.extra, s.marks = old.extra, old.marks
	k.recount(s, s, 1)
}

// freeExtra frees the deadlines that a table's keys have left behind. It must have none.
func (k *Keyspace) freeExtra(s *slot) {
	if s.extra != nil {
		s.extra.free(k.heap(s.id))
		s.extra = nil
	}
}

// recount records that a slot has gained or lost all the content of another.
func (k *Keyspace) recount(s, content *slot, sign int64) {
	k.count(s, int(sign)*content.table.Len())
	if x := content.extra; x != nil {
		totals := &k.db(s.db).totals[s.id%maxHeaps]
		totals.expiring.Add(sign * x.expiring)
		totals.ticks.Add(sign * x.ticks)
		for t, n := range x.extended {
			totals.extended[t].Add(int32(sign) * n)
		}
		k.accounting.outside.Add(sign * x.objects.charged)
		s.expiring.Add(int32(sign * x.expiring))
		if x.cold.keys > 0 {
			k.tiering.Load().count(x.cold, sign)
		}
	}
	k.publishDue(s)
}

// free frees a detached slot.
func (k *Keyspace) free(s *slot) {
	h := k.heaps[0]
	anyCold := s.extra != nil && s.extra.cold.keys > 0
	for word := range s.table.All(h) {
		if e := entryAt(h, word.Ref()); anyCold && e.isStub() {
			k.tiering.Load().store.Release(e.stub().ref())
		}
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
