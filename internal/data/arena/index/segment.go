package index

import (
	"math"
	"slices"
	"sync/atomic"

	"shoal/internal/data/arena"
)

// segment holds the entries whose hashes share some leading bits. Each lies at
// its home or after it, with no vacancy between, and the last word is vacant.
type segment struct {
	packed        atomic.Uint64 // a layout
	length, count int32
}

// layout is a segment's block, number of homes and number of shared leading
// bits, in one word so that prefetching can read it without a lock.
type layout uint64

const homeBits = 16

func newLayout(r arena.Ref, homes int, depth uint) layout {
	return layout(r) | layout(homes)<<arena.RefBits | layout(depth)<<(arena.RefBits+homeBits)
}

func (l layout) ref() arena.Ref        { return Entry(l).Ref() }
func (l layout) homes() int            { return int(uint16(l >> arena.RefBits)) }
func (l layout) depth() uint           { return uint(l>>(arena.RefBits+homeBits)) & 31 }
func (l layout) at(r arena.Ref) layout { return layout(Entry(l).With(r)) }

func (l layout) home(hash Hash) int {
	fraction := uint32(hash) << (32 - HashBits) << l.depth()
	return int(uint64(fraction) * uint64(l.homes()) >> 32)
}

func (s *segment) layout() layout { return layout(s.packed.Load()) }

// end returns the first hash after the segment, given any hash in it.
func (s *segment) end(hash Hash) Hash {
	return hash | (1<<(HashBits-s.layout().depth()) - 1) + 1
}

func (s *segment) entries(h *arena.Heap) []Entry {
	if s.length == 0 {
		return nil
	}
	return arena.Words[Entry](h, s.layout().ref(), int(s.length))
}

// longRun is how far a search walks. Entries lie further from home while one table is
// copied to another: they come in order, and so crowd the start of a small segment.
const longRun = 32

// seek returns the entries, and the place where those with that hash begin or would.
func (s *segment) seek(h *arena.Heap, hash Hash) ([]Entry, int) {
	entries, first := s.entries(h), entry(hash, 0)
	i := s.layout().home(hash)
	for end := min(len(entries), i+longRun); i < end; i++ {
		if entries[i] >= first {
			return entries, i
		}
	}
	// What follows a vacancy is higher too, so the rest is as good as sorted.
	further, _ := slices.BinarySearch(entries[min(i, len(entries)):], first)
	return entries, i + further
}

// insert reports false if the segment must grow first.
func (s *segment) insert(h *arena.Heap, e Entry) bool {
	if int(s.count) >= capacity(s.layout()) {
		return false
	}
	entries, i := s.seek(h, e.Hash())
	gap := i
	for entries[gap] != vacant {
		gap++
	}
	if gap == len(entries)-1 {
		return false
	}
	copy(entries[i+1:gap+1], entries[i:gap])
	entries[i] = e
	s.count++
	return true
}

func (s *segment) remove(h *arena.Heap, e Entry) {
	entries, i := s.seek(h, e.Hash())
	for entries[i] != e {
		i++
	}
	for l := s.layout(); entries[i+1] != vacant && l.home(entries[i+1].Hash()) <= i; i++ {
		entries[i] = entries[i+1]
	}
	entries[i] = vacant
	s.count--
}

// build replaces the segment's block by one that holds sorted, which may have
// vacancies and may be the old block.
func (s *segment) build(h *arena.Heap, sorted []Entry, depth uint) {
	count := 0
	for _, e := range sorted {
		if e != vacant {
			count++
		}
	}
	// The homes take up what the block's size is rounded by, but for the usual spill.
	const usualSpill = 6
	homes := homesFor(count)
	l := newLayout(0, min(max(homes, arena.RoundUp(8*(homes+2))/8-usualSpill), math.MaxUint16), depth)
	// Entries that crowd the last homes spill past them. Leave room for more.
	next := 0
	for _, e := range sorted {
		if e != vacant {
			next = max(next, l.home(e.Hash())) + 1
		}
	}
	spill := max(0, next-l.homes())
	length := arena.RoundUp(8*(l.homes()+spill+spill/4+2)) / 8
	l = l.at(h.Alloc(8 * length))

	entries := arena.Words[Entry](h, l.ref(), length)
	for i := range entries {
		entries[i] = vacant
	}
	next = 0
	for _, e := range sorted {
		if e != vacant {
			next = max(next, l.home(e.Hash()))
			entries[next] = e
			next++
		}
	}
	s.free(h)
	s.packed.Store(uint64(l))
	s.length, s.count = int32(length), int32(count)
}

func (s *segment) free(h *arena.Heap) {
	if l := layout(s.packed.Swap(0)); l != 0 {
		h.Free(l.ref())
	}
	s.length, s.count = 0, 0
}
