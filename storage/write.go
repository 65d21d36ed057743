package storage

import (
	"encoding/binary"

	"shoal/internal/base/database"
	"shoal/internal/data/arena"
	"shoal/internal/data/arena/index"
	"shoal/internal/data/value"
)

// Put makes v the key's value and expiry, whatever it held. It copies v.Bytes,
// which may lie in the keyspace, and takes over v.Object.
func (t *Tx) Put(key []byte, v value.Value) {
	var at position
	t.search(&at, t.slotFor(key), index.HashOf(key), key)
	t.put(&at, key, &v)
	t.changed(at.slot, key)
}

func (t *Tx) put(at *position, key []byte, v *value.Value) {
	var old *shared
	if at.word != nil {
		t.preserve(at)
		old = at.slot.objectOf(at.entry)
	}
	switch {
	case v.Object == nil && len(v.Bytes) <= maxBody:
		t.store(at, key, flagsOf(v), timesOf(v), v.Bytes, len(v.Bytes))
	case old != nil && old.holds(v):
		t.keyspace.recharge(at.slot, old)
		if f := flagsOf(v) | isObject; (f|at.entry.flags())&extended == 0 && v.ExpireAt == at.entry.expireAt() {
			const kept = expires | allLanes<<markShift
			at.entry.setFlags(t.accessed(f, at) | at.entry.flags()&kept)
		} else {
			t.store(at, key, f, timesOf(v), at.entry.body(), handleSize)
		}
	case v.Object != nil:
		t.storeObject(at, key, v, share(v.Object))
	default:
		o := t.arenaBuffer.take(v.Bytes)
		if o == nil {
			o = share(newBlob(at.heap, v.Bytes, len(v.Bytes), len(v.Bytes)))
		}
		t.storeObject(at, key, v, o)
	}
}

// holds reports whether v is the object's own content, and not a copy.
func (s *shared) holds(v *value.Value) bool {
	if b, ok := s.Object.(*blob); ok {
		return len(v.Bytes) == b.size && &v.Bytes[0] == &b.bytes()[0]
	}
	return s.Object == v.Object
}

func (t *Tx) storeObject(at *position, key []byte, v *value.Value, o *shared) {
	var body [handleSize]byte
	binary.LittleEndian.PutUint32(body[:], uint32(at.slot.extras().objects.add(o)))
	t.keyspace.accounting.outside.Add(o.cost())
	t.store(at, key, flagsOf(v)|isObject, timesOf(v), body[:], handleSize)
}

// store writes an entry whose body has size bytes and starts with content. It
// lets go of the old entry, and of its object or stub unless content is the same.
func (t *Tx) store(at *position, key []byte, f flags, when times, content []byte, size int) {
	s, old, expireAt := at.slot, at.entry, when.expireAt
	f = t.accessed(f, at) | flags(s.marks)<<markShift
	layout, header := layoutFor(f, len(key), size, expireAt)
	body := header + len(key)
	total := body + size

	var before times
	var was flags
	var dropped *shared
	fits := false
	if at.word != nil {
		_, oldBody, oldEnd := old.bounds()
		before, was, fits = old.times(), old.flags(), oldBody == body && sameBlock(oldEnd, total)
		if was&isObject != 0 && (f&isObject == 0 || string(content) != string(old.body())) {
			dropped = t.keyspace.disown(s, old)
		}
	}
	if fits {
		old.writeHeader(layout, f, len(key), size, expireAt)
		copy(old[body:body+size], content)
	} else {
		ref := at.heap.Alloc(total)
		at.entry = entryAt(at.heap, ref)
		at.entry.writeHeader(layout, f, len(key), size, expireAt)
		copy(at.entry[header:body], key)
		copy(at.entry[body:body+size], content)
		if t.link(at, ref); at.word == nil && t.Created != nil {
			t.Created(key)
		}
	}
	if dropped != nil {
		t.keyspace.drop(dropped)
	}
	if (f|was)&extended != 0 {
		t.keyspace.extend(s, at.entry, was, when.due)
	}
	if when != before {
		t.keyspace.reschedule(s, at.hash, before, when)
	}
}

// disown takes an entry's object out of its slot and returns it, or lets go of its stub.
func (k *Keyspace) disown(s *slot, e entry) *shared {
	if e.isStub() {
		k.dropStub(s, e)
		return nil
	}
	return s.extra.objects.remove(e.handle())
}

func sameBlock(a, b int) bool { return a == b || arena.RoundUp(a) == arena.RoundUp(b) }

// link puts a new block into the table, in place of the key's old one.
func (t *Tx) link(at *position, ref arena.Ref) {
	if at.word != nil {
		at.heap.Free(at.word.Ref())
		*at.word = at.word.With(ref)
		return
	}
	if t.undo != nil {
		t.undo.saveMissing(at, at.entry.key())
	}
	at.slot.table.Insert(at.heap, at.hash, ref)
	t.keyspace.count(at.slot, 1)
}

func (t *Tx) changed(s *slot, key []byte) {
	t.Stats.Changes++
	if t.Observer != nil {
		t.Observer.Changed(s.id, key)
	}
}

