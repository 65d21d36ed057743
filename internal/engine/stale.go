package engine

import (
	"time"

	"shoal/internal/base/database"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/watch"
	"shoal/internal/topology"
	"shoal/slots"
	"shoal/storage"
)

// This file tells watches, leases and client-side caches that what they read is stale.

// inSlots selects the same watches of every key in some slots.
func inSlots(within func(slots.Slot) bool, which watch.Watchers) func(slots.Slot, database.Key) watch.Watchers {
	return func(slot slots.Slot, _ database.Key) watch.Watchers {
		if within(slot) {
			return which
		}
		return 0
	}
}

func anySlot(slots.Slot) bool { return true }

// observed reports whether any client watches, loads or caches keys.
func (e *Engine) observed() bool {
	return e.Watches.Clients() != 0 || e.Tracking.Active() || e.CacheLeases.Len() != 0
}

// outdate follows a command's change to a key.
func (w *Worker) outdate(slot slots.Slot, key []byte) {
	e := w.engine
	e.CacheLeases.Drop(w.tx.DB, slot, key)
	which := watch.All
	if w.call.Spec.Flags&Bookkeeping != 0 {
		which = watch.OfMissing
	}
	e.Watches.BreakKey(w.tx.DB, slot, key, which)
	if e.Tracking.Active() {
		e.Tracking.Changed(slot, key, w.call.Client.Tracker, &w.broadcasts)
	}
}

// outdateExpired comes before a key is reaped.
func (w *Worker) outdateExpired(slot slots.Slot, key []byte) {
	e := w.engine
	e.Watches.BreakKey(w.tx.DB, slot, key, watch.OfPresent)
	if e.Tracking.Active() {
		e.Tracking.Changed(slot, key, nil, &w.broadcasts)
	}
}

// Flush removes every key of every database. The command must have the WholeKeyspace flag.
func (c *Call) Flush() {
	c.markScope(topology.AllSlots())
	if c.Keys.Flush(); c.worker.tentative {
		return
	}
	c.engine.CacheLeases.VoidAll()
	c.engine.Watches.BreakEach(inSlots(anySlot, watch.OfPresent))
	c.engine.Tracking.DropAll()
}

// FlushDatabase is Flush for the selected database.
func (c *Call) FlushDatabase() {
	c.markScope(topology.AllSlots())
	if c.Keys.FlushDatabase(); c.worker.tentative {
		return
	}
	c.engine.CacheLeases.VoidAll()
	c.engine.Watches.BreakEach(func(_ slots.Slot, key database.Key) watch.Watchers {
		if key.DB == c.Keys.DB {
			return watch.OfPresent
		}
		return 0
	})
	c.engine.Tracking.DropAll()
}

// SwapDatabases exchanges the keys of two. The command must have the WholeKeyspace flag.
func (c *Call) SwapDatabases(a, b database.ID) {
	c.markScope(topology.AllSlots())
	c.Keys.SwapDatabases(a, b)
	if a == b || c.worker.tentative {
		return
	}
	c.engine.CacheLeases.VoidAll()
	own, expiry := c.Keys.DB, c.Keys.Expiry
	c.Keys.Expiry = storage.Hide
	c.engine.Watches.BreakEach(func(_ slots.Slot, key database.Key) watch.Watchers {
		if c.Keys.DB = key.DB; key.DB != a && key.DB != b {
			return 0
		}
		if _, found := c.Keys.Stat([]byte(key.Name)); found {
			return watch.All
		}
		return watch.OfPresent
	})
	c.Keys.DB, c.Keys.Expiry = own, expiry
	c.engine.Tracking.DropAll()
}

