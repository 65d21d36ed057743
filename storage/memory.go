package storage

import (
	"sync/atomic"

	"shoal/internal/arena"
	"shoal/internal/value"
	"shoal/slots"
)

// BaseMemory is the bytes that an empty keyspace takes.
const BaseMemory = slots.Count * (64 + 8)

// ledger corrects the arena's count of bytes.
type ledger struct {
	_ [56]byte
	// outside is the cost of all objects.
	outside atomic.Int64
	// stuck is the part of the arena's waste that compaction could not win.
	stuck atomic.Int64
	_     [56]byte
}

// Memory returns the size of the arena.
func (k *Keyspace) Memory() arena.Usage { return k.arena.Usage() }

// Used returns the bytes that the keyspace takes, to within some tens of
// kilobytes, without what is being freed in the background. It takes no lock.
func (k *Keyspace) Used() int64 {
	return BaseMemory + k.ledger.outside.Load() + k.arena.Counted()
}

// OnGoHeap returns the part of Used that lies outside the arena.
func (k *Keyspace) OnGoHeap() int64 { return k.ledger.outside.Load() }

// Peak is a lower bound on the most that Used has been.
func (k *Keyspace) Peak() int64 { return BaseMemory + k.arena.Peak() }

// chargeUnit is coarse, so that few writes to an object change its charge.
const chargeUnit = 64

// chargeFor returns what an object costs outside the arena, in chargeUnits. That
// is twice what it takes of the Go heap, which grows to double between collections.
func chargeFor(o value.Object) uint32 {
	const holder, usual = 32, 80 // a shared and its place in the list; an object's own struct
	size := usual
	if o, ok := o.(value.Sprawling); ok {
		size = o.GoSize()
	}
	return uint32((2*(holder+size) + chargeUnit - 1) / chargeUnit)
}

func (s *shared) cost() int64 { return int64(s.charge) * chargeUnit }

// recharge follows a change to an object of a locked slot.
func (k *Keyspace) recharge(s *slot, o *shared) {
	if before, now := o.cost(), chargeFor(o.Object); now != o.charge {
		o.charge = now
		s.extra.objects.charged += o.cost() - before
		k.ledger.outside.Add(o.cost() - before)
	}
}

// freeLater has the janitor free about size bytes.
func (k *Keyspace) freeLater(size int64, free func()) {
	k.arena.Discount(size)
	k.janitor.later(func() {
		free()
		k.arena.Discount(-size)
	})
}

// Crowded reports whether writers should wait for compaction, since the gaps
// between blocks take the arena far past that limit. It starts a
// compaction well before that.
func (k *Keyspace) Crowded(limit int64) bool {
	waste := k.arena.Waste() - k.ledger.stuck.Load() - compactionWorth - max(0, limit-k.arena.Allocated())
	if waste < limit/20 {
		return false
	}
	k.janitor.hurry()
	return waste > limit/8
}

// UsageOf estimates the bytes that the keys of some slots take. The Tx must hold none.
func (t *Tx) UsageOf(ranges []slots.Range) (size int64) {
	covered := bitsOf(ranges)
	for id := covered.next(0, nil); id < slots.Count; id = covered.next(id+1, nil) {
		if s := &t.keyspace.slots[id]; t.keyspace.Occupied(id) {
			s.mu.Lock()
			size += int64(t.usage(s, max(fewKeys, s.table.Len()/64)))
			if s.extra != nil {
				size += s.extra.objects.charged / 2 // Size has the other half
			}
			s.mu.Unlock()
		}
	}
	return size
}

// SlotUsage estimates the bytes that a slot's keys and values take. It waits for the slot.
func (t *Tx) SlotUsage(id slots.Slot) int {
	s := &t.keyspace.slots[id]
	t.enter(s, true)
	defer t.leave(s)
	return t.usage(s, scanStep)
}

// fewKeys is a sample that is quick enough to take of every slot.
const fewKeys = 8

// usage judges a locked slot by all its large values and a sample of the rest.
func (t *Tx) usage(s *slot, sample int) (size int) {
	h := t.keyspace.heap(s.id)
	if t.scanned.fill(h, s, 0, sample); len(t.scanned) == 0 {
		return 0
	}
	for _, word := range t.scanned {
		size += entryAt(h, word.Ref()).usage()
	}
	size = size * s.table.Len() / len(t.scanned)
	if s.extra != nil {
		size += reminderSize * cap(s.extra.reminders)
		for _, o := range s.extra.objects.list {
			if o != nil {
				size += o.Size()
			}
		}
	}
	return size
}
