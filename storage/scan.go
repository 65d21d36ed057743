package storage

import (
	"math/rand/v2"
	"slices"

	"shoal/internal/data/arena"
	"shoal/internal/data/arena/index"
	"shoal/internal/data/value"
	"shoal/slots"
)

// For the methods here the Tx must hold either all slots or none, and in the
// second case they lock one slot at a time. A visitor must not change the
// keyspace, and its key and value are valid only during the call. They look at the
// Tx's database. Scan and the random keys pass over hidden slots. A value that is on disk shows as a Cold.

// scanStep bounds the keys that are looked at in one go.
const scanStep = 128

type scanBuffer []index.Entry

// fill replaces the buffer by the next entries of a slot, and starts to load them.
func (b *scanBuffer) fill(h *arena.Heap, s *slot, cursor index.Hash, limit int) (next index.Hash) {
	*b, next = s.table.Scan(h, cursor, min(limit, scanStep), (*b)[:0])
	for _, word := range *b {
		h.Prefetch(word.Ref())
	}
	return next
}

func (b scanBuffer) distinct() scanBuffer {
	slices.Sort(b)
	return slices.Compact(b)
}

// enter locks a slot unless the Tx holds all. It waits only if told to.
func (t *Tx) enter(s *slot, wait bool) bool {
	switch {
	case t.all, s.mu.TryLock():
	case wait:
		s.mu.Lock()
	default:
		return s.spin()
	}
	return true
}

func (t *Tx) leave(s *slot) {
	if !t.all {
		s.mu.Unlock()
	}
}

// Scan looks at about count keys from cursor on, and visits those that are not
// past their time. It returns the next cursor, which is below 2^40, or 0 at the
// end. A scan from 0 visits each key that lasts throughout exactly once. It
// stops early at a slot that something else keeps locked.
func (t *Tx) Scan(cursor uint64, count int, visit func(key []byte, v value.Value)) (next uint64) {
	k := t.keyspace
	id, hash := slots.Slot(min(cursor>>index.HashBits, slots.Count)), index.Hash(cursor%(1<<index.HashBits))
	for {
		if occupied := t.nextVisible(id); occupied != id {
			id, hash = occupied, 0
		}
		if id == slots.Count {
			return 0
		}
		s, here := &k.slots[id], uint64(id)<<index.HashBits|uint64(hash)
		// The very first place has the cursor that means "done", so it is never returned.
		if count <= 0 && here != 0 || !t.enter(s, here == 0) {
			return here
		}
		hash = t.visit(k.slotIn(t.DB, id), hash, max(1, count), visit)
		t.leave(s)
		if count -= len(t.scanned); hash == 0 {
			id++
		}
	}
}

func (t *Tx) visit(s *slot, cursor index.Hash, limit int, visit func([]byte, value.Value)) index.Hash {
	h := t.keyspace.heap(s.id)
	cursor = t.scanned.fill(h, s, cursor, limit)
	for _, word := range t.scanned {
		if e := entryAt(h, word.Ref()); !t.expired(s, e) {
			var v value.Value
			if e.read(&v, s.objectOf(e)); e.isStub() {
				t.cold = Cold{size: e.stub().size(), Len: e.stub().length()}
				v.Bytes, v.Object = nil, &t.cold
			}
			visit(e.key(), v)
		}
	}
	return cursor
}

// KeysIn returns copies of up to limit keys of a slot, and how many it holds.
// Both include keys that are past their time. It waits for the slot.
func (t *Tx) KeysIn(id slots.Slot, limit int) (keys [][]byte, total int) {
	k := t.keyspace
	t.enter(&k.slots[id], true)
	defer t.leave(&k.slots[id])
	s, h := k.slotIn(t.DB, id), k.heap(id)
	for word := range s.table.All(h) {
		if len(keys) >= limit {
			break
		}
		keys = append(keys, slices.Clone(entryAt(h, word.Ref()).key()))
	}
	return keys, s.table.Len()
}

// DrawKey returns a copy of some key that is not past its time. It does not wait or search,
// so it may find none though there is one.
func (t *Tx) DrawKey() (key []byte, found bool) {
	k := t.keyspace
	for range 100 {
		id := t.nextVisible(rand.N[slots.Slot](slots.Count))
		if id == slots.Count {
			id = t.nextVisible(0)
		}
		if id == slots.Count {
			return nil, false
		}
		s, h := &k.slots[id], k.heap(id)
		if !t.all && !s.mu.TryLock() {
			continue
		}
		if in := k.slotIn(t.DB, id); in.table.Len() > 0 {
			if e := entryAt(h, in.table.Random(h).Ref()); !t.expired(in, e) {
				key, found = slices.Clone(e.key()), true
			}
		}
		if t.leave(s); found {
			return key, true
		}
	}
	return nil, false
}

// RandomKey is DrawKey, but finds a key if there is one.
func (t *Tx) RandomKey() (key []byte, found bool) {
	k := t.keyspace
	// If nearly every key is past its time or locked, take the first that is not.
	key, found = t.DrawKey()
	for id := t.nextVisible(0); id < slots.Count && !found; id = t.nextVisible(id + 1) {
		s := &k.slots[id]
		t.enter(s, true)
		for cursor, more := index.Hash(0), true; more && !found; more = cursor != 0 {
			cursor = t.visit(k.slotIn(t.DB, id), cursor, scanStep, func(live []byte, _ value.Value) {
				key, found = append(key[:0], live...), true
			})
		}
		t.leave(s)
	}
	return key, found
}
