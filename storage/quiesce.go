package storage

import (
	"context"
	"slices"
	"time"

	"shoal/internal/script/catalog"
	"shoal/slots"
)

// MarkLongHeld marks the slots that the Tx holds as held for long, maybe for ever, as
// by a script. Call it with false before they are unlocked.
func (t *Tx) MarkLongHeld(on bool) {
	t.each(func(s *slot) {
		if word, bit := &t.keyspace.longHeld[s.id/64], uint64(1)<<(s.id%64); on {
			word.Or(bit)
		} else {
			word.And(^bit)
		}
	})
}

// Demand asks those who hold some slots for long to let go, until done is called. No two calls may share a slot.
func (k *Keyspace) Demand(ranges []slots.Range) (done func()) {
	wanted := bitsOf(ranges)
	for i := range wanted {
		k.demanded[i].Or(wanted[i].Load())
	}
	return func() {
		for i := range wanted {
			k.demanded[i].And(^wanted[i].Load())
		}
	}
}

// Demanded reports whether Demand names a slot that the Tx holds.
func (t *Tx) Demanded() bool {
	demanded := &t.keyspace.demanded
	if t.all {
		return demanded.next(0, nil) < slots.Count
	}
	return t.only != nil && demanded.has(t.only.id) || slices.ContainsFunc(t.locked, demanded.has)
}

// Quiesce is Barrier for some slots, but once ctx has ended it passes over those
// that are marked as held for long, and then returns ctx's error.
func (k *Keyspace) Quiesce(ctx context.Context, ranges ...slots.Range) error {
	k.endReservations()
	return k.passLocks(ctx, ranges)
}

func (k *Keyspace) passLocks(ctx context.Context, ranges []slots.Range) (err error) {
	for _, r := range ranges {
		for id := range r.All() {
			if !k.pass(ctx, &k.slots[id]) {
				err = ctx.Err()
			}
		}
	}
	unlock := k.lockBesideKeys()
	unlock()
	return err
}

// lockBesideKeys takes the locks of the catalog and the ledger, which come after the slots' and in this order.
func (k *Keyspace) lockBesideKeys() (unlock func()) {
	k.Catalog.Order.Lock()
	k.Attempts.Order.Lock()
	return func() {
		k.Attempts.Order.Unlock()
		k.Catalog.Order.Unlock()
	}
}

func (k *Keyspace) pass(ctx context.Context, s *slot) bool {
	if s.mu.TryLock() {
		s.mu.Unlock()
		return true
	}
	// This takes its turn among the waiters, and ends when the holder lets go.
	passed := make(chan struct{})
	go func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		close(passed)
	}()
	for ctx.Err() == nil || !k.longHeld.has(s.id) {
		select {
		case <-passed:
			return true
		case <-time.After(time.Millisecond):
		}
	}
	return false
}

// Catalog returns the scripts and functions that go with the keys.
func (t *Tx) Catalog() *catalog.Catalog { return &t.keyspace.Catalog }
