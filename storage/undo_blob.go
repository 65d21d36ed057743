package storage

import (
	"shoal/internal/data/arena"
	"shoal/internal/data/journal"
)

// overwritten is a part of a blob as it was.
type overwritten struct {
	offset int
	bytes  []byte
}

var blobLogs journal.Pool[overwritten]

// Overwriting must come before a write to part of the bytes that Edit or Resize has just
// returned, so that an undo need not copy all of a large string. It returns part.
func (t *Tx) Overwriting(part []byte) []byte {
	if t.undo != nil && t.undo.edited != nil {
		b := t.undo.edited
		if offset := arena.Index(b.bytes(), part); offset >= 0 {
			b.save(offset, offset+len(part))
		}
	}
	return part
}

// save comes before a change to the bytes from one offset up to another.
func (b *blob) save(from, to int) {
	if to = min(to, b.sizeBefore); b.undo != nil && from < to {
		b.undo.Add(overwritten{from, b.undo.Copy(b.bytes()[from:to])})
	}
}

func (b *blob) KeepUndo(size *int) {
	if b.undo == nil {
		b.undo, b.sizeBefore = blobLogs.Open(b.heap, size), b.size
	}
}

func (b *blob) Undo() {
	log := b.undo
	if log == nil {
		return
	}
	if b.undo = nil; b.size != b.sizeBefore {
		b.resize(b.sizeBefore)
	}
	for _, r := range log.Backward() {
		arena.Copy(b.bytes()[r.offset:], r.bytes)
	}
	blobLogs.Close(log)
}

func (b *blob) DropUndo() { blobLogs.Drop(&b.undo) }
