package dict

import (
	"encoding/binary"
	"slices"

	"shoal/internal/data/arena"
	"shoal/internal/data/arena/index"
)

// deadline is when a record expires, and then the hash of its name: 72 bits in all. It
// names no block, so a record can move without it. Two records may have the same one.
type deadline struct {
	high uint64
	low  uint8
}

const (
	deadlineSize = 9
	highHashBits = index.HashBits - 8
)

func deadlineOf(at int64, hash index.Hash) deadline {
	return deadline{uint64(at)<<highHashBits | uint64(hash>>8), uint8(hash)}
}

func (d deadline) at() int64 { return int64(d.high >> highHashBits) }

func (d deadline) hash() index.Hash {
	return index.Hash(d.high%(1<<highHashBits))<<8 | index.Hash(d.low)
}

func (d deadline) before(other deadline) bool {
	return d.high < other.high || d.high == other.high && d.low < other.low
}

// leaf is deadlines in ascending order.
type leaf []byte

func (l leaf) get(i int) deadline {
	b := l[i*deadlineSize:][:deadlineSize]
	return deadline{binary.LittleEndian.Uint64(b), b[8]}
}

func (l leaf) set(i int, d deadline) {
	b := l[i*deadlineSize:][:deadlineSize]
	binary.LittleEndian.PutUint64(b, d.high)
	b[8] = d.low
}

