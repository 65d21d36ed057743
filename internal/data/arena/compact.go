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
	return evacuate(picked, worth, walk)
}

// Settle is Compact for the highest spans, whose blocks it moves down into the
// holes that the next Trim would make. Each hole would cost a huge page, and so
// slow down the reading of all blocks around it.
func (a *Arena) Settle(worth int64, walk func()) {
	var picked []*span
	for _, s := range a.aboveHoles() {
		s.heap.mu.Lock()
		if s.live > 0 { // or it has been released since
			if s.live < s.capacity {
				s.heap.unlink(s)
			}
			s.evacuating.Store(true)
			picked = append(picked, s)
		}
		s.heap.mu.Unlock()
	}
	evacuate(picked, worth, walk)
}

// aboveHoles returns the highest spans of one page, as many as there are stale pages below them.
func (a *Arena) aboveHoles() (spans []*span) {
	a.mu.Lock()
	defer a.mu.Unlock()
	holes := 0
	for _, c := range a.chunks[:a.mapped] {
		holes += c.stale.count()
	}
	for _, c := range slices.Backward(a.chunks[:a.mapped]) {
		for page := pagesPerChunk - 1; page > 0; page-- {
			if c.stale.has(page) {
				holes--
			}
			if len(spans) >= holes {
				return spans
			}
			if s := c.spans[page]; s != nil && s.pages == 1 {
				spans = append(spans, s)
			}
		}
	}
	return spans
}

func evacuate(picked []*span, worth int64, walk func()) (gain int64) {
	for _, s := range picked {
		gain += int64(s.pages) * pageSize
	}
	if gain >= worth {
		walk()
	}
	for _, s := range picked {
		s.heap.mu.Lock()
		if s.live > 0 {
			if s.evacuating.Store(false); s.live < s.capacity {
				s.heap.link(s)
			}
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

// Relocate moves a block if Compact or Settle wants its span emptied, and returns where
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
