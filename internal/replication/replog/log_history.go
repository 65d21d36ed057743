package replog

import (
	"crypto/rand"
	"encoding/hex"
)

// Mark names a state of the data in a way that other nodes understand: two
// nodes with the same ID and Offset hold the same data.
type Mark struct {
	// ID is the replication id, 40 hex digits; in a cluster it also tells the
	// shard epoch. It is empty when the state has no name, because writes were
	// not being logged.
	ID string
	// Offset counts the bytes of the history so far, as master_repl_offset does.
	Offset int64
}

// A span is a stretch of the log with one id.
type span struct {
	start Position
	mark  Mark // at start
}

// History is a consistent view of the log's place in the replication history.
type History struct {
	// Current is the mark of End. Its ID is set even while the log is inactive.
	Current Mark
	End     Position
	// Previous is the last id and the offset up to which it holds, if any.
	Previous Mark
	// HasBacklog says whether a backlog is kept, and Backlog how many bytes
	// before End a replica can resume from.
	HasBacklog bool
	Backlog    int64
}

const idBytes = 20

// NewID returns a random replication id.
func NewID() string {
	var id [idBytes]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}

// ValidID reports whether id has the form of a replication id.
func ValidID(id string) bool {
	b, err := hex.DecodeString(id)
	return err == nil && len(b) == idBytes
}

// History returns where the log stands.
func (l *Log) History() History {
	l.mu.Lock()
	defer l.mu.Unlock()
	end := l.End()
	h := History{Current: l.markAt(end), End: end, Previous: l.previous, HasBacklog: l.hasBacklog}
	if l.hasBacklog {
		h.Backlog = int64(end - l.oldest())
	}
	return h
}

func (l *Log) oldest() Position { return max(l.head.start, l.floor) }

// MarkAt returns the mark of p, which must be a position that Applied or an open
// Reader has not passed. An inactive log returns a mark without an ID.
func (l *Log) MarkAt(p Position) Mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	mark := l.markAt(p)
	if !l.Active() {
		mark.ID = ""
	}
	return mark
}

func (l *Log) markAt(p Position) Mark {
	e := l.spans[l.spanAt(p)]
	e.mark.Offset += int64(p - e.start)
	return e.mark
}

func (l *Log) spanAt(p Position) int {
	i := len(l.spans) - 1
	for i > 0 && l.spans[i].start > p {
		i--
	}
	return i
}

// Adopt declares that the data has been replaced by the state that mark names,
// from a file or a full sync. Nobody can resume from what came before. It
// starts the backlog, since the mark holds only while every write is logged.
func (l *Log) Adopt(mark Mark) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hasBacklog = true
	l.active.Store(true)
	l.restart(mark)
	l.trim()
}

func (l *Log) restart(mark Mark) {
	l.floor = l.End()
	l.previous = Mark{}
	applied := l.Applied()
	l.spans = l.spans[:l.spanAt(applied)+1]
	l.beginSpan(applied, mark)
}

// Branch continues the history under id from the log's end. The old id holds up
// to here and no further.
func (l *Log) Branch(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	mark := l.markAt(l.End())
	if id != mark.ID {
		l.previous = mark
		l.beginSpan(l.End(), Mark{ID: id, Offset: mark.Offset})
	}
}

func (l *Log) beginSpan(start Position, mark Mark) {
	if last := &l.spans[len(l.spans)-1]; last.start == start {
		last.mark = mark
		return
	}
	l.spans = append(l.spans, span{start: start, mark: mark})
}

// Resume returns a Reader of all that follows the state named by id and offset,
// or false if that state is not in this log's history or has left the backlog.
func (l *Log) Resume(id string, offset int64) (*Reader, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	current := l.markAt(l.End())
	known := id == current.ID || (id != "" && id == l.previous.ID && offset <= l.previous.Offset)
	earliest := current.Offset - int64(l.End()-l.oldest())
	if !l.Active() || !known || offset < earliest || offset > current.Offset {
		return nil, false
	}
	return l.openReader(l.End() - Position(current.Offset-offset)), true
}
