package arena

import (
	"cmp"
	"slices"
)

// Compact empties the sparsest spans. It picks those whose blocks fit into the
// gaps of the others and, if they are at least worth bytes, calls walk, which
// should offer every block that it can reach to Relocate. It returns the size of
// the spans that it emptied.
func (a *Arena) Compact(worth int64, walk func()) (gain int64) {
	var picked []*span
	for i := range a.heaps {
		for class := range classes {
			picked = a.heaps[i].pickSparse(class, picked)
		}
	}
	for _, s := range picked {
		gain += int64(s.pages) * pageSize
	}
	if gain >= worth {
		walk()
	}
	for _, s := range picked {
		s.heap.mu.Lock()
		if s.live > 0 {
			s.evacuating.Store(false)
			s.heap.link(s)
			gain -= int64(s.pages) * pageSize
		}
		s.heap.mu.Unlock()
	}
	return gain
}

func (h *Heap) pickSparse(class int, picked []*span) []*span {
	h.mu.Lock()
	defer h.mu.Unlock()
	var open []*span
	gaps := 0
	for s := h.open[class]; s != nil; s = s.next {
		open = append(open, s)
		gaps += s.capacity - s.live
	}
	slices.SortFunc(open, func(a, b *span) int { return cmp.Compare(a.live, b.live) })
	for _, s := range open {
		if gaps -= s.capacity; gaps < 0 {
			break
		}
		h.unlink(s)
		if s.live == 0 {
			h.arena.release(s)
			continue
		}
		s.evacuating.Store(true)
		picked = append(picked, s)
	}
	return picked
}

// Relocate moves a block if Compact wants its span emptied, and returns where
// it is now. Nothing else may be using the block.
func (h *Heap) Relocate(r Ref) Ref {
	s := h.arena.spanOf(r)
	if !s.evacuating.Load() {
		return r
	}
	moved := s.heap.Alloc(s.size)
	copy(h.Bytes(moved, s.size), h.Bytes(r, s.size))
	h.Free(r)
	return moved
}
