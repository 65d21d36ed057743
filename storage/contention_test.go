package storage

import (
	"sync"
	"testing"
	"time"

	"shoal/slots"
)

// If each waiter kept the slot that it was handed, none would ever find the other one free.
func TestQueuesOnTwoSlotsDrainWhenAllWantBoth(t *testing.T) {
	k := New()
	var all sync.WaitGroup
	queue := func() {
		for range 20 {
			all.Go(func() {
				k.lockEach(2, func(i int) slots.Slot { return slots.Slot(i) })
				k.slots[0].mu.Unlock()
				k.slots[1].mu.Unlock()
			})
			time.Sleep(2 * patience) // for it to give up the slots that it has got
		}
	}
	k.slots[1].mu.Lock()
	queue()
	k.slots[0].mu.Lock()
	queue()
	// A mutex that has woken a waiter in vain passes from one to the next, and TryLock fails.
	for i := range 2 {
		k.slots[i].mu.Unlock()
		k.slots[i].mu.Lock()
	}
	time.Sleep(patience)
	k.slots[0].mu.Unlock()
	k.slots[1].mu.Unlock()
	drained := make(chan struct{})
	go func() { all.Wait(); close(drained) }()
	select {
	case <-drained:
	case <-time.After(time.Minute):
		t.Fatal("they still block each other")
	}
}
