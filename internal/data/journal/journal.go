// Package journal holds what is needed to undo changes: a log of records, and copies
// of the bytes that they name. A short one allocates nothing once its pool is warm. It
// imports only the arena.
package journal

import (
	"iter"
	"reflect"
	"slices"
	"sync"

	"shoal/internal/data/arena"
)

const (
	// maxRoom bounds a buffer of copies on the Go heap. What does not fit goes to the arena,
	// where it counts as used memory and leaves no garbage.
	maxRoom = 4 << 10
	// logSize is about what a Log itself takes.
	logSize = 96
	// maxPooled bounds the records that a pooled log has room for.
	maxPooled = 1 << 10
)

// Log is a series of records, oldest first.
type Log[R any] struct {
	Records []R

	heap   *arena.Heap
	size   *int
	room   []byte
	blocks []arena.Ref
}

// Add appends a record.
func (l *Log[R]) Add(r R) { l.Records = appendCounted(l.Records, r, l.size) }

func appendCounted[E any](s []E, e E, size *int) []E {
	if before := cap(s); len(s) == before {
		s = slices.Grow(s, 1)
		*size += (cap(s) - before) * int(reflect.TypeFor[E]().Size())
	}
	return append(s, e)
}

// Backward yields the records in the order in which they are undone.
func (l *Log[R]) Backward() iter.Seq2[int, R] { return slices.Backward(l.Records) }

// Copy returns a copy that lasts until the log is closed.
func (l *Log[R]) Copy(b []byte) []byte {
	if need := len(l.room) + len(b); need > cap(l.room) && need <= maxRoom {
		l.room = make([]byte, 0, min(2*need, maxRoom)) // the earlier copies stay where they are
		*l.size += cap(l.room)
	}
	if start := len(l.room); len(b) <= cap(l.room)-start {
		l.room = append(l.room, b...)
		return l.room[start:len(l.room):len(l.room)]
	}
	block := l.heap.Alloc(len(b))
	l.Own(block)
	kept := l.heap.Bytes(block, len(b))
	arena.Copy(kept, b)
	return kept
}

// Own takes over a block, in place of a copy of it, and frees it when the log is closed.
func (l *Log[R]) Own(block arena.Ref) { l.blocks = appendCounted(l.blocks, block, l.size) }

// Pool keeps the logs that are not in use. The zero Pool is empty.
type Pool[R any] struct{ idle sync.Pool }

// Open returns an empty log. What that takes of the Go heap, beyond what the pool had, is added to size.
func (p *Pool[R]) Open(heap *arena.Heap, size *int) *Log[R] {
	l, ok := p.idle.Get().(*Log[R])
	if !ok {
		l = new(Log[R])
		*size += logSize
	}
	l.heap, l.size = heap, size
	return l
}

// Close ends the use of a log, and of its bytes.
func (p *Pool[R]) Close(l *Log[R]) {
	for _, block := range l.blocks {
		l.heap.Free(block)
	}
	if max(cap(l.Records), cap(l.blocks)) <= maxPooled {
		clear(l.Records)
		*l = Log[R]{Records: l.Records[:0], room: l.room[:0], blocks: l.blocks[:0]}
		p.idle.Put(l)
	}
}

// Drop closes a log and forgets it. If there is none it writes nothing, since others may be reading its owner.
func (p *Pool[R]) Drop(l **Log[R]) {
	if *l != nil {
		p.Close(*l)
		*l = nil
	}
}