// Edit returns a key's value, whose bytes or object the caller may then change
// in place. A caller that does must Put the value back, which costs no copy, and
// must tell Overwriting of a string's bytes first.
func (t *Tx) Edit(key []byte) (v value.Value, found bool) {
	var at position
	found = t.findWarm(&at, key)
	if found {
		at.entry.read(&v, t.own(&at))
		if !t.NoTouch && t.keyspace.counting.Load() == nil { // a count is left to the Put
			at.entry.setFlags(at.entry.flags().accessedAt(t.Now))
		}
	}
	return v, found
}

// own makes an entry safe to change in place, and returns its object or nil.
func (t *Tx) own(at *position) *shared {
	t.preserve(at)
	o := at.slot.objectOf(at.entry)
	if o == nil {
		return nil
	}
	// A command cannot wait for its own end.
	if !o.pinned() || o.Size() > smallObject && !t.arenaBuffer.pins(o) && t.keyspace.snapshots.awaitRelease(o) {
		if t.undo != nil && o.kept() {
			o.KeepUndo(&t.undo.size)
			t.undo.edited, _ = o.Object.(*blob)
		}
		return o
	}
	private := share(o.Clone())
	private.charge = o.charge
	at.slot.extra.objects.list[at.entry.handle()] = private
	t.keyspace.release(o)
	return private
}

// Resize gives the bytes of a key a new length, and returns them for writing.
// It keeps the leading bytes and zeroes any new ones. A missing key becomes a
// string. It counts as a change. The caller tells Overwriting what it writes to.
func (t *Tx) Resize(key []byte, size int) []byte {
	var at position
	t.slotFor(key)
	found := t.findWarm(&at, key)
	var v value.Value
	var o *shared
	if found {
		o = t.own(&at)
		at.entry.read(&v, o)
	} else if at.word != nil {
		t.preserve(&at)
	}
	kept := min(size, len(v.Bytes))
	switch {
	case size <= maxBody:
		t.store(&at, key, flagsOf(&v), times{expireAt: v.ExpireAt}, v.Bytes[:kept], size)
	case o != nil:
		o.Object.(*blob).resize(size) //nolint:forcetypeassert // only a blob has bytes
		at.entry.setFlags(t.accessed(at.entry.flags(), &at))
	default:
		t.storeObject(&at, key, &v, share(newBlob(at.heap, v.Bytes, size, size)))
	}
	at.entry.read(&v, at.slot.objectOf(at.entry))
	clear(v.Bytes[kept:])
	t.changed(at.slot, key)
	return v.Bytes
}

// SetExpiry sets when a key expires, in Unix milliseconds, or with 0 makes it
// last. It reports whether the key is there.
func (t *Tx) SetExpiry(key []byte, expireAt int64) bool {
	var at position
	if !t.find(&at, key) {
		t.Stats.Misses++
		return false
	}
	t.Stats.Hits++
	t.preserve(&at)
	body, f := at.entry.body(), at.entry.flags()&kindMask&^expires
	t.store(&at, key, f, times{expireAt, at.entry.due()}, body, len(body))
	t.changed(at.slot, key)
	return true
}

// Delete removes a key and reports whether it was there. A large value is freed
// in the background.
func (t *Tx) Delete(key []byte) bool {
	var at position
	found := t.find(&at, key)
	if found {
		t.remove(&at)
		t.changed(at.slot, key)
	}
	return found
}

func (t *Tx) remove(at *position) {
	t.preserve(at)
	s, word := at.slot, *at.word
	if at.entry.flags()&isObject != 0 {
		if o := t.keyspace.disown(s, at.entry); o != nil {
			t.keyspace.drop(o)
		}
	}
	if f := at.entry.flags(); f&(expires|extended) != 0 {
		t.keyspace.countExtended(s, f, -1)
		t.keyspace.reschedule(s, at.hash, at.entry.times(), times{})
	}
	s.table.Remove(at.heap, word)
	at.heap.Free(word.Ref())
	t.keyspace.count(s, -1)
	at.word, at.entry = nil, nil
}

// Rename moves a value and its expiry to another key, whatever that held,
// without copying a large one. It reports whether the first key was there.
func (t *Tx) Rename(from, to []byte) bool { return t.Move(from, t.DB, to) }

// Move is Rename into any database.
func (t *Tx) Move(from []byte, db database.ID, to []byte) bool {
	var source position
	own, found := t.DB, t.findWarm(&source, from)
	if !found || db == own && string(from) == string(to) {
		return found
	}
	frequency := t.Frequency(from)
	t.DB = db
	var v value.Value
	o := source.slot.objectOf(source.entry)
	source.entry.read(&v, o)
	var target position
	t.search(&target, t.slotFor(to), index.HashOf(to), to)
	if o == nil {
		t.put(&target, to, &v)
	} else {
		if target.word != nil {
			t.preserve(&target)
		}
		o.users.Add(1)
		t.storeObject(&target, to, &v, o)
	}
	t.SetFrequency(to, frequency)
	t.DB = own
	t.Delete(from)
	t.DB = db
	t.changed(target.slot, to)
	t.DB = own
	return true
}
