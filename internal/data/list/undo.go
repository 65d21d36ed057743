package list

import (
	"shoal/internal/data/journal"
	"shoal/internal/data/pack"
)

// splice says that the added elements from an index on stand where some others did.
type splice struct {
	index, added int
	// removed has the others' records. It is not its memory's owner.
	removed chunk
	limit   Limit
}

var logs journal.Pool[splice]

// saveInsert comes with the insertion of element i.
func (l *List) saveInsert(i int) {
	if n := len(l.undo.Records); n > 0 {
		if last := &l.undo.Records[n-1]; last.index <= i && i <= last.index+last.added {
			last.added++
			return
		}
	}
	l.undo.Add(splice{index: i, added: 1, limit: l.limit})
}

// saveRemoval comes before count elements from an index on are removed or, if the
// result's added is then set, replaced.
func (l *List) saveRemoval(index, count int, records []byte) *splice {
	l.undo.Add(splice{index: index, removed: chunk{memory: records, end: len(records), count: count}, limit: l.limit})
	return &l.undo.Records[len(l.undo.Records)-1]
}

// KeepUndo implements value.Object.
func (ch *chain) KeepUndo(size *int) {
	if ch.undo == nil {
		ch.undo = logs.Open(ch.heap, size)
	}
}

// DropUndo implements value.Object.
func (ch *chain) DropUndo() { logs.Drop(&ch.undo) }

// Undo implements value.Object.
func (ch *chain) Undo() {
	log := ch.undo
	if log == nil {
		return
	}
	ch.undo = nil
	for _, s := range log.Backward() {
		l := List{chain: ch, limit: s.limit}
		if s.index+s.added == ch.elements {
			l.Drop(s.added, true)
		} else {
			l.cut(s.index, s.added)
		}
		l.insertRun(s.index, s.removed)
	}
	logs.Close(log)
}

// insertRun makes a copy of some records the elements from i on.
func (l *List) insertRun(i int, run chunk) {
	if run.count <= 1 {
		if run.count == 1 {
			var digits pack.Digits
			l.Insert(i, pack.First(run.bytes()).Text(&digits))
		}
		return
	}
	number := l.chunks
	if i < l.elements {
		var within int
		if number, within = l.locate(i); within > 0 {
			l.split(number, l.at(number).offsetOf(within), within)
			number++
		}
	}
	c := l.insertChunk(number)
	*c = run
	l.reallocate(c, c.used())
	l.elements += run.count
	l.merge(max(0, number-1), min(number+2, l.chunks))
}
