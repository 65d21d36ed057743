package engine

import (
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"shoal/slots"
)

const (
	// maxLeaseBytes bounds the leases of a node, at leaseOverhead and its key each.
	maxLeaseBytes = 128 << 20
	leaseOverhead = 512

	errTooManyLeases Error = "ERR too many leases are open on this node; try again when some have ended"
)

// leases are the rights to fill missing keys. They are not logged, and their tokens
// are random: one that stays behind in a restart or a failover is only refused later.
type leases struct {
	// open and perSlot count them, so that most writes need not take mu.
	open    atomic.Int64
	perSlot [slots.Count]atomic.Int32

	mu     sync.Mutex
	bySlot [slots.Count]map[string]*lease
	size   int
}

type lease struct {
	key, token string
	slot       slots.Slot
	end        time.Time
	timer      *time.Timer
	// awaited means that a command may be blocked until the lease ends.
	awaited bool
}

// GrantLease returns the token of a new lease on a key, or "" if another holds
// one. It lasts until the key is written or deleted, or for that long. The first
// command that is blocked on the key is then run again.
func (c *Call) GrantLease(key []byte, length time.Duration) (token string, err error) {
	e, all, slot, now := c.Engine, &c.Engine.leases, slots.Of(key), time.Now()
	all.mu.Lock()
	defer all.mu.Unlock()
	if old := all.bySlot[slot][string(key)]; old != nil {
		if now.Before(old.end) {
			old.awaited = true
			return "", nil
		}
		all.remove(old)
	}
	if all.size+leaseOverhead+len(key) > maxLeaseBytes {
		return "", errTooManyLeases
	}
	l := &lease{key: string(key), token: rand.Text(), slot: slot, end: now.Add(length), awaited: e.waiting.perSlot[slot].Load() > 0}
	l.timer = time.AfterFunc(length, func() { e.endLease(l) })
	if all.add(l); c.worker.overtaken() {
		all.void(l)
	}
	return l.token, nil
}

// HoldsLease reports whether a token is that of a key's lease.
func (c *Call) HoldsLease(key, token []byte) bool {
	all := &c.Engine.leases
	all.mu.Lock()
	defer all.mu.Unlock()
	l := all.bySlot[slots.Of(key)][string(key)]
	return l != nil && l.token == string(token) && time.Now().Before(l.end)
}

// VoidLease is for a command that would have deleted or replaced a key, had it been there.
// That is how a cache hears that the value being loaded is already old.
func (c *Call) VoidLease(key []byte) {
	if all := &c.Engine.leases; all.open.Load() != 0 {
		if slot := slots.Of(key); all.drop(slot, key) {
			(*observer)(c.worker).wake(slot, key)
		}
	}
}

// CountLookup adds a hit or a miss, which only read-only commands get by themselves.
// A command that has waited was counted when it came.
func (c *Call) CountLookup(found bool) {
	switch {
	case c.Woken():
	case found:
		c.worker.hits++
	default:
		c.worker.misses++
	}
}

// Leases returns the number of open leases.
func (e *Engine) Leases() int64 { return e.leases.open.Load() }

// drop ends a key's lease, if it has one. The caller holds the slot, and wakes the waiters.
func (all *leases) drop(slot slots.Slot, key []byte) bool {
	if all.perSlot[slot].Load() == 0 {
		return false
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	l := all.bySlot[slot][string(key)]
	if l != nil {
		all.remove(l)
	}
	return l != nil
}

// voidSlot ends the leases in a slot, which need not be locked.
func (all *leases) voidSlot(slot slots.Slot) {
	if all.perSlot[slot].Load() == 0 {
		return
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, l := range all.bySlot[slot] {
		all.void(l)
	}
}

func (all *leases) voidAll() {
	for slot := range slots.Slot(slots.Count) {
		all.voidSlot(slot)
	}
}

// void needs mu, as add and remove do. It leaves the waking to the lease's timer.
func (all *leases) void(l *lease) {
	if all.remove(l); l.awaited {
		l.timer.Reset(0)
	}
}

func (all *leases) add(l *lease) {
	if all.bySlot[l.slot] == nil {
		all.bySlot[l.slot] = map[string]*lease{}
	}
	all.bySlot[l.slot][l.key] = l
	all.size += leaseOverhead + len(l.key)
	all.perSlot[l.slot].Add(1)
	all.open.Add(1)
}

func (all *leases) remove(l *lease) {
	l.timer.Stop()
	delete(all.bySlot[l.slot], l.key)
	all.size -= leaseOverhead + len(l.key)
	all.open.Add(-1)
	if all.perSlot[l.slot].Add(-1) == 0 {
		all.bySlot[l.slot] = nil
	}
}

// endLease offers a lease that has run out to the key's waiters, in their order.
func (e *Engine) endLease(l *lease) {
	e.leases.mu.Lock()
	if e.leases.bySlot[l.slot][l.key] == l {
		e.leases.remove(l)
	}
	awaited := l.awaited
	e.leases.mu.Unlock()
	if !awaited {
		return
	}
	w := e.spare.Get().(*Worker) //nolint:forcetypeassert // the pool holds only workers
	defer e.spare.Put(w)
	// Whoever was just refused the lease holds the slot until it is in the queue.
	w.tx.Lock(l.slot)
	(*observer)(w).wake(l.slot, []byte(l.key))
	w.tx.Unlock()
	if len(w.ready) > 0 {
		w.Begin()
		w.serveWaiters()
		w.Finish()
	}
}
