// Package dict keeps records that are found by their first element: the members
// of a set, or the fields of a hash with their values. A small dict is a count
// and one packed run, in order of arrival. A large one is a table with an arena
// block for each record, and never becomes small again by itself. A pair may have a deadline.
//
// It imports its sibling packages and the arena.
package dict

import (
	"encoding/binary"
	"iter"
	"math"
	"math/rand/v2"

	"shoal/internal/data/pack"
	"shoal/internal/data/sample"
	"shoal/internal/data/value"
)

// Width is the number of elements in a record.
type Width int

// The widths.
const (
	Members Width = 1
	Pairs   Width = 2
)

const (
	countSize = 2
	// Whatever the limits say, a packed dict stays within these.
	maxPackedRecords = math.MaxUint16
	maxPackedBytes   = 1 << 30
)

// Record is a name and, in a dict of pairs, a value. It may reach past their
// end, and is valid until the dict changes.
type Record []byte

// Name returns the member or the field.
func (r Record) Name() pack.Element { return pack.First(r) }

// Value returns the second element of a pair.
func (r Record) Value() pack.Element {
	rest := r[pack.Skip(r):]
	if pack.Stamp(rest) != 0 {
		rest = rest[pack.StampSize:]
	}
	return pack.First(rest)
}

func (w Width) sizeOf(r Record) int {
	size := pack.Skip(r)
	if w == Pairs {
		if pack.Stamp(r[size:]) != 0 {
			size += pack.StampSize
		}
		size += pack.Skip(r[size:])
	}
	return size
}

func (w Width) sizeFor(name, val []byte, at int64) int {
	if w == Pairs {
		return pack.Size(name) + stampSize(at) + pack.Size(val)
	}
	return pack.Size(name)
}

// fill writes a record into a gap that has room for it.
func (w Width) fill(gap, name, val []byte, at int64) {
	if gap = pack.Append(gap, name); w == Pairs {
		pack.Append(appendStamp(gap, at), val)
	}
}

// Growth says when and where a packed dict becomes a table.
type Growth struct {
	// MaxRecords and MaxLength, which is of one string, bound a packed dict.
	MaxRecords, MaxLength int
	Heap                  *value.Heap
}

// Dict is a view of one value. Its Growth must be set before anything is added.
type Dict struct {
	Growth
	packed pack.Draft
	table  *table
	width  Width
	// stamped means that the packed run may have deadlines.
	stamped bool
}

// Open makes d a view of a value, which may be empty.
func (d *Dict) Open(v *value.Value, width Width) {
	d.packed.Bytes, d.width, d.stamped = v.Bytes, width, v.Form == value.Extended
	d.table, _ = v.Object.(*table)
}

// Store sets v's content to the dict's. Bytes last until Release.
func (d *Dict) Store(v *value.Value) {
	if d.table != nil {
		v.Bytes, v.Object = nil, d.table
	} else {
		v.Bytes, v.Object = d.packed.Bytes, nil
	}
}

// Release ends the use of a dict that was changed.
func (d *Dict) Release() { d.packed.Release() }

// Packed reports whether the dict is small.
func (d *Dict) Packed() bool { return d.table == nil }

// Len returns the number of records.
func (d *Dict) Len() int {
	switch {
	case d.table != nil:
		return d.table.index.Len()
	case len(d.packed.Bytes) == 0:
		return 0
	}
	return int(binary.LittleEndian.Uint16(d.packed.Bytes))
}

func (d *Dict) setLen(n int) { binary.LittleEndian.PutUint16(d.packed.Bytes, uint16(n)) }

func (d *Dict) run() []byte { return d.packed.Bytes[min(countSize, len(d.packed.Bytes)):] }

// seek returns where a record begins in the packed run, or -1.
func (d *Dict) seek(run, name []byte) int {
	if d.stamped {
		return seekStamped(run, name)
	}
	offset, _ := pack.Find(run, name, int(d.width))
	return offset
}

// Find returns the record of that name, or nil.
func (d *Dict) Find(name []byte) Record {
	if d.table != nil {
		return d.table.find(name)
	}
	run := d.run()
	if offset := d.seek(run, name); offset >= 0 {
		return run[offset:]
	}
	return nil
}

