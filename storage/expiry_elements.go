package storage

import (
	"shoal/internal/data"
	"shoal/internal/data/arena/index"
	"shoal/internal/data/value"
)

// The elements of an extended value may expire by themselves, as a hash's fields do. Its
// entry then holds the first of their deadlines, which goes into the slot's heap as a key's
// expiry does. The type's datatype.Expiry does the rest. A value whose elements are all past
// their time counts as an expired key.

const (
	// elementsPerKey is how many elements are reaped in the time that one key takes.
	elementsPerKey = 2
	// heldUpMillis is how long elements are left alone if a snapshot or a migration needs their value, or that is on disk.
	heldUpMillis = 100
)

// ByType holds a number for each type.
type ByType [value.Types]int32

func (b *ByType) add(other *ByType) {
	for i := range b {
		b[i] += other[i]
	}
}

// nextDue returns the first deadline of an element that is not before a time, or 0.
func nextDue(v *value.Value, from int64) int64 {
	if expiry := data.Of(v.Type).Expiry; v.Form == value.Extended && expiry != nil {
		return expiry.Next(*v, from)
	}
	return 0
}

// sooner returns the earlier of two times, of which 0 means never.
func sooner(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// StaleAt returns the last Unix millisecond in which a key reads as it does now, or 0 if
// time alone will not change it. A cold value with elements to reap is stale at once.
func (t *Tx) StaleAt(key []byte) int64 {
	var at position
	if t.search(&at, t.slotOf(key), index.HashOf(key), key); at.word == nil || t.expired(at.slot, at.entry) {
		return 0
	}
	e := at.entry
	switch {
	case !e.overdue(t.Now):
		return e.times().first()
	case e.isStub():
		return t.Now
	}
	var v value.Value
	e.read(&v, at.slot.objectOf(e))
	return sooner(v.ExpireAt, nextDue(&v, t.Now))
}

func (e entry) overdue(now int64) bool {
	due := e.due()
	return due != 0 && due < now
}

// lapsed is expired for an entry that has an expiry or is extended.
func (t *Tx) lapsed(s *slot, e entry) bool {
	switch {
	case t.Expiry == Keep:
		return false
	case e.keyExpired(t.Now):
		return true
	case !e.overdue(t.Now):
		return false
	case e.isStub():
		return e.stub().lastDue() != 0 && e.stub().lastDue() < t.Now
	}
	var v value.Value
	e.read(&v, s.objectOf(e))
	return data.Of(v.Type).Expiry.Left(v, t.Now) == 0
}

func (b *ByType) sum() (n int) {
	for _, count := range b {
		n += int(count)
	}
	return n
}

// countExtended records that a slot has gained or lost an entry with these flags.
func (k *Keyspace) countExtended(s *slot, f flags, added int32) {
	if f&extended != 0 {
		s.extras().extended[f.valueType()] += added
		k.db(s.db).totals[s.id%maxHeaps].extended[f.valueType()].Add(added)
	}
}

// extend completes an entry that has just been written, and that is extended or replaces one that was.
func (k *Keyspace) extend(s *slot, e entry, was flags, due int64) {
	f := e.flags()
	if f&extended != 0 {
		e.setDue(due)
	}
	if f&extended != was&extended || f.valueType() != was.valueType() {
		k.countExtended(s, was, -1)
		k.countExtended(s, f, 1)
	}
}

// reapElements deletes up to limit elements of a value that has some others left.
func (t *Tx) reapElements(at *position, limit int) (reaped int) {
	key := at.entry.key()
	if at.entry.isStub() {
		t.keyspace.tiering.Load().warmer.ask(at.slot.db, key)
		return 0
	}
	if t.Snapshotting() && t.Ready(key) != nil {
		return 0
	}
	var v value.Value
	at.entry.read(&v, t.own(at))
	names := data.Of(v.Type).Expiry.Reap(&v, t.Now, limit)
	t.putReaped(at, key, &v, names)
	return len(names)
}

// Reaped is Put for a value from Edit that has lost only the named elements, which
// were past their time. That is no change of the command's own.
func (t *Tx) Reaped(key []byte, v value.Value, names [][]byte) {
	var at position
	t.search(&at, t.slotOf(key), index.HashOf(key), key)
	t.putReaped(&at, key, &v, names)
}

func (t *Tx) putReaped(at *position, key []byte, v *value.Value, names [][]byte) {
	t.Stats.ExpiredElements += int64(len(names))
	if t.Observer != nil {
		t.Observer.ElementsExpired(at.slot.id, key, data.Of(v.Type).Expiry, names)
	}
	noTouch := t.NoTouch
	t.NoTouch = true
	t.put(at, key, v)
	t.NoTouch = noTouch
}

// reapEmptied deletes a key whose elements are all past their time.
func (t *Tx) reapEmptied(at *position) {
	var v value.Value
	at.entry.read(&v, at.slot.objectOf(at.entry))
	descriptor := data.Of(v.Type)
	if at.entry.isStub() {
		t.Stats.ExpiredElements += int64(at.entry.stub().length())
	} else {
		t.Stats.ExpiredElements += int64(descriptor.Len(v))
	}
	if t.Observer != nil {
		t.Observer.ElementsExpired(at.slot.id, at.entry.key(), descriptor.Expiry, nil)
	}
	t.remove(at)
}
