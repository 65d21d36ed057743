package engine

import (
	"iter"
	"slices"

	"shoal/internal/base/database"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/clients"
	"shoal/slots"
	"shoal/storage"
)

// plan is what a request, or a whole transaction, needs before it runs.
type plan struct {
	// flags has those of any command, but Loading and Stale only if all have them.
	flags Flags
	keys  [][]byte
	slots []slots.Slot // of the keys, distinct and ascending
	// selects has the SELECTs among a transaction's keys.
	selects []selection
	// queueing means that the request only joins a transaction.
	queueing bool
	// watches means that some of its slots are those of watched keys.
	watches bool
	// anyOrder means that it needs Engine.anyOrder too.
	anyOrder bool
	// retry is closed when a plan that was not admitted may be tried again.
	retry <-chan struct{}
	// fetch has the cold values of one that is behindDisk.
	fetch *storage.Fetch
}

// selection says that the keys from an index on are in a database.
type selection struct {
	from int
	db   database.ID
}

func (w *Worker) makePlan(c *Session, r *Request) *plan {
	p, t := &w.plan, c.transaction
	p.reset()
	switch {
	case t != nil && r.spec.Name == "EXEC":
		if !t.doomed {
			p.addAll(t.requests)
			if c.watched != nil && !t.batched {
				p.addWatched(c.watched, w.engine.Control.State())
			}
		}
	case t != nil && r.spec.Flags&Immediate == 0:
		p.selects = append(p.selects, selection{0, t.db})
		p.add(r)
		p.flags &^= OffLoop | WholeKeyspace | Script
		if p.queueing = true; c.Spanning != clients.Local { // EXEC finds out where its keys are.
			p.slots = p.slots[:0]
		}
	default:
		p.add(r)
	}
	if p.flags&Selects != 0 && !w.replaying {
		// One that will fail leaves the keys after it where they were.
		count := w.call.DatabaseCount()
		p.selects = slices.DeleteFunc(p.selects, func(s selection) bool { return int(s.db) >= count })
	}
	p.sortSlots()
	return p
}

func (p *plan) reset() {
	p.flags, p.keys, p.slots, p.queueing, p.anyOrder = Loading|Stale, p.keys[:0], p.slots[:0], false, false
	p.selects, p.watches = p.selects[:0], false
}

// only makes it the plan for one slot, and no key.
func (p *plan) only(slot slots.Slot) {
	p.reset()
	p.slots = append(p.slots, slot)
}

// swapPlans sets the request's plan aside for that of work within it, or takes it back.
func (w *Worker) swapPlans() { w.plan, w.outer = w.outer, w.plan }

func (p *plan) add(r *Request) {
	const unanimous = Loading | Stale
	flags := r.spec.FlagsOf(r.Args)
	p.flags = (p.flags|flags)&^unanimous | p.flags&flags&unanimous
	if r.spec.onlyKey {
		p.keys, p.slots = append(p.keys, r.Args[r.spec.firstKey]), append(p.slots, r.slot)
		return
	}
	if flags&Selects != 0 {
		if db, ok := database.Parse(r.Args[1]); ok {
			p.selects = append(p.selects, selection{len(p.keys), db})
		}
	}
	if r.spec.Slot != nil {
		if slot, ok := r.spec.Slot(r.Args); ok {
			p.slots = append(p.slots, slot)
		}
	}
	before := len(p.keys)
	p.keys = r.spec.AppendKeys(p.keys, r.Args)
	for _, key := range p.keys[before:] {
		if slot := slots.Of(key); len(p.slots) == 0 || slot != p.slots[len(p.slots)-1] {
			p.slots = append(p.slots, slot)
		}
	}
}

func (p *plan) addAll(requests []Request) {
	for i := range requests {
		p.add(&requests[i])
	}
	// A command cannot lock slots one by one while its neighbours hold some.
	if p.flags&Roaming != 0 {
		p.flags = p.flags&^Roaming | WholeKeyspace
	}
}

func (p *plan) sortSlots() {
	if len(p.slots) > 1 {
		slices.Sort(p.slots)
		p.slots = slices.Compact(p.slots)
	}
}

func (p *plan) writes() bool { return p.flags&(Write|MayWrite) != 0 }

// usesData reports whether the reply may depend on what keys hold.
func (p *plan) usesData() bool { return len(p.keys) > 0 || p.flags&(Write|ReadOnly) != 0 }

// needsLease also covers a script, which may go on to read the keys of what it holds.
func (p *plan) needsLease() bool {
	return p.usesData() || p.flags&Script != 0 && (len(p.slots) > 0 || p.flags&WholeKeyspace != 0)
}

// onlyChannels reports whether the plan's slot is that of a shard channel, and of no key.
func (p *plan) onlyChannels() bool { return p.flags&PubSub != 0 && !p.usesData() }

// lock waits for the plan's slots. Once quit is closed it may take none.
func (p *plan) lock(tx *storage.Tx, quit <-chan struct{}) {
	if p.flags&WholeKeyspace != 0 {
		tx.LockAllUnless(quit)
	} else {
		tx.LockUnless(quit, p.slots...)
	}
}

// eachKey yields the keys, each with its database selected in tx.
func (p *plan) eachKey(tx *storage.Tx) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		own, selects := tx.DB, p.selects
		for i, key := range p.keys {
			for ; len(selects) > 0 && selects[0].from <= i; selects = selects[1:] {
				tx.DB = selects[0].db
			}
			if !yield(key) {
				break
			}
		}
		tx.DB = own
	}
}

// clearOfSnapshots reports whether the keys can be changed now. If not, it sets p.retry.
func (p *plan) clearOfSnapshots(tx *storage.Tx) bool {
	if !tx.Snapshotting() {
		return true
	}
	for key := range p.eachKey(tx) {
		if p.retry = tx.Ready(key); p.retry != nil {
			return false
		}
	}
	return true
}

// mayReap reports whether the expired keys that the command meets may be deleted.
// In a cluster it has at most one slot; elsewhere all slots are alike.
func (p *plan) mayReap(state *admission.State) bool {
	return len(p.slots) > 0 && state.MayExpire(p.slots[0])
}