// FlushSlot removes the keys of a locked slot, from every database or only the selected one.
func (c *Call) FlushSlot(slot slots.Slot, onlySelected bool) {
	e := c.engine
	c.markScope(topology.SlotSet{{First: slot, Last: slot}})
	e.CacheLeases.VoidSlot(slot)
	occupied := e.Keyspace.Occupied(slot)
	if onlySelected {
		c.Keys.FlushSlotOfDatabase(slot)
	} else {
		c.Keys.FlushSlot(slot)
	}
	if !occupied {
		return
	}
	e.Watches.BreakEach(inSlots(func(s slots.Slot) bool { return s == slot }, watch.OfPresent))
	// Whoever read a slot that has left was told when it did.
	if routes := e.Control.State().Routes; routes == nil || routes.Slots[slot].Status != admission.Elsewhere {
		e.Tracking.DropSlots([]slots.Slot{slot})
	}
}

// track remembers the keys of a command that has read them.
func (w *Worker) track(r *Request) {
	c, table, tx := w.call.Client, &w.engine.Tracking, w.tx
	reader := c.Tracker
	if !reader.Remembers(c.CachingSaid()) {
		reader = nil
	}
	// A replica deletes no key by itself, so its broadcasts need a timer too.
	if r.spec.Flags&Script != 0 || w.replaying || reader == nil && !w.state.Follows() {
		return
	}
	expiry := tx.Expiry
	tx.Expiry = storage.Hide
	w.readKeys = r.spec.AppendKeys(w.readKeys[:0], r.Args)
	for _, key := range w.readKeys {
		if reader == nil && !table.Broadcasts(key) {
			continue
		}
		if staleAt := tx.StaleAt(key); reader != nil || staleAt != 0 {
			slot := slots.Of(key)
			if table.Read(slot, key, staleAt, reader); w.overtaken() {
				table.Changed(slot, key, nil, &w.broadcasts)
			}
		}
	}
	clear(w.readKeys)
	tx.Expiry = expiry
	table.Trim(w.call.Settings.TrackingTableMaxKeys, len(w.readKeys))
}

// overtaken reports whether the state has changed since the request was admitted.
// What the request has just registered may then have been missed by stateChanged.
func (w *Worker) overtaken() bool { return w.engine.Control.State() != w.state }

// stateChanged outdates what was read under conditions that no longer hold, since
// this node may not hear of the next change to it.
func (e *Engine) stateChanged(old, next *admission.State) {
	var left []slots.Slot
	all := old.Replica != next.Replica || old.Loading != next.Loading
	if routes := next.Routes; routes != old.Routes && routes != nil {
		all = all || routes.Down && (old.Routes == nil || !old.Routes.Down)
		for slot := range slots.Slot(slots.Count) {
			if old.Routes != nil && old.Routes.Slots[slot].Status != admission.Held {
				e.settled[slot] = old.Routes.Slots[slot].Status
			}
			was, is := e.settled[slot], routes.Slots[slot].Status
			if is == was || is == admission.Held {
				continue
			}
			if was == admission.Replicated || was.Serves() && (was != admission.Importing || is != admission.Served) {
				left = append(left, slot)
			}
		}
	}
	switch {
	case all:
		e.CacheLeases.VoidAll()
		e.Watches.BreakEach(inSlots(anySlot, watch.All))
		e.Tracking.DropAll()
	case len(left) > 0:
		var gone slotTable
		for _, slot := range left {
			gone[slot] = true
			e.CacheLeases.VoidSlot(slot)
		}
		e.Watches.BreakEach(inSlots(func(s slots.Slot) bool { return gone[s] }, watch.All))
		e.Tracking.DropSlots(left)
	}
}

// cacheTimer outdates caches for the reasons that no command brings.
type cacheTimer struct {
	engine   *Engine
	unleased bool
}

func (t *cacheTimer) tick() {
	const trimStep = 10_000
	e, now := t.engine, time.Now()
	// Without its lease a master may be replaced, and not know.
	unleased := !e.Control.State().Replica && !e.Control.Leased(now)
	if unleased && !t.unleased || unleased && e.Tracking.Keys() > 0 {
		e.Tracking.DropAll()
	}
	t.unleased = unleased
	e.Tracking.Expire(now.UnixMilli())
	e.Tracking.Trim(e.Settings.Current().TrackingTableMaxKeys, trimStep)
}
