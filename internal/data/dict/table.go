package dict

import (
	"iter"

	"shoal/internal/data/arena"
	"shoal/internal/data/arena/index"
	"shoal/internal/data/journal"
	"shoal/internal/data/pack"
	"shoal/internal/data/sample"
	"shoal/internal/data/value"
)

// table is a large dict. Each block holds one record. Once it is built, only put, delete
// and setDeadline change what it holds.
type table struct {
	index index.Table
	heap  *value.Heap
	width Width
	// blocks is the size of all the records' blocks.
	blocks int
	// schedule is nil while no record has a deadline.
	schedule *schedule
	undo     *journal.Log[change]
}

var _ value.Compactable = (*table)(nil)

func (t *table) Index() (*index.Table, *value.Heap) { return &t.index, t.heap }

func (t *table) record(e index.Entry) Record { return t.heap.Bytes(e.Ref(), arena.MaxBlock) }

// search returns the index's own entry for a name, or nil.
func (t *table) search(hash index.Hash, name []byte) *index.Entry {
	entries := t.index.Find(t.heap, hash)
	for i := range entries {
		var digits pack.Digits
		if string(t.record(entries[i]).Name().Text(&digits)) == string(name) {
			return &entries[i]
		}
	}
	return nil
}

func (t *table) find(name []byte) Record {
	if e := t.search(index.HashOf(name), name); e != nil {
		return t.record(*e)
	}
	return nil
}

// alloc returns a block, and its bytes as a gap to fill.
func (t *table) alloc(size int) (arena.Ref, []byte) {
	ref := t.heap.Alloc(size)
	t.blocks += arena.RoundUp(size)
	return ref, t.heap.Bytes(ref, size)[:0]
}

func (t *table) free(e index.Entry) {
	t.blocks -= arena.RoundUp(t.width.sizeOf(t.record(e)))
	if t.undo != nil {
		t.undo.Own(e.Ref())
	} else {
		t.heap.Free(e.Ref())
	}
}

// adopt adds a copy of a record whose name is new, but not to the schedule.
func (t *table) adopt(r Record) index.Hash {
	size := t.width.sizeOf(r)
	ref, gap := t.alloc(size)
	copy(gap[:size], r)
	var digits pack.Digits
	hash := index.HashOf(r.Name().Text(&digits))
	t.index.Insert(t.heap, hash, ref)
	return hash
}

func (t *table) put(name, val []byte, at int64) (added bool) {
	hash := index.HashOf(name)
	e := t.search(hash, name)
	if e != nil && t.width == Members {
		return false
	}
	if e != nil && t.schedule != nil {
		t.reschedule(hash, t.record(*e).Deadline(), at)
	} else if at != 0 {
		t.reschedule(hash, 0, at)
	}
	size := t.width.sizeFor(name, val, at)
	if e != nil {
		if old := t.record(*e); arena.RoundUp(t.width.sizeOf(old)) == arena.RoundUp(size) {
			if t.undo != nil {
				t.undo.Add(change{kind: displaced, record: t.undo.Copy(old[:t.width.sizeOf(old)])})
			}
			pack.Append(appendStamp(old[:pack.Skip(old)], at), val)
			return false
		}
	}
	ref, gap := t.alloc(size)
	t.width.fill(gap, name, val, at)
	if e == nil {
		t.index.Insert(t.heap, hash, ref)
		t.save(change{kind: inserted, record: gap[:size]})
		return true
	}
	t.save(change{kind: displaced, record: t.record(*e)})
	t.free(*e)
	*e = e.With(ref)
	return false
}

func (t *table) delete(name []byte) bool {
	e := t.search(index.HashOf(name), name)
	if e == nil {
		return false
	}
	if t.schedule != nil {
		t.reschedule(e.Hash(), t.record(*e).Deadline(), 0)
	}
	t.save(change{kind: displaced, record: t.record(*e)})
	t.free(*e)
	t.index.Remove(t.heap, *e)
	return true
}

func (t *table) scan(cursor uint64, count int, visit func(Record)) uint64 {
	// Any number is a cursor, as in Redis.
	entries, next := t.index.Scan(t.heap, index.Hash(cursor%(1<<index.HashBits)), count, nil)
	for _, e := range entries {
		visit(t.record(e))
	}
	return uint64(next)
}

func (t *table) sample(r sample.Request) iter.Seq[Record] {
	one := func() index.Entry { return t.index.Random(t.heap) }
	return func(yield func(Record) bool) {
		for e := range sample.Pick(r, t.index.Len(), one, t.index.All(t.heap)) {
			if !yield(t.record(e)) {
				return
			}
		}
	}
}

// Size implements value.Object.
func (t *table) Size() int {
	const indexShare, fixed = 11, 64
	return fixed + t.blocks + indexShare*t.index.Len() + scheduleShare*t.expiring()
}

// GoSize implements value.GoSizer.
func (t *table) GoSize() int {
	const own, root = 80, 64
	if t.schedule == nil {
		return own
	}
	return own + root + t.schedule.count // the nodes take about a byte a deadline
}

// Clone implements value.Object.
func (t *table) Clone() value.Object {
	clone := &table{heap: t.heap, width: t.width}
	for e := range t.index.All(t.heap) {
		clone.adopt(t.record(e))
	}
	if t.schedule != nil {
		clone.schedule = new(t.schedule.clone(t.heap))
	}
	return clone
}

// Free implements value.Object.
func (t *table) Free() {
	for e := range t.index.All(t.heap) {
		t.heap.Free(e.Ref())
	}
	t.index.Clear(t.heap)
	if t.schedule != nil {
		t.schedule.free(t.heap)
	}
}

// Compact implements value.Compactable.
func (t *table) Compact(cursor uint64) uint64 {
	// The cursors past the hashes are ranks in the schedule.
	const ranks = 1 << index.HashBits
	if cursor < ranks {
		if next := t.index.Compact(t.heap, index.Hash(cursor)); next != 0 {
			return uint64(next)
		}
		cursor = ranks
	}
	if t.schedule != nil {
		if next := t.schedule.compact(t.heap, int(cursor-ranks)); next != 0 {
			return ranks + uint64(next)
		}
	}
	return 0
}
