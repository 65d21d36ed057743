// Package index is a hash table of arena blocks, itself kept in the arena. It
// serves the keys of a slot and the members of large collections. It knows only
// hashes; the caller compares what the blocks hold.
//
// Entries lie in the order of their hashes. So a hash is a cursor that outlives
// any resizing, and a table can have any size. A large table is split by leading
// hash bits into segments, and no change rebuilds more than one.
package index

import (
	"hash/maphash"
	"iter"
	"math"
	"math/rand/v2"
	"sync/atomic"

	"shoal/internal/data/arena"
)

// HashBits is the width of a Hash. Beyond about 2^HashBits entries in one
// table, a lookup compares more and more blocks.
const HashBits = 64 - arena.RefBits

// Hash is the hash of a key, or a cursor.
type Hash uint32

var seed = maphash.MakeSeed()

// HashOf hashes a key. The seed is secret and differs between processes.
func HashOf(key []byte) Hash {
	return min(Hash(maphash.Bytes(seed, key)>>arena.RefBits), vacant.Hash()-1)
}

// Entry is a hash and a block.
type Entry uint64

const vacant Entry = math.MaxUint64

func entry(hash Hash, r arena.Ref) Entry { return Entry(hash)<<arena.RefBits | Entry(r) }

// Hash returns the entry's hash.
func (e Entry) Hash() Hash { return Hash(e >> arena.RefBits) }

// Ref returns the entry's block.
func (e Entry) Ref() arena.Ref { return arena.Ref(e & (1<<arena.RefBits - 1)) }

// With returns the entry for the same key in another block.
func (e Entry) With(r arena.Ref) Entry { return entry(e.Hash(), r) }

// Table is the hash table. The zero Table is empty. Methods that do not change
// it may run together; only the Prefetch ones may run beside a change.
type Table struct {
	whole segment                   // in use while split is nil
	split atomic.Pointer[directory] // by leading hash bits
	count int
}

// Len returns the number of entries.
func (t *Table) Len() int { return t.count }

func (t *Table) segment(hash Hash) *segment {
	if d := t.split.Load(); d != nil {
		return d.segments[hash>>(HashBits-d.depth)].Load()
	}
	return &t.whole
}

// Find returns the entries with that hash: nearly always one or none. They are
// the table's own, so assigning e.With(r) to one replaces its block.
func (t *Table) Find(h *arena.Heap, hash Hash) []Entry {
	entries, i := t.segment(hash).seek(h, hash)
	end := i
	for end < len(entries) && entries[end].Hash() == hash {
		end++
	}
	return entries[i:end]
}

// Insert adds an entry.
func (t *Table) Insert(h *arena.Heap, hash Hash, r arena.Ref) {
	for s := t.segment(hash); !s.insert(h, entry(hash, r)); s = t.segment(hash) {
		t.grow(h, s, hash)
	}
	t.count++
}

// Remove takes out an entry that is in the table. It does not free its block.
func (t *Table) Remove(h *arena.Heap, e Entry) {
	s := t.segment(e.Hash())
	s.remove(h, e)
	t.count--
	t.shrink(h, s)
}

// Scan appends the entries from cursor on to dst: limit of them, or a few more
// that share a hash, or fewer at the end. It returns the cursor to go on from,
// or 0 at the end. A scan from 0 gives each entry that stays in the table
// exactly once, whatever changes between calls.
func (t *Table) Scan(h *arena.Heap, cursor Hash, limit int, dst []Entry) (_ []Entry, next Hash) {
	for last := cursor; cursor < 1<<HashBits; {
		s := t.segment(cursor)
		entries, i := s.seek(h, cursor)
		for _, e := range entries[i:] {
			if e == vacant {
				continue
			}
			if limit <= 0 && e.Hash() != last {
				return dst, e.Hash()
			}
			dst, last = append(dst, e), e.Hash()
			limit--
		}
		cursor = s.end(cursor)
	}
	return dst, 0
}

// All yields every entry. The table must not change meanwhile.
func (t *Table) All(h *arena.Heap) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		// Each block is asked for some entries before its turn, so that the
		// caller's work and the cache misses overlap.
		const ahead = 16
		var scratch [ahead + 136]Entry
		batch := scratch[:0]
		for cursor, more := Hash(0), true; more; more = cursor != 0 {
			asked := len(batch)
			batch, cursor = t.Scan(h, cursor, 128, batch)
			next := 0
			for ; asked < len(batch); asked++ {
				if h.Prefetch(batch[asked].Ref()); asked-next < ahead {
					continue
				}
				if !yield(batch[next]) {
					return
				}
				next++
			}
			batch = append(scratch[:0], batch[next:]...)
		}
		for _, e := range batch {
			if !yield(e) {
				return
			}
		}
	}
}

// Random returns an entry of a table that is not empty.
func (t *Table) Random(h *arena.Heap) Entry {
	s := &t.whole
	for s.count == 0 {
		s = t.segment(rand.N[Hash](1 << HashBits))
	}
	for entries := s.entries(h); ; {
		if e := entries[rand.N(len(entries))]; e != vacant {
			return e
		}
	}
}

// Compact offers one segment, and the blocks that it names, to Heap.Relocate.
// Its cursor works like Scan's.
func (t *Table) Compact(h *arena.Heap, cursor Hash) (next Hash) {
	return t.CompactWith(h, cursor, h.Relocate)
}

// CompactWith is Compact for a caller that names the blocks elsewhere too, and
// so must relocate them itself.
func (t *Table) CompactWith(h *arena.Heap, cursor Hash, relocate func(arena.Ref) arena.Ref) (next Hash) {
	s := t.segment(cursor)
	if l := s.layout(); l != 0 {
		s.packed.Store(uint64(l.at(h.Relocate(l.ref()))))
		entries := s.entries(h)
		for i, e := range entries {
			if e != vacant {
				entries[i] = e.With(relocate(e.Ref()))
			}
		}
	}
	return s.end(cursor) % (1 << HashBits)
}

// MoveTo empties the table into dst, which must be empty.
func (t *Table) MoveTo(dst *Table) {
	dst.whole.packed.Store(t.whole.packed.Swap(0))
	dst.split.Store(t.split.Swap(nil))
	dst.whole.length, dst.whole.count, dst.count = t.whole.length, t.whole.count, t.count
	t.whole.length, t.whole.count, t.count = 0, 0, 0
}

// Clear empties the table. It does not free the entries' blocks.
func (t *Table) Clear(h *arena.Heap) {
	for cursor := Hash(0); cursor < 1<<HashBits; {
		s := t.segment(cursor)
		cursor = s.end(cursor)
		s.free(h)
	}
	t.split.Store(nil)
	t.count = 0
}

// PrefetchBucket starts to load the part of the table that a lookup will read.
func (t *Table) PrefetchBucket(h *arena.Heap, hash Hash) {
	l := t.segment(hash).layout()
	h.Prefetch(l.ref().Plus(l.home(hash)))
}

// PrefetchBlock starts to load the block that a lookup will compare. Without a
// lock it may read a table that is changing or gone, which only wastes the hint.
func (t *Table) PrefetchBlock(h *arena.Heap, hash Hash) {
	l := t.segment(hash).layout()
	if l == 0 {
		return
	}
	first := entry(hash, 0)
	for _, e := range arena.Words[Entry](h, l.ref().Plus(l.home(hash)), 16) {
		if e >= first {
			if e.Hash() == hash {
				h.Prefetch(e.Ref())
			}
			return
		}
	}
}
