package storage

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/database"
)

// RevokeAfter is how long a barrier lets a reservation that is in its way run on.
// A peer that is well answers sooner, and its command then ends as if it had held
// its locks.
const RevokeAfter = 100 * time.Millisecond

// Reservation keeps writers off some keys while their command waits for the
// network with its slots unlocked. The writers wait as for a snapshot: see Ready.
// The keys can still be read, expire, or be flushed.
//
// The holder may write once it has its locks again, unless Revoked. A barrier
// either sees the reservation released or revokes it, before it passes the locks.
type Reservation struct {
	keyspace  *Keyspace
	db        database.ID
	keys      map[string]struct{}
	inTheWay  func() bool
	interrupt func()
	revoked   atomic.Bool
	released  chan struct{}
}

// reservations is read without a lock, so the list is replaced and never changed.
type reservations struct {
	mu   sync.Mutex
	held atomic.Pointer[[]*Reservation]
}

func (all *reservations) list() []*Reservation {
	if held := all.held.Load(); held != nil {
		return *held
	}
	return nil
}

func (all *reservations) edit(change func([]*Reservation) []*Reservation) {
	all.mu.Lock()
	defer all.mu.Unlock()
	next := change(slices.Clone(all.list()))
	all.held.Store(&next)
}

// Reserve reserves keys of the locked slots, for which Ready has returned nil.
// inTheWay tells a barrier that the holder would no longer be admitted, and
// interrupt is called on revoking. Neither may wait.
func (t *Tx) Reserve(keys [][]byte, inTheWay func() bool, interrupt func()) *Reservation {
	k := t.keyspace
	r := &Reservation{
		keyspace: k, db: t.DB, keys: make(map[string]struct{}, len(keys)),
		inTheWay: inTheWay, interrupt: interrupt, released: make(chan struct{}),
	}
	for _, key := range keys {
		r.keys[string(key)] = struct{}{}
	}
	k.snapshots.pins.Add(1)
	k.snapshots.reserved.edit(func(held []*Reservation) []*Reservation { return append(held, r) })
	// A barrier that has looked already may be waiting for the holder's slots.
	if inTheWay() {
		r.revoke()
	}
	return r
}

func (r *Reservation) revoke() {
	r.revoked.Store(true)
	r.interrupt()
}

// Revoked reports whether the holder has lost the right to write. It must have
// its slots locked.
func (r *Reservation) Revoked() bool { return r.revoked.Load() }

// Release ends the reservation. It is called once, with the slots locked.
func (r *Reservation) Release() {
	all := &r.keyspace.snapshots
	all.reserved.edit(func(held []*Reservation) []*Reservation {
		return slices.DeleteFunc(held, func(other *Reservation) bool { return other == r })
	})
	all.pins.Add(-1)
	close(r.released)
}

// Reserved returns a channel that is closed when a key's reservation ends, or nil
// if it has none. It looks at the name alone, since a transaction may change its database.
func (t *Tx) Reserved(key []byte) <-chan struct{} {
	for _, r := range t.keyspace.snapshots.reserved.list() {
		if _, ok := r.keys[string(key)]; ok {
			return r.released
		}
	}
	return nil
}

// AnyReserved reports whether any key has a reservation.
func (t *Tx) AnyReserved() bool { return len(t.keyspace.snapshots.reserved.list()) > 0 }

// IsReserved reports whether a key of the Tx's database has a reservation.
func (t *Tx) IsReserved(key []byte) bool {
	return slices.ContainsFunc(t.keyspace.snapshots.reserved.list(), func(r *Reservation) bool {
		_, ok := r.keys[string(key)]
		return ok && r.db == t.DB
	})
}

// endReservations takes RevokeAfter at most, however many there are.
func (k *Keyspace) endReservations() {
	deadline := time.Now().Add(RevokeAfter)
	for _, r := range k.snapshots.reserved.list() {
		if r.Revoked() || !r.inTheWay() {
			continue
		}
		select {
		case <-r.released:
		case <-time.After(time.Until(deadline)):
			r.revoke()
		}
	}
}
