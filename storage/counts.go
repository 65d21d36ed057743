package storage

import (
	"math/bits"
	"slices"
	"sync/atomic"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/data/value"
	"shoal/slots"
)

// Nothing here waits for a lock.

// Counts describes the keys, with those that are past their time but not yet deleted.
type Counts struct {
	Keys, Expiring int64
	AverageTTL     time.Duration
	// Extended counts the values whose form is value.Extended, always with the hidden ones.
	Extended ByType
}

func (c *Counts) add(s *slot) {
	c.Keys += int64(s.keys.Load())
	c.Expiring += int64(s.expiring.Load())
}

type totals struct {
	keys, expiring, ticks atomic.Int64
	extended              [value.Types]atomic.Int32
	_                     [40 - 4*value.Types]byte
}

// count records that a locked slot's table has gained or lost keys.
func (k *Keyspace) count(s *slot, added int) {
	d := k.db(s.db)
	d.totals[s.id%maxHeaps].keys.Add(int64(added))
	s.keys.Store(int32(s.table.Len()))
	switch bit := uint64(1) << (s.id % 64); s.table.Len() {
	case 0:
		d.occupied[s.id/64].And(^bit)
	case added:
		d.occupied[s.id/64].Or(bit)
	}
}

// Counts covers all databases and all slots, the hidden ones too.
func (k *Keyspace) Counts() Counts { return k.countsOf(k.inUse(), nil) }

// Visible is Counts without the keys of hidden slots.
func (k *Keyspace) Visible() Counts { return k.countsOf(k.inUse(), k.hidden.Load()) }

// VisibleIn is Visible for one database.
func (k *Keyspace) VisibleIn(id database.ID) Counts {
	if d := k.db(id); d != nil {
		return k.countsOf([]*db{d}, k.hidden.Load())
	}
	return Counts{}
}

// Visible is VisibleIn for the Tx's database.
func (t *Tx) Visible() Counts { return t.keyspace.VisibleIn(t.DB) }

func (k *Keyspace) countsOf(dbs []*db, hidden *slotBits) Counts {
	var c Counts
	var ticks int64
	for _, d := range dbs {
		for i := range d.totals {
			c.Keys += d.totals[i].keys.Load()
			c.Expiring += d.totals[i].expiring.Load()
			ticks += d.totals[i].ticks.Load()
			for t := range c.Extended {
				c.Extended[t] += d.totals[i].extended[t].Load()
			}
		}
	}
	if c.Expiring > 0 {
		c.AverageTTL = max(0, time.Until(time.UnixMilli(k.timeOf(ticks/c.Expiring))))
	}
	if hidden != nil {
		c.Keys, c.Expiring = 0, 0
		for _, d := range dbs {
			for s := range d.occupiedSlots(hidden) {
				c.add(s)
			}
		}
	}
	return c
}

// Hide sets the slots whose keys clients are not to see, such as those that are
// moving in. Snapshots still hold them.
func (k *Keyspace) Hide(ranges []slots.Range) {
	if len(ranges) == 0 {
		k.hidden.Store(nil)
	} else {
		k.hidden.Store(bitsOf(ranges))
	}
}

// Occupied reports whether a slot holds keys, in any database.
func (k *Keyspace) Occupied(s slots.Slot) bool {
	return slices.ContainsFunc(k.inUse(), func(d *db) bool { return d.occupied.has(s) })
}

// KeyCount returns how many keys a slot holds, in all databases.
func (k *Keyspace) KeyCount(id slots.Slot) (n int) {
	for s := range k.tablesOf(id) {
		n += int(s.keys.Load())
	}
	return n
}

// nextVisible returns the first slot from s on that holds keys of the Tx's database
// and is not hidden, or slots.Count.
func (t *Tx) nextVisible(s slots.Slot) slots.Slot {
	return t.keyspace.db(t.DB).next(s, t.keyspace.hidden.Load())
}

// slotBits is a set of slots.
type slotBits [slots.Count / 64]atomic.Uint64

func bitsOf(ranges []slots.Range) *slotBits {
	b := new(slotBits)
	for _, r := range ranges {
		for s := range r.All() {
			b[s/64].Or(1 << (s % 64))
		}
	}
	return b
}

func (b *slotBits) has(s slots.Slot) bool { return b[s/64].Load()>>(s%64)&1 != 0 }

func (b *slotBits) meets(other *slotBits) bool {
	for i := range b {
		if b[i].Load()&other[i].Load() != 0 {
			return true
		}
	}
	return false
}

// next returns the first member from s on that is not in except, which may be
// nil, or slots.Count.
func (b *slotBits) next(s slots.Slot, except *slotBits) slots.Slot {
	for ; s < slots.Count; s = s/64*64 + 64 {
		word := b[s/64].Load()
		if except != nil {
			word &^= except[s/64].Load()
		}
		if word >>= s % 64; word != 0 {
			return s + slots.Slot(bits.TrailingZeros64(word))
		}
	}
	return slots.Count
}
