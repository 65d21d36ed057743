package engine

import (
	"slices"

	"shoal/internal/engine/admission"
	"shoal/internal/engine/watch"
	"shoal/slots"
)

func watchCommands() []*Spec {
	const flags = NoScript | Loading | Stale | Fast | AllowBusy
	return []*Spec{{
		Name: "WATCH", Arity: -2, Flags: flags | NoMulti, Keys: []KeySpec{KeysFrom(1, RO)}, SkipsValues: Always, Group: Transactions,
		Summary:    "Makes the next EXEC run nothing if one of the keys has changed.",
		Difference: "A change of the node's role, or of the slot's owner, counts as a change.",
		Run:        watchKeys,
	}, {
		Name: "UNWATCH", Arity: 1, Flags: flags, Group: Transactions,
		Summary: "Forgets the watched keys.",
		Run: func(c *Call) error {
			c.session.unwatch()
			c.Reply.OK()
			return nil
		},
	}}
}

func watchKeys(c *Call) error {
	s := c.session
	if err := c.worker.checkWatchSize(s, c.Args[1:]); err != nil {
		return err
	}
	if s.watched == nil {
		s.watched = c.engine.Watches.NewSet()
	}
	c.worker.watch(s.watched, c.Args[1:])
	return c.OK()
}

func (w *Worker) checkWatchSize(c *Session, keys [][]byte) error {
	size := c.watchedSize()
	for _, key := range keys {
		size += watch.Overhead + len(key)
	}
	if size > w.call.Settings.ClientQueryBufferLimit {
		return Error("ERR the watched keys are larger than client-query-buffer-limit")
	}
	return nil
}

func (c *Session) watchedSize() int {
	if c.watcher == nil {
		return c.watched.Size()
	}
	return c.watcher.Size
}

// watch adds keys of the locked slots to a set.
func (w *Worker) watch(set *watch.Set, keys [][]byte) {
	for _, key := range keys {
		_, found := w.tx.Stat(key)
		set.Add(w.tx.DB, key, found, w.tx.StaleAt(key))
	}
	if w.overtaken() {
		set.Break()
	}
}

func (c *Session) unwatch() {
	c.watched.Close()
	c.watcher.Close()
	c.watched, c.watcher = nil, nil
}

// addWatched has EXEC lock the watched slots, so that no key can change between
// the check and the commands, and wait for the lease and the gate as a read does.
func (p *plan) addWatched(set *watch.Set, state *admission.State) {
	if set.Broken() {
		return
	}
	p.flags, p.watches = p.flags|ReadOnly, true
	if state.OneSlot() {
		routed := set.Slots()[0]
		if len(p.slots) > 0 {
			routed = p.slots[0]
		}
		// In a cluster a plan names only the slot that routes it.
		if slices.ContainsFunc(set.Slots(), func(s slots.Slot) bool { return s != routed }) {
			p.flags |= WholeKeyspace
			return
		}
	}
	p.slots = append(p.slots, set.Slots()...)
}
