package list

import (
	"shoal/internal/data/arena"
	"shoal/internal/data/journal"
	"shoal/internal/data/value"
)

// chain is a list's chunks, none of them empty, in a ring whose length is a power of two.
type chain struct {
	heap         *value.Heap
	ring         []chunk
	head, chunks int
	elements     int
	owned        int // arena bytes
	undo         *journal.Log[splice]
}

func (ch *chain) at(i int) *chunk { return &ch.ring[(ch.head+i)&(len(ch.ring)-1)] }

func (ch *chain) resizeRing(length int) {
	ring := make([]chunk, length)
	for i := range ch.chunks {
		ring[i] = *ch.at(i)
	}
	ch.ring, ch.head = ring, 0
}

// insertChunk adds a chunk with no memory, as number i.
func (ch *chain) insertChunk(i int) *chunk {
	if ch.chunks == len(ch.ring) {
		ch.resizeRing(max(2, 2*ch.chunks))
	}
	if i == 0 {
		ch.head--
	} else {
		for j := ch.chunks; j > i; j-- {
			*ch.at(j) = *ch.at(j - 1)
		}
	}
	ch.chunks++
	*ch.at(i) = chunk{}
	return ch.at(i)
}

// removeChunks removes n chunks from number i on.
func (ch *chain) removeChunks(i, n int) {
	for j := range n {
		ch.release(ch.at(i + j))
	}
	if ch.chunks -= n; i == 0 {
		ch.head += n
	} else {
		for ; i < ch.chunks; i++ {
			*ch.at(i) = *ch.at(i + n)
		}
	}
	if len(ch.ring) > 8 && ch.chunks < len(ch.ring)/4 {
		ch.resizeRing(len(ch.ring) / 2)
	}
}

func (ch *chain) release(c *chunk) {
	if c.ref != 0 {
		ch.heap.Free(c.ref)
		ch.owned -= len(c.memory)
	}
	c.ref = 0
}

// reallocate moves a chunk to the start of a block of its own, of at least that size.
func (ch *chain) reallocate(c *chunk, size int) {
	old, size := *c, arena.RoundUp(size)
	c.ref = ch.heap.Alloc(size)
	c.moveTo(ch.heap.Bytes(c.ref, size), 0)
	ch.owned += size
	ch.release(&old)
}

// locate returns the chunk of element i, and the element's number in it.
func (ch *chain) locate(i int) (chunk, within int) {
	if i > ch.elements/2 {
		chunk, within = ch.chunks, i-ch.elements
		for ; within < 0; within += ch.at(chunk).count {
			chunk--
		}
		return chunk, within
	}
	for ; i >= ch.at(chunk).count; chunk++ {
		i -= ch.at(chunk).count
	}
	return chunk, i
}

func (ch *chain) Size() int { return ch.GoSize() + ch.owned }

func (ch *chain) GoSize() int {
	const chainSize, chunkSize = 80, 56
	return chainSize + chunkSize*len(ch.ring)
}

func (ch *chain) Clone() value.Object {
	clone := &chain{heap: ch.heap, elements: ch.elements}
	for i := range ch.chunks {
		c := clone.insertChunk(i)
		*c = *ch.at(i)
		c.ref = 0
		clone.reallocate(c, c.used())
	}
	return clone
}

func (ch *chain) Free() {
	ch.removeChunks(0, ch.chunks)
	ch.elements = 0
}

func (ch *chain) Compact(cursor uint64) uint64 {
	const step = 256
	for i := int(cursor); i < ch.chunks; i++ {
		if i == int(cursor)+step {
			return uint64(i)
		}
		c := ch.at(i)
		c.ref = ch.heap.Relocate(c.ref)
		c.memory = ch.heap.Bytes(c.ref, len(c.memory))
	}
	return 0
}
