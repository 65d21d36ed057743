// Package list is Redis's list: one chunk packed in the key's entry while it is
// small, and a chain of chunks in the arena after that.
package list

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"sync"

	"shoal/internal/data/pack"
	"shoal/internal/data/value"
)

// Limit bounds a chunk as list-max-listpack-size does: by its elements if
// positive, and by 4 KB to 64 KB if -1 to -5.
type Limit int

func (l Limit) bytes() int {
	if l >= 0 {
		return 8 << 10
	}
	return 2 << 10 << min(-l, 5)
}

func (l Limit) fits(bytes, count int) bool {
	if l >= 0 {
		return bytes <= l.bytes() && count <= max(1, int(l))
	}
	return bytes <= l.bytes() && count <= math.MaxUint16
}

// countSize is the size of the count that the packed form starts with.
const countSize = 2

// List is a list that has been opened. It must be closed.
type List struct {
	*chain
	limit Limit
	// small stands for a packed list. Its chunk lies in the entry, or for editing in room.
	small        chain
	room, packed []byte
}

var spare = sync.Pool{New: func() any { return new(List) }}

// Read opens a list for reading. A value with no content is an empty one.
func Read(v value.Value) *List {
	l := spare.Get().(*List) //nolint:forcetypeassert // the pool holds only lists
	if large, ok := v.Object.(*chain); ok {
		l.chain = large
		return l
	}
	if l.chain = &l.small; len(v.Bytes) > 0 {
		l.elements = int(binary.LittleEndian.Uint16(v.Bytes))
		*l.insertChunk(0) = chunk{memory: v.Bytes, start: countSize, end: len(v.Bytes), count: l.elements}
	}
	return l
}

// Edit opens a list for changing. A packed one is copied first.
func Edit(v value.Value, heap *value.Heap, limit Limit) *List {
	l := Read(v)
	if l.limit, l.small.heap = limit, heap; l.small.chunks > 0 {
		const margin = 256
		size := len(v.Bytes) + 2*margin
		l.room = slices.Grow(l.room[:0], size)[:size]
		l.at(0).moveTo(l.room, margin)
	}
	return l
}

// Close ends the use of the list, and of the bytes that Value returned.
func (l *List) Close() {
	l.small.Free()
	l.chain = nil
	spare.Put(l)
}

// Len returns the number of elements.
func (l *List) Len() int { return l.elements }

// Value returns an edited list that is not empty, for storing. Only Len and Close may follow.
func (l *List) Value(expireAt int64) value.Value {
	v, first := value.Value{Type: value.List, ExpireAt: expireAt}, l.at(0)
	// A large list packs again only at half the limit, so that it does not go back and forth.
	scale := 2
	if l.chain == &l.small {
		scale = 1
	}
	if l.chunks == 1 && l.limit.fits(scale*first.used(), scale*first.count) {
		l.packed = append(binary.LittleEndian.AppendUint16(l.packed[:0], uint16(first.count)), first.bytes()...)
		v.Bytes = l.packed
		return v
	}
	if l.chain == &l.small {
		large := l.small
		l.chain, l.small = &large, chain{}
		for i := range l.chunks {
			if c := l.at(i); c.ref == 0 {
				l.reallocate(c, c.used())
			}
		}
	}
	v.Object = l.chain
	return v
}

// Cursor is a place between two elements. It is void after a change.
type Cursor struct {
	chain          *chain
	chunk          *chunk
	number, offset int
}

// Seek returns the place before element i, or with Len after the last, of a list that is not empty.
func (l *List) Seek(i int) Cursor {
	if i == l.elements {
		last := l.at(l.chunks - 1)
		return Cursor{l.chain, last, l.chunks - 1, last.end}
	}
	number, within := l.locate(i)
	c := l.at(number)
	return Cursor{l.chain, c, number, c.offsetOf(within)}
}

// Next steps over the next element, which must be there, and returns it.
func (c *Cursor) Next() pack.Element {
	if c.offset == c.chunk.end {
		c.number++
		c.chunk = c.chain.at(c.number)
		c.offset = c.chunk.start
	}
	e := pack.First(c.chunk.memory[c.offset:])
	c.offset += recordSize(len(e))
	return e
}

// Previous is Next, towards the head.
func (c *Cursor) Previous() pack.Element {
	if c.offset == c.chunk.start {
		c.number--
		c.chunk = c.chain.at(c.number)
		c.offset = c.chunk.end
	}
	c.offset = c.chunk.before(c.offset)
	return pack.First(c.chunk.memory[c.offset:])
}

// Step is Previous if backward, and otherwise Next.
func (c *Cursor) Step(backward bool) pack.Element {
	if backward {
		return c.Previous()
	}
	return c.Next()
}

// End returns the place at the head or, from which to step backward, at the tail.
func (l *List) End(tail bool) Cursor {
	if tail {
		return l.Seek(l.elements)
	}
	return l.Seek(0)
}

// All yields the elements of a list. Each is valid until the next.
func All(v value.Value) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		l := Read(v)
		defer l.Close()
		var digits pack.Digits
		cursor := l.Seek(0)
		for n := l.Len(); n > 0 && yield(cursor.Next().Text(&digits)); n-- {
		}
	}
}
