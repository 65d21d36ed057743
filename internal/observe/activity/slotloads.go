package activity

import (
	"sync/atomic"
	"time"

	"shoal/slots"
)

// SlotLoad is the work that commands have brought to a slot.
type SlotLoad struct {
	Time              time.Duration
	BytesIn, BytesOut int64
}

// SlotLoads takes no memory until the first is added.
type SlotLoads struct {
	all atomic.Pointer[[slots.Count]slotCounts]
}

type slotCounts struct{ time, in, out atomic.Int64 }

// Add counts one command's work.
func (l *SlotLoads) Add(slot slots.Slot, load SlotLoad) {
	if l.all.Load() == nil {
		l.all.CompareAndSwap(nil, new([slots.Count]slotCounts))
	}
	counts := &l.all.Load()[slot]
	counts.time.Add(int64(load.Time))
	counts.in.Add(load.BytesIn)
	counts.out.Add(load.BytesOut)
}

// Of returns a slot's load since it was last forgotten.
func (l *SlotLoads) Of(slot slots.Slot) SlotLoad {
	all := l.all.Load()
	if all == nil {
		return SlotLoad{}
	}
	counts := &all[slot]
	return SlotLoad{time.Duration(counts.time.Load()), counts.in.Load(), counts.out.Load()}
}

// Forget sets the load of the chosen slots to zero.
func (l *SlotLoads) Forget(chosen func(slots.Slot) bool) {
	all := l.all.Load()
	if all == nil {
		return
	}
	for slot := range slots.Slot(slots.Count) {
		if counts := &all[slot]; chosen(slot) {
			counts.time.Store(0)
			counts.in.Store(0)
			counts.out.Store(0)
		}
	}
}

func everySlot(slots.Slot) bool { return true }
