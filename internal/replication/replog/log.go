package replog

import (
	"slices"
	"sync"
	"sync/atomic"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/database"
)

const (
	blockSize = 64 << 10
	cacheLine = 64
	// maxSpareBlocks bounds the memory kept for reuse after a burst.
	maxSpareBlocks = 32
	// largeRecord is the size from which a record is copied outside the lock.
	largeRecord = 4 << 20
)

// A block holds the log's bytes from start on. Only the tail is partly filled.
type block struct {
	start Position
	next  *block
	data  []byte
}

func (b *block) limit() Position { return b.start + Position(len(b.data)) }

// Log is the byte log of a node's writes. It keeps what its slowest Reader has
// not consumed, and the backlog; all of them share one copy. It is safe for
// concurrent use.
type Log struct {
	active atomic.Bool
	_      [cacheLine]byte // every write reads active, and changes end
	end    atomic.Int64    // written under mu
	// queue is where the bytes that are not applied yet begin, or noQueue. It is
	// written under mu.
	queue    atomic.Int64
	dequeued broadcast.Signal
	// copying keeps Enqueue and Relay from both copying one large record. It is taken before mu.
	copying sync.Mutex
	hurried atomic.Int64 // the end at the last Hurry

	mu          sync.Mutex
	head, tail  *block
	spare       []*block
	readers     []*Reader
	backlogSize int64
	hasBacklog  bool
	floor       Position // bytes before it are of a discarded data set
	spans       []span   // ascending and never empty
	previous    Mark
	// selected is the database of the record that follows Applied.
	selected database.ID
	// restate makes the next write name its database in any case.
	restate bool

	flushed atomic.Int64 // written under flushMu
	flushMu sync.Mutex
	sinks   []*Sink
}

// A Sink passes on what its Reader has not consumed. It runs on an event loop,
// so it must not wait, and it must not call Flush, AddSink or a remove function.
type Sink func()

// NewLog returns an empty log that is not yet active.
func NewLog() *Log {
	first := &block{data: make([]byte, blockSize)}
	l := &Log{head: first, tail: first, spans: []span{{mark: Mark{ID: NewID()}}}}
	l.queue.Store(noQueue)
	return l
}

// Active reports whether the log has a reader or a backlog. While it has
// neither, writers need not encode or append anything.
func (l *Log) Active() bool { return l.active.Load() }

// End returns the position after the last byte appended.
func (l *Log) End() Position { return Position(l.end.Load()) }

// Append copies p, which must be whole commands that use no database, to the log and returns the
// position after it.
func (l *Log) Append(p []byte) Position {
	copied := copyIfLarge(p)
	l.mu.Lock()
	end := l.append(p, copied)
	l.mu.Unlock()
	return end
}

// AppendIn is Append for commands that begin in one database and end in another, or the
// same. It puts a SELECT before them if the log is in a third.
func (l *Log) AppendIn(first, last database.ID, p []byte) Position {
	copied := copyIfLarge(p)
	l.mu.Lock()
	if l.selected != first || l.restate {
		l.restate = false
		var record [32]byte
		l.append(database.AppendSelect(record[:0], first), nil)
	}
	l.selected = last
	end := l.append(p, copied)
	l.mu.Unlock()
	return end
}

// copyIfLarge returns a large record as a chain of blocks. Copying it takes long
// enough to stall every other writer, and the heartbeats of whoever reads History.
func copyIfLarge(p []byte) *block {
	if len(p) < largeRecord {
		return nil
	}
	return chain(p)
}

func chain(p []byte) (first *block) {
	for link := &first; len(p) > 0; link = &(*link).next {
		*link = &block{data: make([]byte, blockSize)}
		p = p[copy((*link).data, p):]
	}
	return first
}

