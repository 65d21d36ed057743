package storage

import (
	"shoal/internal/data/arena"
	"shoal/internal/data/arena/index"
)

// reminder is a tick above the hash of a key.
type reminder uint64

const reminderSize = 8

func (r reminder) tick() int64      { return int64(r >> index.HashBits) }
func (r reminder) hash() index.Hash { return index.Hash(r & (1<<index.HashBits - 1)) }

// reminderHeap is a min-heap. It lies in the arena, where maxmemory counts it to
// the byte and growing it leaves no garbage.
type reminderHeap struct {
	reminders []reminder
	block     arena.Ref
}

// rehouse moves the reminders to a block with room for half as many again. If no
// block is that large, append takes them to the Go heap.
func (x *reminderHeap) rehouse(h *arena.Heap) {
	const least = 4
	n := len(x.reminders)
	size := arena.RoundUp(max(least, n+n/2) * reminderSize)
	if size > arena.MaxBlock {
		return
	}
	block := h.Alloc(size)
	moved := arena.Words[reminder](h, block, size/reminderSize)[:n]
	copy(moved, x.reminders)
	x.free(h)
	x.reminders, x.block = moved, block
}

func (x *reminderHeap) free(h *arena.Heap) {
	if x.block != 0 {
		h.Free(x.block)
	}
	*x = reminderHeap{}
}

func (x *reminderHeap) compact(h *arena.Heap) {
	if x.block == 0 {
		return
	}
	if moved := h.Relocate(x.block); moved != x.block {
		x.reminders, x.block = arena.Words[reminder](h, moved, cap(x.reminders))[:len(x.reminders)], moved
	}
}

func (x *reminderHeap) push(h *arena.Heap, r reminder) {
	i := len(x.reminders)
	if i == cap(x.reminders) {
		x.rehouse(h)
	}
	x.reminders = append(x.reminders, r)
	for ; i > 0 && x.reminders[(i-1)/2] > r; i = (i - 1) / 2 {
		x.reminders[i] = x.reminders[(i-1)/2]
	}
	x.reminders[i] = r
}

func (x *reminderHeap) pop(h *arena.Heap) reminder {
	n := len(x.reminders) - 1
	first, last, heap := x.reminders[0], x.reminders[n], x.reminders[:n]
	if x.reminders = heap; n == 0 {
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
		x.rehouse(h)
	}
	return first
}
