package arena

import (
	"sync"
	"sync/atomic"
)

// Heap allocates blocks. It is safe for concurrent use, and any heap of an
// arena can read and free the blocks of any other.
type Heap struct {
	arena *Arena
	_     [56]byte // keeps the line that readers use apart from the one that writers do

	mu        sync.Mutex
	allocated int64
	reported  int64          // the part of allocated that the arena knows of
	open      [classes]*span // lists of the spans that have room
}

type span struct {
	heap               *Heap
	start              Ref
	pages, class, size int
	capacity           int

	// The rest is guarded by heap.mu.
	live       int
	touched    int // blocks ever handed out
	free       Ref // each free block starts with the Ref of the next
	prev, next *span
	// evacuating spans are on no list, and Relocate moves blocks out of them.
	evacuating atomic.Bool
}

// Alloc returns a block of at least n bytes, from 1 to MaxBlock. It is not zeroed.
func (h *Heap) Alloc(n int) Ref {
	if n > maxClassSize {
		return h.allocLarge(n)
	}
	class, size := classOf(n)
	h.mu.Lock()
	s := h.open[class]
	if s == nil {
		s = &span{heap: h, pages: spanPages(size), class: class, size: size}
		s.capacity = s.pages * pageSize / size
		h.arena.claim(s)
		h.link(s)
	}
	r := s.free
	if r != 0 {
		s.free = *(*Ref)(h.arena.pointer(r))
	} else {
		r = s.start + Ref(s.touched*size>>unitShift)
		s.touched++
	}
	if s.live++; s.live == s.capacity {
		h.unlink(s)
	}
	h.count(size)
	h.mu.Unlock()
	return r
}

func (h *Heap) allocLarge(n int) Ref {
	if n > MaxBlock {
		panic("arena: block too large")
	}
	size := RoundUp(n)
	s := &span{heap: h, pages: size / pageSize, class: ownSpan, size: size, capacity: 1, live: 1}
	h.arena.claim(s)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.count(size)
	return s.start
}

// Free takes a block back.
func (h *Heap) Free(r Ref) {
	s := h.arena.spanOf(r)
	h = s.heap
	h.mu.Lock()
	h.count(-s.size)
	listed := s.live < s.capacity && !s.evacuating.Load()
	s.live--
	// A class keeps its last small span, or a key that comes and goes would
	// claim and release a page each time.
	kept := listed && s.pages == 1 && s.prev == nil && s.next == nil
	if s.live == 0 && !kept {
		if listed {
			h.unlink(s)
		}
		h.arena.release(s)
	} else {
		*(*Ref)(h.arena.pointer(r)) = s.free
		s.free = r
		if !listed && !s.evacuating.Load() {
			h.link(s)
		}
	}
	h.mu.Unlock()
}

// maxUnreported keeps heaps from writing to the arena's count for every block.
const maxUnreported = 2 << 10

func (h *Heap) count(bytes int) {
	h.allocated += int64(bytes)
	if drift := h.allocated - h.reported; drift > maxUnreported || drift < -maxUnreported {
		h.reported = h.allocated
		h.arena.allocated.Add(drift)
		h.arena.notePeak()
	}
}

func (h *Heap) link(s *span) {
	s.prev, s.next = nil, h.open[s.class]
	if s.next != nil {
		s.next.prev = s
	}
	h.open[s.class] = s
}

func (h *Heap) unlink(s *span) {
	if s.prev != nil {
		s.prev.next = s.next
	} else {
		h.open[s.class] = s.next
	}
	if s.next != nil {
		s.next.prev = s.prev
	}
	s.prev, s.next = nil, nil
}
