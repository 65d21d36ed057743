package filter

import "shoal/internal/data/journal"

// change is one change to the tables.
type change struct {
	kind changeKind
	// offset is in the filter.
	offset int
	before []byte
	table  table
}

type changeKind uint8

const (
	wrote changeKind = iota
	allocatedPage
	pushed
	// popped keeps the table's memory.
	popped
)

var logs journal.Pool[change]

// keepUndo starts to record, unless that has begun. The counts are the filter's own.
func (s *tables) keepUndo(size *int, counts [2]int) {
	if s.undo == nil {
		s.undo, s.countsBefore = logs.Open(s.heap, size), counts
	}
}

func (s *tables) save(c change) {
	if s.undo != nil {
		s.undo.Add(c)
	}
}

// DropUndo implements value.Object.
func (s *tables) DropUndo() {
	if s.undo == nil {
		return
	}
	for i := range s.undo.Records {
		if c := &s.undo.Records[i]; c.kind == popped {
			s.freeTable(&c.table)
		}
	}
	logs.Drop(&s.undo)
}

// revert reports false if nothing was being recorded.
func (s *tables) revert() bool {
	log := s.undo
	if log == nil {
		return false
	}
	s.undo = nil
	for _, c := range log.Backward() {
		switch c.kind {
		case wrote:
			t := s.tableAt(c.offset)
			copy(s.edit(t, c.offset-t.start, len(c.before)), c.before)
		case allocatedPage:
			t := s.tableAt(c.offset)
			page := (c.offset - t.start) / s.pageSize
			s.free(t.pages[page], s.sizeOf(t, page))
			t.pages[page] = 0
		case pushed:
			s.pop()
		case popped:
			s.list = append(s.list, c.table)
		}
	}
	logs.Close(log)
	return true
}

// KeepUndo implements value.Object.
func (b *Bloom) KeepUndo(size *int) { b.keepUndo(size, [2]int{b.last().Items}) }

// Undo implements value.Object.
func (b *Bloom) Undo() {
	if b.revert() {
		b.layers = b.layers[:len(b.list)]
		b.last().Items = b.countsBefore[0]
	}
}

// KeepUndo implements value.Object.
func (c *Cuckoo) KeepUndo(size *int) { c.keepUndo(size, [2]int{c.items, c.deleted}) }

// Undo implements value.Object.
func (c *Cuckoo) Undo() {
	if c.revert() {
		c.items, c.deleted = c.countsBefore[0], c.countsBefore[1]
	}
}
