package engine

import (
	"time"

	"shoal/internal/base/database"
	"shoal/slots"
)

// GrantLease returns the token of a new cache lease on a key, or "" if another holds
// one. It lasts until the key is written or deleted, or for that long. The first
// command that is blocked on the key is then run again.
func (c *Call) GrantLease(key []byte, length time.Duration) (token string, err error) {
	e, slot := c.engine, slots.Of(key)
	if token, err = e.CacheLeases.Grant(c.Keys.DB, slot, key, length, e.blocked.InSlot(slot)); token != "" && c.worker.overtaken() {
		c.VoidLease(key)
	}
	return token, err
}

// HoldsLease reports whether a token is that of a key's cache lease.
func (c *Call) HoldsLease(key, token []byte) bool {
	return c.engine.CacheLeases.Holds(c.Keys.DB, key, token)
}

// VoidLease is for a command that would have deleted or replaced a key, had it been there.
// That is how a cache hears that the value being loaded is already old.
func (c *Call) VoidLease(key []byte) {
	if leases := &c.engine.CacheLeases; leases.Len() != 0 {
		if slot := slots.Of(key); leases.Drop(c.Keys.DB, slot, key) {
			c.worker.wake(slot, key)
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

// offerLease offers a cache lease that has ended to the key's waiters, in their order.
func (e *Engine) offerLease(slot slots.Slot, key database.Key) {
	w := e.spareWorker()
	defer e.spare.Put(w)
	// Whoever was just refused the lease holds the slot until it is in the queue.
	w.plan.only(slot)
	_, _ = w.enter(waitForLocks, admitAlways)
	w.tx.DB = key.DB
	w.wake(slot, []byte(key.Name))
	w.tx.Unlock()
	w.Begin() // only now, since the wait may have been long
	w.serveWaiters()
	w.Finish()
}
