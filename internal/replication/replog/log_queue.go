package replog

import (
	"context"
	"math"

	"shoal/internal/base/database"
)

// A master logs a write once it has made it. So does a replica while nothing
// delays it. Otherwise it logs its master's records first, and the end of its log
// is a queue of what the keyspace has yet to get.

const noQueue = math.MaxInt64

// Applied returns the position that the keyspace stands at, where a snapshot is
// cut. While every slot is locked, it passes no record that changes data. End may
// move even then.
func (l *Log) Applied() Position {
	end := l.End() // first, since a queue is opened before the end moves
	return min(end, Position(l.queue.Load()))
}

// Cut returns Applied, and the database that the log has selected there. Whoever starts
// to read at that position must be told the database.
func (l *Log) Cut() (Position, database.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Applied(), l.selected
}

// Select says which database is selected at Applied, in a history that has been adopted.
func (l *Log) Select(db database.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.selected = db
}

// Unapplied returns the length of the queue. It takes no lock.
func (l *Log) Unapplied() int64 { return max(l.end.Load()-l.queue.Load(), 0) }

// Enqueue appends records that are not applied yet. They stand from start on, so
// it leaves out those that Relay has appended already.
func (l *Log) Enqueue(start Position, records []byte) {
	lacking := func() []byte { return records[min(int(l.End()-start), len(records)):] }
	if len(records) >= largeRecord {
		l.copying.Lock()
		defer l.copying.Unlock()
	}
	p := lacking()
	copied := copyIfLarge(p)
	l.mu.Lock()
	defer l.mu.Unlock()
	if rest := lacking(); len(rest) < len(p) {
		p, copied = rest, nil
	}
	if len(p) > 0 {
		l.queue.Store(int64(l.Applied()))
		l.append(p, copied)
	}
}

// Relay says that a master's next record has been applied, and returns the
// position after it. It takes the record off the queue or, with no queue, appends
// it. The caller still holds the record's slots. db is the database selected after it.
func (l *Log) Relay(record []byte, db database.ID) Position {
	var copied *block
	if len(record) >= largeRecord {
		l.copying.Lock()
		defer l.copying.Unlock()
		if l.queue.Load() == noQueue {
			copied = chain(record)
		}
	}
	l.mu.Lock()
	l.selected = db
	before := l.queue.Load()
	if before == noQueue {
		end := l.append(record, copied)
		l.mu.Unlock()
		return end
	}
	after := before + int64(len(record))
	emptied := after == l.end.Load()
	if emptied {
		l.queue.Store(noQueue)
	} else {
		l.queue.Store(after)
	}
	l.mu.Unlock()
	if emptied || before/blockSize != after/blockSize {
		l.dequeued.Fire()
	}
	return Position(after)
}

// Dequeued returns a channel that is closed once the queue has emptied, or Applied
// has gained up to 64 KiB.
func (l *Log) Dequeued() <-chan struct{} { return l.dequeued.Next() }

// AwaitApplied waits until the keyspace has the log up to p.
func (l *Log) AwaitApplied(ctx context.Context, p Position) error {
	for {
		dequeued := l.Dequeued()
		if l.Applied() >= p {
			return nil
		}
		select {
		case <-dequeued:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Hurry says that what is queued now can wait no longer.
func (l *Log) Hurry() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hurried.Store(l.end.Load())
}

// Overdue reports whether readers that hold up the queue must end.
func (l *Log) Overdue() bool { return l.queue.Load() < l.hurried.Load() }
