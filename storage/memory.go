package storage

import (
	"fmt"
	"sync/atomic"
	"syscall"

	"shoal/internal/data/arena"
	"shoal/internal/data/value"
	"shoal/slots"
)

// BaseMemory is the bytes that an empty keyspace takes.
const BaseMemory = slots.Count * slotMemory

// slotMemory is about what a slot takes, with the time at which it is due.
const slotMemory = 64 + 8

// accounting corrects the arena's count of bytes.
type accounting struct {
	_ [56]byte
	// outside is the cost of all objects.
	outside atomic.Int64
	// stuck is the part of the arena's waste that compaction could not win.
	stuck atomic.Int64
	_     [56]byte
	// capacity is 0 for no limit.
	capacity atomic.Int64
}

// Memory returns the size of the arena.
func (k *Keyspace) Memory() arena.Usage { return k.arena.Usage() }

// Used returns the bytes that the keyspace takes, to within some tens of
// kilobytes, without what is being freed in the background. It takes no lock.
func (k *Keyspace) Used() int64 {
	return BaseMemory + k.accounting.outside.Load() + k.arena.Counted()
}

// Resident is that of Memory, and quicker.
func (k *Keyspace) Resident() int64 { return k.arena.Resident() }

// SetCapacity sets the size past which the keys would have the process killed.
func (k *Keyspace) SetCapacity(bytes int64) { k.accounting.capacity.Store(bytes) }

// Map asks the system for the arena's first address space, so that a start learns of a refusal.
func (k *Keyspace) Map() error { return k.arena.MapAhead() }

// Exhausted reports whether the system gives the arena no more address space. It takes no lock.
func (k *Keyspace) Exhausted() bool { return k.arena.Exhausted() != nil }

// Fits returns an error unless the keyspace can grow by more bytes, and leave a margin.
// Storing never fails, so whoever is not held to maxmemory, or stores much at once,
// must ask first. The error wraps syscall.ENOMEM.
func (k *Keyspace) Fits(more int, margin int64) error {
	// The room for garbage can be done without.
	if err := k.CouldHold(k.Used() - k.OnGoHeap()/2 + int64(more) + margin); err != nil {
		return err
	}
	return k.MapFor(more)
}

// CouldHold returns the error of Fits for a keyspace of that size in all.
func (k *Keyspace) CouldHold(size int64) error {
	if capacity := k.accounting.capacity.Load(); capacity > 0 && size > capacity {
		return fmt.Errorf("%w: the keys need more than the %d MiB that the memory limit leaves them: give the node more memory, or correct maxmemory-process",
			syscall.ENOMEM, capacity>>20)
	}
	return nil
}

// MapFor is the part of Fits that asks the system, whatever the capacity is.
func (k *Keyspace) MapFor(more int) error { return k.arena.Reserve(more) }

// OnGoHeap returns the part of Used that lies outside the arena.
func (k *Keyspace) OnGoHeap() int64 { return k.accounting.outside.Load() }

// Peak is a lower bound on the most that Used has been.
func (k *Keyspace) Peak() int64 { return BaseMemory + k.arena.Peak() }

// chargeUnit is coarse, so that few writes to an object change its charge.
const chargeUnit = 64

// chargeFor returns what an object costs outside the arena, in chargeUnits. That
// is twice what it takes of the Go heap, which grows to double between collections.
func chargeFor(o value.Object) uint32 {
	const holder, usual = 32, 80 // a shared and its place in the list; an object's own struct
	size := usual
	if o, ok := o.(value.GoSizer); ok {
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
		k.accounting.outside.Add(o.cost() - before)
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

// Fragmented reports whether writers should wait for compaction, since the gaps
// between blocks take the arena far past that limit. It starts a
// compaction well before that.
func (k *Keyspace) Fragmented(limit int64) bool {
	waste := max(0, k.arena.Waste()-k.accounting.stuck.Load()-compactionWorth) - max(0, limit-k.arena.Allocated())
	if waste < limit/20 {
		return false
	}
	k.janitor.hurry()
	return waste > limit/8
}

// UsageOf estimates the bytes that the keys of some slots would take with no value on disk. The Tx must hold none.
func (t *Tx) UsageOf(ranges []slots.Range) (size int64) {
	covered := bitsOf(ranges)
	for id := covered.next(0, nil); id < slots.Count; id = covered.next(id+1, nil) {
		for s := range t.keyspace.tablesOf(id) {
			t.Lock(id)
			size += int64(t.usage(s, max(fewKeys, s.table.Len()/64)))
			if s.extra != nil {
				size += s.extra.objects.charged/2 + s.extra.cold.size // Size has the other half
			}
			t.Unlock()
		}
	}
	return size
}

// SlotUsage is UsageOf for one slot, in all databases. It waits for the slot.
func (t *Tx) SlotUsage(id slots.Slot) (size int) {
	lock := &t.keyspace.slots[id]
	t.enter(lock, true)
	defer t.leave(lock)
	for s := range t.keyspace.tablesOf(id) {
		size += t.usage(s, scanStep) + int(s.coldSize())
	}
	return size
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
		size += deadlineSize * cap(s.extra.deadlines)
		for _, o := range s.extra.objects.list {
			if o != nil {
				size += o.Size()
			}
		}
	}
	return size
}
