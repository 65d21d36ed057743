package storage

import (
	"shoal/internal/data/arena"
	"shoal/internal/data/arena/index"
)

// deadline says when to look at a key: a tick, in the bits above the key's hash.
type deadline uint64

const deadlineSize = 8

func (r deadline) tick() int64      { return int64(r >> index.HashBits) }
func (r deadline) hash() index.Hash { return index.Hash(r & (1<<index.HashBits - 1)) }

// expiryHeap is a min-heap of deadlines. It lies in the arena, where maxmemory counts
// it to the byte and growing it leaves no garbage.
type expiryHeap struct {
	deadlines []deadline
	block     arena.Ref
}

// reallocate moves the deadlines to a block with room for half as many again. If no
// block is that large, append takes them to the Go heap.
func (x *expiryHeap) reallocate(h *arena.Heap) {
	const least = 4
	n := len(x.deadlines)
	size := arena.RoundUp(max(least, n+n/2) * deadlineSize)
	if size > arena.MaxBlock {
		return
	}
	block := h.Alloc(size)
	moved := arena.Words[deadline](h, block, size/deadlineSize)[:n]
	copy(moved, x.deadlines)
	x.free(h)
	x.deadlines, x.block = moved, block
}

func (x *expiryHeap) free(h *arena.Heap) {
	if x.block != 0 {
		h.Free(x.block)
	}
	*x = expiryHeap{}
}

func (x *expiryHeap) compact(h *arena.Heap) {
	if x.block == 0 {
		return
	}
	if moved := h.Relocate(x.block); moved != x.block {
		x.deadlines, x.block = arena.Words[deadline](h, moved, cap(x.deadlines))[:len(x.deadlines)], moved
	}
}

func (x *expiryHeap) push(h *arena.Heap, r deadline) {
	i := len(x.deadlines)
	if i == cap(x.deadlines) {
		x.reallocate(h)
	}
	x.deadlines = append(x.deadlines, r)
	for ; i > 0 && x.deadlines[(i-1)/2] > r; i = (i - 1) / 2 {
		x.deadlines[i] = x.deadlines[(i-1)/2]
	}
	x.deadlines[i] = r
}

func (x *expiryHeap) pop(h *arena.Heap) deadline {
	n := len(x.deadlines) - 1
	first, last, heap := x.deadlines[0], x.deadlines[n], x.deadlines[:n]
	if x.deadlines = heap; n == 0 {
		x.free(h)
		return first
	}
	i := 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n && heap[child+1] < heap[child] {
			child++
		}
		if last <= heap[child] {
			break
		}
		heap[i] = heap[child]
	}
	heap[i] = last
	const slack = 32
	if cap(heap) > 4*n+slack {
		x.reallocate(h)
	}
	return first
}
