package filter

import (
	"bytes"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"shoal/internal/data/value"
)

// The limits of a cuckoo filter.
const (
	MaxBucketSize   = 255
	MaxIterations   = 65535
	maxCuckooTables = 32
)

// CuckooOptions are fixed when a cuckoo filter is made.
type CuckooOptions struct {
	// Buckets is how many the first table has. It is rounded up to a power of two.
	Buckets    int
	BucketSize int
	// Iterations is how many fingerprints an addition may move before the filter grows.
	Iterations int
	// Expansion is how many times larger each further table is, rounded up to a
	// power of two. With 0 there is no other.
	Expansion int
}

// Cuckoo is a cuckoo filter. An item is a fingerprint of one byte, in one of two
// buckets of any table; 0 is a free place.
//
// Each table has a power of two of buckets, and no fewer than the one before. So
// items that one table cannot tell apart look alike in all the earlier ones too.
type Cuckoo struct {
	tables
	options        CuckooOptions
	items, deleted int
}

func ceilPowerOfTwo(n int) int {
	if n == 0 {
		return 0
	}
	return 1 << bits.Len(uint(n-1))
}

// NewCuckoo returns an empty filter.
func NewCuckoo(heap *value.Heap, o CuckooOptions) (*Cuckoo, error) {
	if !within(o.Buckets, 2, MaxCapacity) || !within(o.BucketSize, 1, MaxBucketSize) ||
		!within(o.Iterations, 1, MaxIterations) || !within(o.Expansion, 0, MaxExpansion) {
		return nil, ErrOptions
	}
	o.Buckets, o.Expansion = ceilPowerOfTwo(o.Buckets), ceilPowerOfTwo(o.Expansion)
	c := &Cuckoo{tables: tables{heap: heap, pageSize: PageSize - PageSize%o.BucketSize}, options: o}
	if err := c.push(o.Buckets*o.BucketSize, MaxBytes); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Cuckoo) last() *table { return &c.list[len(c.list)-1] }

func (c *Cuckoo) grow(room int) error {
	switch {
	case c.options.Expansion == 0:
		return ErrFull
	case len(c.list) == maxCuckooTables:
		return ErrTables
	}
	return c.push(c.last().size*c.options.Expansion, room)
}

// Header is as Filter says.
func (c *Cuckoo) Header() []byte {
	o := c.options
	return fields{
		uint64(o.Buckets), uint64(o.BucketSize), uint64(o.Iterations), uint64(o.Expansion),
		uint64(len(c.list)), uint64(c.items), uint64(c.deleted),
	}.header(cuckooMark)
}

func openCuckoo(heap *value.Heap, f fields) Filter {
	o, count := CuckooOptions{Buckets: int(f[0]), BucketSize: int(f[1]), Iterations: int(f[2]), Expansion: int(f[3])}, int(f[4])
	c, err := NewCuckoo(heap, o)
	if err != nil {
		return nil
	}
	for err == nil && len(c.list) < count {
		err = c.grow(MaxBytes)
	}
	if c.items, c.deleted = int(f[5]), int(f[6]); len(c.list) != count || c.options != o {
		c.Free()
		return nil
	}
	return c
}

// Clone is as value.Object says.
func (c *Cuckoo) Clone() value.Object { return &Cuckoo{c.clone(), c.options, c.items, c.deleted} }

// Options returns what the filter was made with, after rounding.
func (c *Cuckoo) Options() CuckooOptions { return c.options }

// Items counts the additions less the deletions.
func (c *Cuckoo) Items() int { return c.items }

// Deleted counts the deletions since Shrink.
func (c *Cuckoo) Deleted() int { return c.deleted }

// mark is a fingerprint and one of its buckets, of which each table uses the low bits.
type mark struct {
	fingerprint byte
	bucket      uint64
}

func markOf(item []byte) mark {
	h := xxhash.Sum64(item)
	return mark{byte(1 + (h>>32)%255), h}
}

// other returns the mark for the other bucket. The two always differ in the lowest bit.
func (m mark) other() mark { return mark{m.fingerprint, m.bucket ^ (mix(uint64(m.fingerprint)) | 1)} }

