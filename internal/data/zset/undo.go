package zset

import "shoal/internal/data/journal"

// change is what a member was before it was put or removed.
type change struct {
	// member lies in its block, which is not freed while the log is open.
	member []byte
	score  float64
	found  bool
}

var logs journal.Pool[change]

// KeepUndo implements value.Object.
func (t *tree) KeepUndo(size *int) {
	if t.undo == nil {
		t.undo = logs.Open(t.heap, size)
	}
}

// DropUndo implements value.Object.
func (t *tree) DropUndo() { logs.Drop(&t.undo) }

// Undo implements value.Object.
func (t *tree) Undo() {
	log := t.undo
	if log == nil {
		return
	}
	t.undo = nil
	for _, c := range log.Backward() {
		if p := t.find(c.member); c.found {
			t.put(p, c.member, c.score)
		} else {
			t.removeRange(t.rank(t.keyAt(p)), 1)
		}
	}
	logs.Close(log)
}
