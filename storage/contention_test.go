package storage

import (
	"context"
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
				k.lockEach(nil, 2, func(i int) slots.Slot { return slots.Slot(i) })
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

// Waits are given up faster than they could be seen through, so those that went on would pile up without end.
func TestAWaiterThatHasQuitKeepsNothing(t *testing.T) {
	k, holder := open(t)
	quit := make(chan struct{})
	close(quit)
	for name, lock := range map[string]func(*Tx) bool{
		"some": func(tx *Tx) bool { return tx.LockUnless(quit, 0, 1, 2) },
		"all":  func(tx *Tx) bool { return tx.LockAllUnless(quit) },
	} {
		holder.Lock(1)
		if tx := k.NewTx(); lock(tx) || tx.Held() != 0 {
			t.Fatalf("a waiter for %s slots did not give up", name)
		}
		holder.Unlock()
		k.Barrier()
	}
}

// So it is when transactions across shards follow each other, and each takes a slow round trip.
func TestSlotsThatAreAlwaysInUseDoNotStarveASnapshot(t *testing.T) {
	k, _ := open(t)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var users, started sync.WaitGroup
	defer users.Wait()
	defer stop()
	for i := range 6 {
		started.Add(1)
		start := sync.OnceFunc(started.Done)
		users.Go(func() {
			for tx := k.NewTx(); ctx.Err() == nil; tx.Unlock() {
				tx.Lock(slots.Slot(1 + i%3))
				start()
				time.Sleep(3 * patience)
			}
		})
	}
	started.Wait()
	snap, err := k.Snapshot(ctx, nil)
	if err != nil || ctx.Err() != nil {
		t.Fatalf("it was cut only once the slots were left alone (%v)", err)
	}
	stop()
	snap.Close()
}