func (c *Cuckoo) offsetOf(t *table, m mark) int {
	size := c.options.BucketSize
	return int(m.bucket&uint64(t.size/size-1)) * size
}

func (c *Cuckoo) bucket(t *table, m mark) []byte {
	return c.read(t, c.offsetOf(t, m), c.options.BucketSize)
}

// replace changes the first from in one bucket into to, and reports whether there was one.
func (c *Cuckoo) replace(t *table, m mark, from, to byte) bool {
	i := bytes.IndexByte(c.bucket(t, m), from)
	if i >= 0 {
		c.edit(t, c.offsetOf(t, m)+i, 1)[0] = to
	}
	return i >= 0
}

// replaceIn is replace for both buckets of the first count tables, newest first.
func (c *Cuckoo) replaceIn(count int, m mark, from, to byte) bool {
	for i := count - 1; i >= 0; i-- {
		if t := &c.list[i]; c.replace(t, m, from, to) || c.replace(t, m.other(), from, to) {
			return true
		}
	}
	return false
}

// Count returns how often an item may have been added. It is never too low.
func (c *Cuckoo) Count(item []byte) (n int) {
	m := markOf(item)
	wanted := []byte{m.fingerprint}
	for i := range c.list {
		n += bytes.Count(c.bucket(&c.list[i], m), wanted) + bytes.Count(c.bucket(&c.list[i], m.other()), wanted)
	}
	return n
}

// Has reports whether an item may be there.
func (c *Cuckoo) Has(item []byte) bool { return c.Count(item) > 0 }

// Add adds an item, even if it is there, and keeps the filter to room bytes.
// After an error nothing has changed.
func (c *Cuckoo) Add(item []byte, room int) error {
	if !c.Fits(room) {
		return ErrRoom
	}
	m := markOf(item)
	if !c.replaceIn(len(c.list), m, 0, m.fingerprint) && !c.displace(c.last(), m) {
		if err := c.grow(room); err != nil {
			return err
		}
		c.replace(c.last(), m, 0, m.fingerprint)
	}
	c.items = min(c.items+1, maxField)
	return nil
}

// displace makes room in a full bucket by moving one fingerprint after another to
// its other bucket. If that finds no free place, it moves them all back.
func (c *Cuckoo) displace(t *table, m mark) bool {
	seed := m.bucket
	swap := func(step int) {
		victim := int(mix(seed+uint64(step)) % uint64(c.options.BucketSize))
		place := &c.edit(t, c.offsetOf(t, m)+victim, 1)[0]
		m.fingerprint, *place = *place, m.fingerprint
	}
	for step := range c.options.Iterations {
		swap(step)
		if m = m.other(); c.replace(t, m, 0, m.fingerprint) {
			return true
		}
	}
	for step := c.options.Iterations - 1; step >= 0; step-- {
		m = m.other()
		swap(step)
	}
	return false
}

// Delete removes one copy of an item, and reports whether there was one. It takes
// the newest match: if that was another item's, this one's own stands in for it.
func (c *Cuckoo) Delete(item []byte) bool {
	m := markOf(item)
	found := c.replaceIn(len(c.list), m, m.fingerprint, 0)
	if found {
		// Loaded pages may hold more than their header counted.
		c.items, c.deleted = max(c.items-1, 0), min(c.deleted+1, maxField)
	}
	return found
}

// Shrink moves fingerprints into the room that deletions left in earlier tables,
// and drops the last table for as long as that empties it.
func (c *Cuckoo) Shrink() {
	for len(c.list) > 1 && c.drainLast() {
		c.pop()
	}
	c.deleted = 0
}

func (c *Cuckoo) drainLast() (emptied bool) {
	start := c.last().start
	emptied = true
	for offset, page := range c.Pages(start) {
		for i, fingerprint := range page {
			if fingerprint == 0 {
				continue
			}
			if m := (mark{fingerprint, uint64((offset - start + i) / c.options.BucketSize)}); c.replaceIn(len(c.list)-1, m, 0, fingerprint) {
				c.edit(c.last(), offset-start+i, 1)[0] = 0
			} else {
				emptied = false
			}
		}
	}
	return emptied
}