// append takes p from copied, unless that is nil. It needs l.mu.
func (l *Log) append(p []byte, copied *block) Position {
	end := l.End()
	if copied != nil {
		l.trim()
		l.tail.data, l.tail.next = l.tail.data[:end-l.tail.start], copied
		for ; l.tail.next != nil; l.tail = l.tail.next {
			l.tail.next.start = l.tail.limit()
		}
		end, p = end+Position(len(p)), nil
	}
	for len(p) > 0 {
		if end == l.tail.limit() {
			l.grow()
		}
		n := copy(l.tail.data[end-l.tail.start:], p)
		p = p[n:]
		end += Position(n)
	}
	l.end.Store(int64(end))
	return end
}

func (l *Log) grow() {
	l.trim()
	var b *block
	if last := len(l.spare) - 1; last >= 0 {
		b, l.spare = l.spare[last], l.spare[:last]
		b.data = b.data[:blockSize]
	} else {
		b = &block{data: make([]byte, blockSize)}
	}
	b.start = l.tail.limit()
	l.tail.next = b
	l.tail = b
}

// trim releases the blocks and spans that nobody can ask for any more.
func (l *Log) trim() {
	keep := l.End()
	if l.hasBacklog {
		keep = max(keep-Position(l.backlogSize), l.floor)
	}
	keep = min(keep, l.Applied())
	for _, r := range l.readers {
		keep = min(keep, r.Position())
	}
	// A reader at a block's very limit still points at that block.
	for l.head.limit() < keep {
		b := l.head
		l.head, b.next = b.next, nil
		if len(l.spare) < maxSpareBlocks {
			l.spare = append(l.spare, b)
		}
	}
	for len(l.spans) > 1 && l.spans[1].start <= l.head.start {
		l.spans = l.spans[1:]
	}
}

// Flush returns once every Sink has been offered all that was appended before
// the call. Whoever appends calls it once a round, holding no slot lock. Sinks
// run one at a time, so concurrent callers share one write.
func (l *Log) Flush() {
	if end := l.end.Load(); l.flushed.Load() < end {
		l.flushTo(end)
	}
}

// Unflushed returns how many bytes the next Flush would offer.
func (l *Log) Unflushed() int64 { return l.end.Load() - l.flushed.Load() }

func (l *Log) flushTo(wanted int64) {
	l.flushMu.Lock()
	defer l.flushMu.Unlock()
	if l.flushed.Load() >= wanted {
		return
	}
	end := l.end.Load()
	for _, sink := range l.sinks {
		(*sink)()
	}
	l.flushed.Store(end)
}

// AddSink has Flush call sink whenever there are new bytes. Once remove has
// returned, sink is not running and will not be called again.
func (l *Log) AddSink(sink Sink) (remove func()) {
	l.flushMu.Lock()
	defer l.flushMu.Unlock()
	l.sinks = append(l.sinks, &sink)
	return func() {
		l.flushMu.Lock()
		defer l.flushMu.Unlock()
		l.sinks = slices.DeleteFunc(l.sinks, func(s *Sink) bool { return s == &sink })
	}
}

// SetBacklogSize sets how many of the newest bytes a backlog keeps at least.
func (l *Log) SetBacklogSize(size int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.backlogSize = size
	l.trim()
}

// KeepBacklog starts or stops keeping a backlog for replicas to resume from.
func (l *Log) KeepBacklog(keep bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hasBacklog = keep
	l.updateActive()
	l.trim()
}

// updateActive follows a change of readers or backlog. The data changes unseen
// while the log is inactive, so the history skips an offset: nobody can resume
// across the gap.
func (l *Log) updateActive() {
	active := l.hasBacklog || len(l.readers) > 0
	if !active && l.Active() {
		mark := l.markAt(l.End())
		mark.Offset++
		l.restart(mark)
	}
	if active && !l.Active() {
		l.previous = Mark{}
	}
	l.active.Store(active)
}

// Memory returns the bytes that the log's blocks occupy.
func (l *Log) Memory() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return int64(l.tail.limit()-l.head.start) + int64(len(l.spare))*blockSize
}
