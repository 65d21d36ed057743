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
func TestAWaiterThatHasQuitLeavesAtItsNextTurn(t *testing.T) {
	k, quit := New(), make(chan struct{})
	close(quit)
	for name, lock := range map[string]func(*Tx) bool{
		"some": func(tx *Tx) bool { return tx.LockUnless(quit, 0, 1, 2) },
		"all":  func(tx *Tx) bool { return tx.LockAllUnless(quit) },
	} {
		// The two slots are never free together, so it can only leave by giving up.
		tx, locked := k.NewTx(), make(chan bool, 1)
		held, free := &k.slots[1].mu, &k.slots[2].mu
		held.Lock()
		go func() { locked <- lock(tx) }()
		for deadline := time.Now().Add(time.Minute); len(locked) == 0; held, free = free, held {
			if time.Now().After(deadline) {
				t.Fatalf("a waiter for %s slots goes on", name)
			}
			time.Sleep(2 * patience)
			free.Lock()
			held.Unlock()
		}
		held.Unlock()
		if <-locked || tx.Held() != 0 || !tx.TryLock(0, 1, 2) || !k.holdAndWait.TryLock() {
			t.Fatalf("a waiter for %s slots has kept a lock", name)
		}
		tx.Unlock()
		k.holdAndWait.Unlock()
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

func TestNoOvertimeIsSpentOnAHolderThatWaitsForTheCaller(t *testing.T) {
	k, caller := open(t)
	caller.Lock(1)
	var script sync.WaitGroup
	script.Go(func() {
		tx := k.NewTx()
		tx.Lock(2)
		tx.Extend(1, true)
		tx.Unlock()
	})
	for k.extending.Load() == 0 {
		time.Sleep(time.Millisecond)
	}
	if overtime := maxOvertime; k.comesInTime(nil, &overtime) || overtime != maxOvertime {
		t.Errorf("%v of its overtime is left", overtime)
	}
	caller.Unlock()
	script.Wait()
}
