// Package spool holds the output that waits for a slow reader. It lies in blocks,
// so that it grows without being copied and shrinks as it is sent, and a message
// for many readers is kept once. The package imports nothing from the rest of Shoal.
package spool

import (
	"slices"
	"sync/atomic"
)

// BlockSize is the size at which a buffer should join a Queue, and another be begun.
const BlockSize = 256 << 10

// What a block takes beside its bytes, and what its place in a queue does.
const (
	blockOverhead = 48
	placeSize     = 8
)

type block struct {
	bytes []byte
	// meter is nil unless the block is shared. It counts the block while that has holders.
	meter   *atomic.Int64
	holders atomic.Int32
}

func (b *block) size() int { return cap(b.bytes) + blockOverhead }

// Message is bytes that may join many queues, which then share one copy.
type Message struct {
	// Bytes may be reused once the Message is no longer.
	Bytes []byte
	kept  *block
}

// Queue is bytes in order. The zero value is empty. It must end empty or be
// cleared, or meters go on counting its messages.
type Queue struct {
	blocks []*block
	// The bytes begin at skip in the block at first.
	first, skip int
	length      int
	// The sizes of its own blocks, and of those that it shares.
	own, shared int
}

// Len returns the number of bytes.
func (q *Queue) Len() int { return q.length }

// Own returns the memory that the queue takes by itself.
func (q *Queue) Own() int { return q.own + placeSize*cap(q.blocks) }

// Shared returns the memory of its messages, which their meters count.
func (q *Queue) Shared() int { return q.shared }

// Add takes a buffer over, of which the first skip bytes are left out. That must be 0
// unless the queue is empty. It returns the buffer, emptied, if it kept a smaller copy.
func (q *Queue) Add(buffer []byte, skip int) (spare []byte) {
	if rest := buffer[skip:]; len(rest) <= cap(buffer)/2 {
		if spare, buffer, skip = buffer[:0], slices.Clone(rest), 0; len(rest) == 0 {
			return spare
		}
	}
	b := &block{bytes: buffer}
	q.skip, q.length, q.own = q.skip+skip, q.length+len(buffer)-skip, q.own+b.size()
	q.blocks = append(q.blocks, b)
	return spare
}

// Share adds a message, which must not be empty. meter counts its bytes once, for as long
// as any queue has it, and must be the same for all.
func (q *Queue) Share(m *Message, meter *atomic.Int64) {
	if m.kept == nil {
		m.kept = &block{bytes: slices.Clone(m.Bytes), meter: meter}
	}
	b := m.kept
	if b.holders.Add(1) == 1 {
		meter.Add(int64(b.size()))
	}
	q.length, q.shared = q.length+len(b.bytes), q.shared+b.size()
	q.blocks = append(q.blocks, b)
}

// Take moves all of another queue, from which nothing has been dropped, to the end of this one.
func (q *Queue) Take(from *Queue) {
	if q.length == 0 {
		*q = *from
	} else {
		q.blocks = append(q.blocks, from.blocks...)
		q.length, q.own, q.shared = q.length+from.length, q.own+from.own, q.shared+from.shared
	}
	*from = Queue{}
}

// Front returns the first bytes of a queue that is not empty, most at most. Small
// blocks are gathered in scratch, so that they leave in one write.
func (q *Queue) Front(most int, scratch *[]byte) []byte {
	front := q.blocks[q.first].bytes[q.skip:]
	if len(front) >= min(most, q.length, BlockSize/4) {
		return front[:min(len(front), most)]
	}
	*scratch = q.appendTo((*scratch)[:0], min(most, BlockSize))
	return *scratch
}

// AppendTo appends a copy of all the bytes.
func (q *Queue) AppendTo(dst []byte) []byte { return q.appendTo(slices.Grow(dst, q.length), q.length) }

func (q *Queue) appendTo(dst []byte, most int) []byte {
	for i, skip := q.first, q.skip; i < len(q.blocks) && most > 0; i, skip = i+1, 0 {
		part := q.blocks[i].bytes[skip:]
		part = part[:min(len(part), most)]
		dst, most = append(dst, part...), most-len(part)
	}
	return dst
}

// Drop removes the first n bytes. It returns one of its own buffers, emptied, if that frees any.
func (q *Queue) Drop(n int) (spare []byte) {
	q.length, q.skip = q.length-n, q.skip+n
	for ; q.first < len(q.blocks) && q.skip >= len(q.blocks[q.first].bytes); q.first++ {
		b := q.blocks[q.first]
		q.blocks[q.first], q.skip = nil, q.skip-len(b.bytes)
		if b.meter == nil {
			q.own, spare = q.own-b.size(), b.bytes[:0]
		} else if q.shared -= b.size(); b.holders.Add(-1) == 0 {
			b.meter.Add(-int64(b.size()))
		}
	}
	if q.length == 0 {
		*q = Queue{}
	} else if q.first > len(q.blocks)/2 {
		q.blocks, q.first = slices.Clone(q.blocks[q.first:]), 0
	}
	return spare
}

// Clear removes all the bytes.
func (q *Queue) Clear() { q.Drop(q.length) }