// rank counts the deadlines before d.
func (l leaf) rank(d deadline) int {
	low, high := 0, len(l)/deadlineSize
	for low < high {
		if middle := (low + high) / 2; l.get(middle).before(d) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

const (
	maxLeaf     = 96
	maxChildren = 64
	// leafStep is how many deadlines a leaf's block grows by.
	leafStep = 8
)

// schedule orders the deadlines of a table. It is a B+ tree with its leaves in the arena.
// Each node knows its count, so the records that are past their time can be counted
// without a visit. The zero schedule is an empty leaf.
type schedule struct {
	least deadline
	count int
	// A leaf has a block with room for that many deadlines. Any other node has children.
	block    arena.Ref
	room     int
	children []schedule
}

// scheduleShare is about what a deadline takes in all.
const scheduleShare = 11

func (s *schedule) leaf(h *arena.Heap) leaf {
	if s.block == 0 {
		return nil
	}
	return h.Bytes(s.block, s.room*deadlineSize)[:s.count*deadlineSize]
}

// fill makes the node a leaf with the deadlines of some others, which may include its own.
func (s *schedule) fill(h *arena.Heap, parts ...leaf) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	room := arena.RoundUp(size+leafStep*deadlineSize) / deadlineSize
	block := h.Alloc(room * deadlineSize)
	l := leaf(h.Bytes(block, room*deadlineSize)[:0])
	for _, part := range parts {
		l = append(l, part...)
	}
	if s.block != 0 {
		h.Free(s.block)
	}
	if s.block, s.room, s.count = block, room, size/deadlineSize; size > 0 {
		s.least = l.get(0)
	}
}

// childFor returns the last child that begins no later than d, or else the first.
func (s *schedule) childFor(d deadline) int {
	low, high := 1, len(s.children)
	for low < high {
		if middle := (low + high) / 2; d.before(s.children[middle].least) {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low - 1
}

func (s *schedule) full() bool {
	return len(s.children) == maxChildren || s.children == nil && s.count == maxLeaf
}

// split moves the later half of a node to a new one.
func (s *schedule) split(h *arena.Heap) (later schedule) {
	if s.children == nil {
		l, half := s.leaf(h), s.count/2*deadlineSize
		later.fill(h, l[half:])
		s.fill(h, l[:half])
		return later
	}
	half := len(s.children) / 2
	later.children, s.children = slices.Clone(s.children[half:]), slices.Clone(s.children[:half])
	later.least = later.children[0].least
	for i := range later.children {
		later.count += later.children[i].count
	}
	s.count -= later.count
	return later
}

func (s *schedule) insert(h *arena.Heap, d deadline) {
	if s.full() {
		*s = schedule{least: s.least, count: s.count, children: []schedule{*s}}
	}
	for s.children != nil {
		i := s.childFor(d)
		if s.children[i].full() {
			later := s.children[i].split(h)
			s.children = slices.Insert(s.children, i+1, later)
			i = s.childFor(d)
		}
		if s.count++; d.before(s.least) {
			s.least = d
		}
		s = &s.children[i]
	}
	if s.count == s.room {
		s.fill(h, s.leaf(h))
	}
	i := s.leaf(h).rank(d)
	s.count++
	l := s.leaf(h)
	copy(l[(i+1)*deadlineSize:], l[i*deadlineSize:])
	l.set(i, d)
	s.least = l.get(0)
}

// remove takes out a deadline that is there.
func (s *schedule) remove(h *arena.Heap, d deadline) {
	if s.removeBelow(h, d); len(s.children) == 1 {
		*s = s.children[0]
	}
}

func (s *schedule) removeBelow(h *arena.Heap, d deadline) {
	if s.count == 1 {
		s.free(h)
		return
	}
	if s.children == nil {
		l := s.leaf(h)
		l.prefetch(h, s.block)
		at := l.rank(d) * deadlineSize
		copy(l[at:], l[at+deadlineSize:])
		if s.count, s.least = s.count-1, l.get(0); s.count+leafStep < s.room/2 {
			s.fill(h, s.leaf(h))
		}
		return
	}
	i := s.childFor(d)
	child := &s.children[i]
	if child.removeBelow(h, d); i > 0 && child.children == nil && child.count > 0 && child.count+s.children[i-1].count <= maxLeaf/2 {
		s.children[i-1].fill(h, s.children[i-1].leaf(h), child.leaf(h))
		child.free(h)
	}
	if child.count == 0 {
		s.children = slices.Delete(s.children, i, i+1)
	}
	s.count, s.least = s.count-1, s.children[0].least
}

// prefetch lets the cache misses of a search overlap.
func (l leaf) prefetch(h *arena.Heap, block arena.Ref) {
	const twoLines = 128
	for at := 0; at < len(l); at += twoLines {
		h.Prefetch(block.Plus(at / 8))
	}
}

// rank counts the deadlines before d.
func (s *schedule) rank(h *arena.Heap, d deadline) (n int) {
	if s.count == 0 || !s.least.before(d) {
		return 0
	}
	for s.children != nil {
		i := 0
		for ; i+1 < len(s.children) && s.children[i+1].least.before(d); i++ {
			n += s.children[i].count
		}
		s = &s.children[i]
	}
	return n + s.leaf(h).rank(d)
}

// each visits the deadlines in order, but for the first skip, and reports whether it got to the end.
func (s *schedule) each(h *arena.Heap, skip int, visit func(deadline) bool) bool {
	if s.children == nil {
		for l, i := s.leaf(h), skip; i < s.count; i++ {
			if !visit(l.get(i)) {
				return false
			}
		}
	}
	for i := range s.children {
		child := &s.children[i]
		if skip < child.count && !child.each(h, skip, visit) {
			return false
		}
		skip = max(0, skip-child.count)
	}
	return true
}

func (s *schedule) clone(h *arena.Heap) (clone schedule) {
	if s.children == nil {
		clone.fill(h, s.leaf(h))
		return clone
	}
	clone = schedule{least: s.least, count: s.count, children: make([]schedule, len(s.children))}
	for i := range s.children {
		clone.children[i] = s.children[i].clone(h)
	}
	return clone
}

func (s *schedule) free(h *arena.Heap) {
	if s.block != 0 {
		h.Free(s.block)
	}
	for i := range s.children {
		s.children[i].free(h)
	}
	*s = schedule{}
}

// compact offers for relocation the leaves of one node: the one that holds the deadline
// of that rank. It returns the rank that follows them, or 0 at the end.
func (s *schedule) compact(h *arena.Heap, rank int) (next int) {
	if s.children == nil {
		s.block = h.Relocate(s.block)
		return 0
	}
	if rank >= s.count {
		return 0
	}
	total := s.count
	for s.children[0].children != nil {
		i := 0
		for ; next+s.children[i].count <= rank; i++ {
			next += s.children[i].count
		}
		s = &s.children[i]
	}
	for i := range s.children {
		s.children[i].block = h.Relocate(s.children[i].block)
	}
	return (next + s.count) % total
}
