// Package cachelease owns the rights to fill missing keys, which GETLEASE hands out.
// They are not logged, and their tokens are random: one that stays behind in a
// restart or a failover is only refused later.
package cachelease

import (
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/database"
	"shoal/slots"
)

const (
	// maxBytes bounds the leases of a node, at overhead and its key each.
	maxBytes = 128 << 20
	overhead = 512
)

var errTooMany = errors.New("too many leases are open on this node; try again when some have ended")

// Table holds the leases of a node.
type Table struct {
	// Ended is told, on a goroutine of its own, of a lease that ran out or was voided
	// while a command may have been waiting for it.
	Ended func(slot slots.Slot, key database.Key)

	// open and perSlot count them, so that most writes need not take mu.
	open    atomic.Int64
	perSlot [slots.Count]atomic.Int32

	mu     sync.Mutex
	bySlot [slots.Count]map[database.Key]*lease
	size   int
}

type lease struct {
	key   database.Key
	token string
	slot  slots.Slot
	end   time.Time
	timer *time.Timer
	// awaited means that a command may be blocked until the lease ends.
	awaited bool
}

// Grant returns the token of a new lease on a key, or "" if another holds one.
func (t *Table) Grant(db database.ID, slot slots.Slot, key []byte, length time.Duration, awaited bool) (token string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if old := t.bySlot[slot][database.Key{DB: db, Name: string(key)}]; old != nil {
		if now.Before(old.end) {
			old.awaited = true
			return "", nil
		}
		t.remove(old)
	}
	if t.size+overhead+len(key) > maxBytes {
		return "", errTooMany
	}
	l := &lease{key: database.Key{DB: db, Name: string(key)}, token: rand.Text(), slot: slot, end: now.Add(length), awaited: awaited}
	l.timer = time.AfterFunc(length, func() { t.expire(l) })
	t.add(l)
	return l.token, nil
}

func (t *Table) expire(l *lease) {
	t.mu.Lock()
	if t.bySlot[l.slot][l.key] == l {
		t.remove(l)
	}
	awaited := l.awaited
	if t.mu.Unlock(); awaited {
		t.Ended(l.slot, l.key)
	}
}

// Holds reports whether a token is that of a key's lease.
func (t *Table) Holds(db database.ID, key, token []byte) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.bySlot[slots.Of(key)][database.Key{DB: db, Name: string(key)}]
	return l != nil && l.token == string(token) && time.Now().Before(l.end)
}

// Len counts the open leases.
func (t *Table) Len() int64 { return t.open.Load() }

// Drop ends a key's lease, if it has one. The caller holds the slot, and wakes the waiters.
func (t *Table) Drop(db database.ID, slot slots.Slot, key []byte) bool {
	if t.Len() == 0 || t.perSlot[slot].Load() == 0 {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	l := t.bySlot[slot][database.Key{DB: db, Name: string(key)}]
	if l != nil {
		t.remove(l)
	}
	return l != nil
}

// VoidSlot ends the leases in a slot, which need not be locked.
func (t *Table) VoidSlot(slot slots.Slot) {
	if t.perSlot[slot].Load() == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.bySlot[slot] {
		t.void(l)
	}
}

// VoidAll ends every lease.
func (t *Table) VoidAll() {
	for slot := range slots.Slot(slots.Count) {
		t.VoidSlot(slot)
	}
}

// void needs mu, as add and remove do. It leaves the waking to the lease's timer.
func (t *Table) void(l *lease) {
	if t.remove(l); l.awaited {
		l.timer.Reset(0)
	}
}

func (t *Table) add(l *lease) {
	if t.bySlot[l.slot] == nil {
		t.bySlot[l.slot] = map[database.Key]*lease{}
	}
	t.bySlot[l.slot][l.key] = l
	t.size += overhead + len(l.key.Name)
	t.perSlot[l.slot].Add(1)
	t.open.Add(1)
}

func (t *Table) remove(l *lease) {
	l.timer.Stop()
	delete(t.bySlot[l.slot], l.key)
	t.size -= overhead + len(l.key.Name)
	t.open.Add(-1)
	if t.perSlot[l.slot].Add(-1) == 0 {
		t.bySlot[l.slot] = nil
	}
}
