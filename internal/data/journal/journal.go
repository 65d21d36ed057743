// Package journal holds what is needed to undo changes: a log of records, and copies
// of the bytes that they name. A short one allocates nothing once its pool is warm. It
// imports only the arena.
package journal

import (
	"iter"
	"slices"
	"sync"

	"shoal/internal/data/arena"
)

const (
	// roomSize is how many bytes a log copies to the Go heap. The rest go to the arena,
	// where they count as used memory and leave no garbage.
	roomSize = 4 << 10
	// maxPooled bounds the records that a pooled log has room for.
	maxPooled = 1 << 10
)

// Log is a series of records, oldest first.
type Log[R any] struct {
	Records []R

	heap   *arena.Heap
	room   []byte
	blocks []arena.Ref
}

// Add appends a record.
func (l *Log[R]) Add(r R) { l.Records = append(l.Records, r) }

// Backward yields the records in the order in which they are undone.
func (l *Log[R]) Backward() iter.Seq2[int, R] { return slices.Backward(l.Records) }

// Copy returns a copy that lasts until the log is closed.
func (l *Log[R]) Copy(b []byte) []byte {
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
func (l *Log[R]) Own(block arena.Ref) { l.blocks = append(l.blocks, block) }

// Pool keeps the logs that are not in use. The zero Pool is empty.
type Pool[R any] struct{ idle sync.Pool }

// Open returns an empty log.
func (p *Pool[R]) Open(heap *arena.Heap) *Log[R] {
	l, ok := p.idle.Get().(*Log[R])
	if !ok {
		l = &Log[R]{room: make([]byte, 0, roomSize)}
	}
	l.heap = heap
	return l
}

// Close ends the use of a log, and of its bytes.
func (p *Pool[R]) Close(l *Log[R]) {
	for _, block := range l.blocks {
		l.heap.Free(block)
	}
	if max(cap(l.Records), cap(l.blocks)) <= maxPooled {
		clear(l.Records)
		l.Records, l.heap, l.room, l.blocks = l.Records[:0], nil, l.room[:0], l.blocks[:0]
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
