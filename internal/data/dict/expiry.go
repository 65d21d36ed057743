package dict

import (
	"iter"
	"slices"

	"shoal/internal/data/arena/index"
	"shoal/internal/data/pack"
)

// A pair that expires has a stamp between its name and its value, so one that lasts pays
// nothing. Times are in Unix milliseconds. A dict has no clock, and hides nothing.

// MaxDeadline is the latest time at which a pair can expire.
const MaxDeadline = pack.MaxStamp

// Deadline returns when a pair expires, or 0.
func (r Record) Deadline() int64 { return pack.Stamp(r[pack.Skip(r):]) }

// Past reports whether a pair's deadline is before a time.
func (r Record) Past(now int64) bool {
	at := r.Deadline()
	return at != 0 && at < now
}

func stampSize(at int64) int {
	if at == 0 {
		return 0
	}
	return pack.StampSize
}

func appendStamp(gap []byte, at int64) []byte {
	if at == 0 {
		return gap
	}
	return pack.AppendStamp(gap, at)
}

// seekStamped is pack.Find for a run that may have stamps.
func seekStamped(run, name []byte) (offset int) {
	var room [80]byte
	wanted := pack.Append(room[:0], name)
	for last := len(wanted) - 1; offset+last < len(run); offset += Pairs.sizeOf(run[offset:]) {
		if run[offset+last] == wanted[last] && string(run[offset:offset+len(wanted)]) == string(wanted) {
			return offset
		}
	}
	return -1
}

// SetDeadline changes when a pair that Find has just returned expires. With 0 it lasts.
func (d *Dict) SetDeadline(r Record, name []byte, at int64) {
	if d.table != nil {
		d.table.setDeadline(r, name, at)
		return
	}
	offset := len(d.packed.Bytes) - len(r) + pack.Skip(r)
	appendStamp(d.packed.Splice(offset, stampSize(r.Deadline()), stampSize(at)), at)
	d.stamped = d.stamped || at != 0
}

// Expires reports whether any pair has a deadline.
func (d *Dict) Expires() bool {
	if d.table != nil || !d.stamped {
		return d.mayExpire()
	}
	run := d.run()
	for len(run) > 0 && Record(run).Deadline() == 0 {
		run = run[Pairs.sizeOf(run):]
	}
	return len(run) > 0
}

func (d *Dict) mayExpire() bool {
	if d.table != nil {
		return d.table.schedule != nil
	}
	return d.stamped
}

// NextDeadline returns the first deadline that is not before a time, or 0.
func (d *Dict) NextDeadline(from int64) (next int64) {
	switch t := d.table; {
	case !d.mayExpire() || from > MaxDeadline:
	case t == nil:
		for run := d.run(); len(run) > 0; run = run[Pairs.sizeOf(run):] {
			if at := Record(run).Deadline(); at >= max(from, 1) && (next == 0 || at < next) {
				next = at
			}
		}
	case t.schedule.least.at() >= from:
		next = t.schedule.least.at()
	default:
		t.schedule.each(t.heap, d.CountPast(from), func(first deadline) bool {
			next = first.at()
			return false
		})
	}
	return next
}

// CountPast counts the pairs whose deadline is before a time.
func (d *Dict) CountPast(now int64) (n int) {
	switch t := d.table; {
	case !d.mayExpire():
	case t != nil:
		n = t.schedule.rank(t.heap, deadlineOf(min(now, MaxDeadline), 0))
	default:
		for run := d.run(); len(run) > 0; run = run[Pairs.sizeOf(run):] {
			if Record(run).Past(now) {
				n++
			}
		}
	}
	return n
}

// ByDeadline yields the pairs that expire, the soonest first. The dict must not change meanwhile.
func (d *Dict) ByDeadline() iter.Seq[Record] {
	if !d.mayExpire() {
		return func(func(Record) bool) {}
	}
	if d.table != nil {
		return d.table.byDeadline
	}
	expiring := slices.DeleteFunc(slices.Collect(d.All()), func(r Record) bool { return r.Deadline() == 0 })
	slices.SortStableFunc(expiring, func(a, b Record) int { return int(a.Deadline() - b.Deadline()) })
	return slices.Values(expiring)
}

func (t *table) byDeadline(yield func(Record) bool) {
	var last deadline
	t.schedule.each(t.heap, 0, func(d deadline) bool {
		if d == last { // its record came with the one before
			return true
		}
		last = d
		for _, e := range t.index.Find(t.heap, d.hash()) {
			if r := t.record(e); r.Deadline() == d.at() && !yield(r) {
				return false
			}
		}
		return true
	})
}

func (t *table) setDeadline(r Record, name []byte, at int64) {
	hash, head, old := index.HashOf(name), pack.Skip(r), r.Deadline()
	t.save(change{kind: retimed, record: r, deadline: old})
	if stampSize(old) == stampSize(at) {
		appendStamp(r[:head], at)
	} else {
		e, val := t.search(hash, name), r.Value()
		ref, gap := t.alloc(head + stampSize(at) + len(val))
		_ = append(appendStamp(append(gap, r[:head]...), at), val...) // in place
		t.free(*e)
		*e = e.With(ref)
	}
	t.reschedule(hash, old, at)
}

// reschedule records that a pair's deadline has changed. Either time may be 0.
func (t *table) reschedule(hash index.Hash, from, to int64) {
	if from == to {
		return
	}
	if to != 0 {
		if t.schedule == nil {
			t.schedule = new(schedule)
		}
		t.schedule.insert(t.heap, deadlineOf(to, hash))
	}
	if from != 0 {
		if t.schedule.remove(t.heap, deadlineOf(from, hash)); t.schedule.count == 0 {
			t.schedule = nil
		}
	}
}

func (t *table) expiring() int {
	if t.schedule == nil {
		return 0
	}
	return t.schedule.count
}
