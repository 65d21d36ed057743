package arena

import "math/bits"

type chunk struct {
	memory []byte
	pages  int
	first  Ref
	sizes  *fineSizes
	// used pages belong to a span. Free ones that still take memory are idle,
	// and also stale if they were so at the last Trim.
	used, idle, stale pageSet
	lowestFree        int
	spans             [pagesPerChunk]*span
}

// fineSizes is the first page of a chunk. It has the size of each page's blocks,
// or 0 if that is above MaxFine.
type fineSizes [pagesPerChunk]uint16

type pageSet [pagesPerChunk / 64]uint64

func (s *pageSet) set(first, n int) {
	for p := first; p < first+n; p++ {
		s[p/64] |= 1 << (p % 64)
	}
}

func (s *pageSet) has(page int) bool { return s[page/64]>>(page%64)&1 != 0 }

func (s *pageSet) count() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// clear removes pages and returns how many of them were in the set.
func (s *pageSet) clear(first, n int) (removed int) {
	for p := first; p < first+n; p++ {
		removed += int(s[p/64] >> (p % 64) & 1)
		s[p/64] &^= 1 << (p % 64)
	}
	return removed
}

// next returns the first page in [from, to) whose membership is as asked, or to.
func (s *pageSet) next(from, to int, member bool) int {
	for from < to {
		word := s[from/64]
		if !member {
			word = ^word
		}
		if word >>= from % 64; word != 0 {
			return min(to, from+bits.TrailingZeros64(word))
		}
		from = from/64*64 + 64
	}
	return to
}

// firstFit returns the lowest run of n free pages, which keeps the used ones together.
func (c *chunk) firstFit(n int) (first int, found bool) {
	c.lowestFree = c.used.next(c.lowestFree, c.pages, false)
	for first = c.lowestFree; first+n <= c.pages; {
		end := c.used.next(first, first+n, true)
		if end == first+n {
			return first, true
		}
		first = c.used.next(end, c.pages, false)
	}
	return 0, false
}

// place finds n free pages, in a new chunk if need be.
func (a *Arena) place(n int) (c *chunk, first int, err error) {
	for i := 0; ; i++ {
		if i == a.mapped {
			if err := a.addChunk(n); err != nil {
				return nil, 0, err
			}
		}
		if first, found := a.chunks[i].firstFit(n); found {
			return a.chunks[i], first, nil
		}
	}
}

// claim gives s its pages.
func (a *Arena) claim(s *span) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c, first, err := a.place(s.pages)
	if err != nil {
		// One command has gone through all that was mapped ahead. Half of it cannot be undone.
		panic(err)
	}
	c.used.set(first, s.pages)
	c.stale.clear(first, s.pages)
	a.idlePages -= c.idle.clear(first, s.pages)
	a.usedPages.Add(int64(s.pages))
	for p := range s.pages {
		c.spans[first+p], c.sizes[first+p] = s, 0
		if s.size <= MaxFine {
			c.sizes[first+p] = uint16(s.size)
		}
	}
	s.start = c.first + Ref(first)<<(pageShift-unitShift)
	if a.exhausted.Load() == nil {
		a.mapAhead()
	}
}

func (a *Arena) release(s *span) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c, first := a.chunks[s.start.chunk()], int(s.start.offset()>>pageShift)
	clear(c.spans[first : first+s.pages])
	c.used.clear(first, s.pages)
	c.idle.set(first, s.pages)
	c.lowestFree = min(c.lowestFree, first)
	a.usedPages.Add(-int64(s.pages))
	a.idlePages += s.pages
}

func (a *Arena) spanOf(r Ref) *span { return a.chunks[r.chunk()].spans[r.offset()>>pageShift] }

// trimStep bounds the pages returned while the arena is locked.
const trimStep = 32

// Trim gives the system the pages that have been free since the last call.
// Younger ones stay, since they are likely to be needed again. An exhausted arena tries again.
func (a *Arena) Trim() {
	for i := 0; a.trimChunk(i); i++ {
	}
	if a.exhausted.Load() != nil {
		_ = a.MapAhead() // Exhausted goes on telling
	}
}

func (a *Arena) trimChunk(i int) (exists bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if i >= a.mapped {
		return false
	}
	c := a.chunks[i]
	for first := 0; ; {
		if first = c.stale.next(first, pagesPerChunk, true); first == pagesPerChunk {
			c.stale = c.idle
			return true
		}
		end := c.stale.next(first, min(first+trimStep, pagesPerChunk), false)
		c.stale.clear(first, end-first)
		a.idlePages -= c.idle.clear(first, end-first)
		discard(c.memory, first*pageSize, end*pageSize)
		a.mu.Unlock() // let allocations in
		a.mu.Lock()
	}
}
