package replog

import (
	"slices"
	"sync/atomic"
)

// Reader consumes the log in order. The log keeps every byte that an open
// Reader has not consumed, so its owner must bound Lag and Close it. Position
// and Lag may be called from anywhere; the other methods by one goroutine at a
// time.
type Reader struct {
	log      *Log
	block    *block
	position atomic.Int64 // written under log.mu
}

// NewReader returns a Reader at Applied, and so makes the log active.
// To pair a snapshot with the writes that follow it, open the Reader first, then
// cut the snapshot, then SkipTo its position.
func (l *Log) NewReader() *Reader {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.openReader(l.Applied())
}

func (l *Log) openReader(at Position) *Reader {
	r := &Reader{log: l, block: l.head}
	r.moveTo(at)
	l.readers = append(l.readers, r)
	l.updateActive()
	return r
}

func (r *Reader) moveTo(p Position) {
	for p > r.block.limit() {
		r.block = r.block.next
	}
	r.position.Store(int64(p))
}

// Position returns the position after the last byte consumed.
func (r *Reader) Position() Position { return Position(r.position.Load()) }

// Lag returns how many bytes wait to be consumed.
func (r *Reader) Lag() int64 {
	position := r.Position()
	return int64(r.log.End() - position)
}

// Peek returns the next bytes without consuming them, or none at the log's end.
// They are valid until Advance, SkipTo or Close. They may end inside a command,
// but all share the id that Mark returns afterwards.
func (r *Reader) Peek() []byte {
	if r.Lag() == 0 {
		return nil
	}
	l := r.log
	l.mu.Lock()
	defer l.mu.Unlock()
	from := r.Position()
	if from == r.block.limit() {
		r.block = r.block.next
	}
	to := min(l.End(), r.block.limit())
	if next := l.spanAt(from) + 1; next < len(l.spans) {
		to = min(to, l.spans[next].start)
	}
	return r.block.data[from-r.block.start : to-r.block.start]
}

// Mark returns the Reader's place in the replication history.
func (r *Reader) Mark() Mark { return r.log.MarkAt(r.Position()) }

// BeginsID reports whether an id begins at the Reader's position, which is then
// between two records.
func (r *Reader) BeginsID() bool {
	l := r.log
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.spans[l.spanAt(r.Position())].start == r.Position()
}

// Advance consumes n bytes.
func (r *Reader) Advance(n int) { r.SkipTo(r.Position() + Position(n)) }

// SkipTo consumes everything before p, which must not be past the log's end.
func (r *Reader) SkipTo(p Position) {
	l := r.log
	l.mu.Lock()
	defer l.mu.Unlock()
	before := r.block
	r.moveTo(max(p, r.Position()))
	if r.block != before {
		l.trim()
	}
}

// Close releases the bytes that r holds. It may be called more than once.
func (r *Reader) Close() {
	l := r.log
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readers = slices.DeleteFunc(l.readers, func(other *Reader) bool { return other == r })
	l.updateActive()
	l.trim()
}
