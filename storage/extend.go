package storage

import (
	"slices"

	"shoal/slots"
)

// The methods here add to the slots that a Tx holds, in any order. Others who
// want several slots step back from one that stays locked, so this cannot
// deadlock as long as only one Tx at a time waits in them while it holds a slot.

// Locked reports whether this Tx holds a slot.
func (t *Tx) Locked(id slots.Slot) bool {
	return t.all || t.only != nil && t.only.id == id || slices.Contains(t.locked, id)
}

// Held returns the number of slots that the Tx has locked.
func (t *Tx) Held() int {
	switch {
	case t.all:
		return slots.Count
	case t.only != nil:
		return 1
	}
	return len(t.locked)
}

// Extend locks one more slot. Unless told to wait, it gives up as TryLock does.
func (t *Tx) Extend(id slots.Slot, wait bool) bool {
	if wait {
		t.keyspace.extending.Add(1)
		defer t.keyspace.extending.Add(-1)
	}
	if !t.enter(&t.keyspace.slots[id], wait) {
		return false
	}
	switch {
	case t.all:
	case t.only != nil:
		t.locked, t.only = append(t.locked[:0], t.only.id, id), nil
	case len(t.locked) > 0:
		t.locked = append(t.locked, id)
	default:
		t.only = &t.keyspace.slots[id]
	}
	return true
}

// ExtendAll locks all the other slots.
func (t *Tx) ExtendAll() {
	t.keyspace.extending.Add(1)
	defer t.keyspace.extending.Add(-1)
	var held [slots.Count]bool
	t.each(func(s *slot) { held[s.id] = true })
	for id := range t.keyspace.slots {
		if !held[id] {
			t.keyspace.slots[id].mu.Lock()
		}
	}
	t.only, t.locked, t.all = nil, t.locked[:0], true
}

// Adopt takes over the locks of another Tx, and what it keeps for undo. This one must hold none.
func (t *Tx) Adopt(other *Tx) {
	t.only, t.locked, t.all = other.only, append(t.locked[:0], other.locked...), other.all
	other.only, other.locked, other.all = nil, nil, false
	if other.undo != nil {
		t.undo, other.undo, other.idleUndo = other.undo, nil, nil
	}
}
