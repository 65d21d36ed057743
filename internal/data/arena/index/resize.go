package index

import (
	"math"
	"slices"
	"sync/atomic"

	"shoal/internal/data/arena"
)

const (
	// splitAt bounds a segment's entries, and so the work of one insert.
	splitAt = 2048
	// maxDepth bounds the directory. Segments this deep grow instead.
	maxDepth = 22
	minHomes = 6
)

// A segment is built about 78% full and grows at 90%, so an entry costs 9 to 11 bytes.
func homesFor(count int) int {
	if count < 32 {
		return max(minHomes, count*3/2)
	}
	return min(count*5/4, math.MaxUint16)
}

func capacity(l layout) int {
	if l.homes() == math.MaxUint16 {
		return math.MaxInt32
	}
	return l.homes() * 9 / 10
}

type directory struct {
	depth    uint
	segments []atomic.Pointer[segment] // a shallower segment stands in several
}

// grow makes room in s, the segment of hash.
func (t *Table) grow(h *arena.Heap, s *segment, hash Hash) {
	depth, entries := s.layout().depth(), s.entries(h)
	if s.count < splitAt || depth == maxDepth {
		s.build(h, entries, depth)
		return
	}
	width := Hash(1) << (HashBits - depth)
	first := s.end(hash) - width
	middle := first + width/2
	_, cut := s.seek(h, middle)
	low, high := new(segment), new(segment)
	low.build(h, entries[:cut], depth+1)
	high.build(h, entries[cut:], depth+1)

	d := t.deepened(depth + 1)
	shift := HashBits - d.depth
	for i := range width / 2 >> shift {
		d.segments[first>>shift+i].Store(low)
		d.segments[middle>>shift+i].Store(high)
	}
	t.split.Store(d)
	s.free(h)
}

// deepened returns the directory, or a copy twice its size if it lacks that depth.
func (t *Table) deepened(depth uint) *directory {
	old := t.split.Load()
	if old != nil && old.depth >= depth {
		return old
	}
	d := &directory{depth: depth, segments: make([]atomic.Pointer[segment], 1<<depth)}
	for i := range d.segments {
		d.segments[i].Store(t.segment(Hash(i) << (HashBits - depth)))
	}
	return d
}

// shrink gives memory back after a removal from s.
func (t *Table) shrink(h *arena.Heap, s *segment) {
	l := s.layout()
	switch {
	case t.count == 0:
		t.Clear(h)
	case s != &t.whole && t.count <= splitAt/2:
		entries := slices.Collect(t.All(h))
		t.Clear(h)
		t.whole.build(h, entries, 0)
		t.count = len(entries)
	case l.homes() > minHomes && int(s.count) < l.homes()/4:
		s.build(h, s.entries(h), l.depth())
	}
}
