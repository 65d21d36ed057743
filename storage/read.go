package storage

import (
	"bytes"

	"shoal/internal/data/arena"
	"shoal/internal/data/arena/index"
	"shoal/internal/data/value"
)

// position is the result of a search. It holds until the slot's table changes.
type position struct {
	slot  *slot
	heap  *arena.Heap
	hash  index.Hash
	word  *index.Entry // nil if the key is missing
	entry entry
}

// search fills in at, since returning so large a value stalls the processor.
func (t *Tx) search(at *position, s *slot, hash index.Hash, key []byte) {
	at.slot, at.heap, at.hash = s, t.keyspace.heap(s.id), hash
	words := s.table.Find(at.heap, hash)
	for i := range words {
		if e := entryAt(at.heap, words[i].Ref()); bytes.Equal(e.key(), key) {
			at.word, at.entry = &words[i], e
			return
		}
	}
}

// find searches for a key, and reports whether it is there and not past its time.
func (t *Tx) find(at *position, key []byte) bool {
	if t.search(at, t.slotOf(key), index.HashOf(key), key); at.word == nil {
		if t.Absent != nil {
			t.Absent(key)
		}
		return false
	}
	if !t.expired(at.slot, at.entry) {
		return true
	}
	if t.Expiry == Reap {
		t.reap(at)
	}
	return false
}

func (t *Tx) expired(s *slot, e entry) bool {
	return e[0] < plain && (e[0] == timed || flags(e[4])&(expires|extended) != 0) && t.lapsed(s, e)
}

// Get returns a key's value, for reading only, and counts as an access.
func (t *Tx) Get(key []byte) (v value.Value, found bool) {
	var at position
	found = t.find(&at, key)
	if !found {
		t.Stats.Misses++
		return v, false
	}
	if t.Stats.Hits++; at.entry.isStub() {
		return t.getCold(&at)
	}
	switch f, c := at.entry.flags(), t.keyspace.counting.Load(); {
	case t.NoTouch:
	case c != nil:
		t.setClock(&at, t.counted(c, f, &at))
	case f != f.accessedAt(t.Now):
		t.setClock(&at, f.accessedAt(t.Now))
	}
	at.entry.read(&v, at.slot.objectOf(at.entry))
	return v, true
}

// Peek is Get, but leaves the key's last access as it is, and a cold value on disk.
func (t *Tx) Peek(key []byte) (v value.Value, found bool) {
	noTouch := t.NoTouch
	t.NoTouch = true
	v, found = t.Get(key)
	t.NoTouch = noTouch
	return v, found
}

// PrefetchMembers is Keyspace.Prefetch for members of a key's collection.
func (t *Tx) PrefetchMembers(key []byte, members [][]byte) {
	var at position
	if t.search(&at, t.slotOf(key), index.HashOf(key), key); at.word == nil || at.slot.objectOf(at.entry) == nil {
		return
	}
	if o, ok := at.slot.objectOf(at.entry).Object.(value.Indexed); ok {
		table, heap := o.Index()
		for _, member := range members {
			table.PrefetchBucket(heap, index.HashOf(member))
		}
		for _, member := range members {
			table.PrefetchBlock(heap, index.HashOf(member))
		}
	}
}

// Heap returns the place for the elements of an object that is meant for key.
func (t *Tx) Heap(key []byte) *value.Heap { return t.keyspace.heap(t.lockOf(key).id) }

// Usage returns the bytes that a key and its value take, or would if that were not cold.
func (t *Tx) Usage(key []byte) (size int, found bool) {
	var at position
	found = t.find(&at, key)
	if !found {
		return 0, false
	}
	if at.entry.isStub() {
		return at.entry.warmUsage(), true
	}
	size = at.entry.usage()
	if o := at.slot.objectOf(at.entry); o != nil {
		size += o.Size()
	}
	return size, true
}
