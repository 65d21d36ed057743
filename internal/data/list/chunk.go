package list

import (
	"encoding/binary"

	"shoal/internal/data/arena"
	"shoal/internal/data/pack"
)

// chunk is a run of records, with room on either side. A record is a packed
// element and then that element's size, so that the run reads both ways.
type chunk struct {
	memory            []byte
	ref               arena.Ref // 0 if the memory is not the chunk's own
	start, end, count int
}

// longElement ends the record of an element of at least that size, after the size itself.
const longElement = 0xff

func recordSize(element int) int {
	if element < longElement {
		return element + 1
	}
	return element + 5
}

func writeRecord(room, text []byte) {
	size := len(pack.Append(room[:0], text))
	if room[len(room)-1] = byte(min(size, longElement)); size >= longElement {
		binary.LittleEndian.PutUint32(room[size:], uint32(size))
	}
}

func (c *chunk) used() int     { return c.end - c.start }
func (c *chunk) bytes() []byte { return c.memory[c.start:c.end] }

// after returns the offset of the record that follows the one at offset.
func (c *chunk) after(offset int) int { return offset + recordSize(pack.Skip(c.memory[offset:])) }

// before returns the offset of the record that ends at offset.
func (c *chunk) before(offset int) int {
	size := int(c.memory[offset-1])
	if size == longElement {
		size = int(binary.LittleEndian.Uint32(c.memory[offset-5:]))
	}
	return offset - recordSize(size)
}

// offsetOf returns the offset of record i, or the end if i is the count.
func (c *chunk) offsetOf(i int) int {
	if i > c.count/2 {
		offset := c.end
		for range c.count - i {
			offset = c.before(offset)
		}
		return offset
	}
	offset := c.start
	for range i {
		offset = c.after(offset)
	}
	return offset
}

// open returns a gap of size bytes at offset. The memory must have that many spare.
func (c *chunk) open(offset, size int) []byte {
	inFront := offset == c.start && (c.count > 0 || c.start >= size)
	switch used := c.used(); {
	case inFront && c.start < size:
		c.moveTo(c.memory, len(c.memory)-used)
		fallthrough
	case inFront:
		c.start -= size
		return c.memory[c.start : c.start+size]
	case c.end+size > len(c.memory):
		offset -= c.start
		c.moveTo(c.memory, 0)
	}
	copy(c.memory[offset+size:], c.memory[offset:c.end])
	c.end += size
	return c.memory[offset : offset+size]
}

func (c *chunk) moveTo(memory []byte, start int) {
	c.end = start + copy(memory[start:], c.bytes())
	c.memory, c.start = memory, start
}

// cut removes the n records in [from, to).
func (c *chunk) cut(from, to, n int) {
	if c.count -= n; from == c.start {
		c.start = to
	} else {
		c.end = from + copy(c.memory[from:], c.memory[to:c.end])
	}
}
