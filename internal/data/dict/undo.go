package dict

import (
	"shoal/internal/data/journal"
	"shoal/internal/data/pack"
)

// change is one change to a table.
type change struct {
	kind changeKind
	// record is a copy, or lies in a block. None is freed while the log is open.
	record   Record
	deadline int64
}

type changeKind uint8

const (
	// inserted and retimed use only the record's name. The second has the deadline that it had.
	inserted changeKind = iota
	retimed
	// displaced has the whole of a record that was replaced or deleted.
	displaced
)

var logs journal.Pool[change]

func (t *table) save(c change) {
	if t.undo != nil {
		t.undo.Add(c)
	}
}

// KeepUndo implements value.Object.
func (t *table) KeepUndo(size *int) {
	if t.undo == nil {
		t.undo = logs.Open(t.heap, size)
	}
}

// DropUndo implements value.Object.
func (t *table) DropUndo() { logs.Drop(&t.undo) }

// Undo implements value.Object.
func (t *table) Undo() {
	log := t.undo
	if log == nil {
		return
	}
	t.undo = nil
	for _, c := range log.Backward() {
		var nameDigits, valueDigits pack.Digits
		switch name := c.record.Name().Text(&nameDigits); {
		case c.kind == inserted:
			t.delete(name)
		case c.kind == retimed:
			t.setDeadline(t.find(name), name, c.deadline)
		case t.width == Members:
			t.put(name, nil, 0)
		default:
			t.put(name, c.record.Value().Text(&valueDigits), c.record.Deadline())
		}
	}
	logs.Close(log)
}