// Expect announces n calls of Put. If they could not all be packed, the first
// that changes anything makes a table.
func (d *Dict) Expect(n int) {
	if n > d.MaxRecords {
		d.MaxRecords = 0
	}
}

// Put adds a record or replaces its value, and reports whether it is new. A
// dict of members ignores val.
func (d *Dict) Put(name, val []byte) (added bool) { return d.PutUntil(name, val, 0) }

// PutUntil is Put for a pair with a deadline, or with 0 for one that lasts.
func (d *Dict) PutUntil(name, val []byte, at int64) (added bool) {
	if d.table != nil {
		return d.table.put(name, val, at)
	}
	run, count := d.run(), d.Len()
	offset := d.seek(run, name)
	replaced := 0
	switch added = offset < 0; {
	case added:
		offset = len(run)
		count++
	case d.width == Members:
		return false
	default:
		replaced = d.width.sizeOf(run[offset:])
	}
	size := d.width.sizeFor(name, val, at)
	if count > min(d.MaxRecords, maxPackedRecords) || max(len(name), len(val)) > d.MaxLength || len(run)+size > maxPackedBytes {
		d.unpack()
		return d.table.put(name, val, at)
	}
	if len(d.packed.Bytes) == 0 {
		d.packed.Splice(0, 0, countSize)
	}
	d.width.fill(d.packed.Splice(countSize+offset, replaced, size), name, val, at)
	d.stamped = d.stamped || at != 0
	d.setLen(count)
	return added
}

func (d *Dict) unpack() {
	t := &table{heap: d.Heap, width: d.width}
	for run := d.run(); len(run) > 0; run = run[d.width.sizeOf(run):] {
		if hash := t.adopt(run); d.stamped {
			t.reschedule(hash, 0, Record(run).Deadline())
		}
	}
	d.table = t
}

// Delete removes a record and reports whether it was there.
func (d *Dict) Delete(name []byte) bool {
	if d.table != nil {
		return d.table.delete(name)
	}
	run := d.run()
	offset := d.seek(run, name)
	if offset < 0 {
		return false
	}
	d.packed.Splice(countSize+offset, d.width.sizeOf(run[offset:]), 0)
	d.setLen(d.Len() - 1)
	return true
}

// All yields every record. The dict must not change meanwhile.
func (d *Dict) All() iter.Seq[Record] {
	t, run, width := d.table, d.run(), d.width
	return func(yield func(Record) bool) {
		if t != nil {
			for e := range t.index.All(t.heap) {
				if !yield(t.record(e)) {
					return
				}
			}
			return
		}
		for rest := run; len(rest) > 0 && yield(rest); {
			rest = rest[width.sizeOf(rest):]
		}
	}
}

// Scan visits about count records from a cursor on, or all of a packed dict, and
// returns the next cursor, or 0 at the end. A scan from 0 to 0 visits at least
// once each record that is there throughout.
func (d *Dict) Scan(cursor uint64, count int, visit func(Record)) (next uint64) {
	if d.table != nil {
		return d.table.scan(cursor, count, visit)
	}
	for r := range d.All() {
		visit(r)
	}
	return 0
}

// Random returns any record of a dict that is not empty.
func (d *Dict) Random() Record {
	if t := d.table; t != nil {
		return t.record(t.index.Random(t.heap))
	}
	run := d.run()
	for range rand.N(d.Len()) {
		run = run[d.width.sizeOf(run):]
	}
	return run
}

// Sample yields random records of a dict that is not empty.
func (d *Dict) Sample(r sample.Request) iter.Seq[Record] {
	if d.table != nil {
		return d.table.sample(r)
	}
	if !r.Sparse(d.Len()) {
		return sample.Among(r, d.Len(), d.All())
	}
	records := make([]Record, 0, d.Len())
	for record := range d.All() {
		records = append(records, record)
	}
	return func(yield func(Record) bool) {
		for i := range r.Positions(len(records)) {
			if !yield(records[i]) {
				return
			}
		}
	}
}
