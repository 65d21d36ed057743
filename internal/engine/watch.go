package engine

import (
	"slices"
	"sync"
	"sync/atomic"

	"shoal/internal/engine/admission"
	"shoal/slots"
)

const (
	watchShards = 64
	// watchOverhead is about what a watched key takes besides its bytes.
	watchOverhead = 256
)

// watches finds the clients that watch a key.
type watches struct {
	clients atomic.Int64
	shards  [watchShards]watchShard
}

type watchShard struct {
	mu   sync.Mutex
	keys map[string]*watchedKey
}

type watchedKey struct {
	slot slots.Slot
	// existed says, for each client, whether the key was there at its WATCH.
	existed map[*watching]bool
}

// watching is what one client watches.
type watching struct {
	table *watches
	// broken means that EXEC will run nothing.
	broken atomic.Bool
	keys   []string
	slots  []slots.Slot // of each key
	size   int
	// expireAt is when the first of the keys expires, or 0. Any change to that breaks the watch.
	expireAt int64
}

func watchCommands() []*Spec {
	const flags = NoScript | Loading | Stale | Fast | AllowBusy
	return []*Spec{{
		Name: "WATCH", Arity: -2, Flags: flags | NoMulti, Keys: []KeySpec{KeysFrom(1, RO)}, Group: Transactions,
		Summary:    "Makes the next EXEC run nothing if one of the keys has changed.",
		Difference: "A change of the node's role, or of the slot's owner, counts as a change.",
		Run:        watch,
	}, {
		Name: "UNWATCH", Arity: 1, Flags: flags, Group: Transactions,
		Summary: "Forgets the watched keys.",
		Run: func(c *Call) error {
			c.Client.unwatch()
			c.Reply.OK()
			return nil
		},
	}}
}

func watch(c *Call) error {
	size, own := 0, c.Client.watching
	if own != nil {
		size = own.size
	}
	for _, key := range c.Args[1:] {
		size += watchOverhead + len(key)
	}
	if size > c.Settings.ClientQueryBufferLimit {
		return Error("ERR the watched keys are larger than client-query-buffer-limit")
	}
	if own == nil {
		own = &watching{table: &c.Engine.Clients.watches}
		own.table.clients.Add(1)
		c.Client.watching = own
	}
	for _, key := range c.Args[1:] {
		v, found := c.Keys.Peek(key)
		if own.add(key, found); v.ExpireAt != 0 && (own.expireAt == 0 || v.ExpireAt < own.expireAt) {
			own.expireAt = v.ExpireAt
		}
	}
	if c.worker.overtaken() {
		own.broken.Store(true)
	}
	c.Reply.OK()
	return nil
}

func (own *watching) add(key []byte, exists bool) {
	slot := slots.Of(key)
	shard, name := &own.table.shards[slot%watchShards], string(key)
	shard.mu.Lock()
	defer shard.mu.Unlock()
	k := shard.keys[name]
	if k == nil {
		if k = (&watchedKey{slot, map[*watching]bool{}}); shard.keys == nil {
			shard.keys = map[string]*watchedKey{}
		}
		shard.keys[name] = k
	}
	if _, watched := k.existed[own]; !watched {
		k.existed[own] = exists
		own.keys, own.slots, own.size = append(own.keys, name), append(own.slots, slot), own.size+watchOverhead+len(key)
	}
}

func (c *Client) unwatch() {
	own := c.watching
	if own == nil {
		return
	}
	for i, key := range own.keys {
		shard := &own.table.shards[own.slots[i]%watchShards]
		shard.mu.Lock()
		if k := shard.keys[key]; k != nil {
			if delete(k.existed, own); len(k.existed) == 0 {
				delete(shard.keys, key)
			}
		}
		shard.mu.Unlock()
	}
	own.table.clients.Add(-1)
	c.watching = nil
}

// holds reports whether no watched key has changed or expired. It is true of nil.
func (own *watching) holds(now int64) bool {
	return own == nil || !own.broken.Load() && (own.expireAt == 0 || own.expireAt >= now)
}

// addWatched has EXEC lock the watched slots, so that no key can change between
// the check and the commands, and wait for the lease and the gate as a read does.
func (p *plan) addWatched(own *watching, state *admission.State) {
	if own.broken.Load() {
		return
	}
	p.flags |= ReadOnly
	if state.OneSlot() {
		routed := own.slots[0]
		if len(p.slots) > 0 {
			routed = p.slots[0]
		}
		// In a cluster a plan names only the slot that routes it.
		if slices.ContainsFunc(own.slots, func(s slots.Slot) bool { return s != routed }) {
			p.flags |= WholeKeyspace
			return
		}
	}
	p.slots = append(p.slots, own.slots...)
}

// watchers selects the watches of a key by what they found.
type watchers uint8

const (
	ofMissing watchers = 1 << iota
	ofPresent
	allWatchers = ofMissing | ofPresent
)

// breakKey breaks watches of one key.
func (ws *watches) breakKey(slot slots.Slot, key []byte, which watchers) {
	shard := &ws.shards[slot%watchShards]
	shard.mu.Lock()
	defer shard.mu.Unlock()
	if k := shard.keys[string(key)]; k != nil && k.breakAll(which) {
		delete(shard.keys, string(key))
	}
}

// breakSlots breaks watches of the keys in some slots.
func (ws *watches) breakSlots(within func(slots.Slot) bool, which watchers) {
	if ws.clients.Load() == 0 {
		return
	}
	for i := range ws.shards {
		shard := &ws.shards[i]
		shard.mu.Lock()
		for key, k := range shard.keys {
			if within(k.slot) && k.breakAll(which) {
				delete(shard.keys, key)
			}
		}
		shard.mu.Unlock()
	}
}

func (k *watchedKey) breakAll(which watchers) (noneLeft bool) {
	for own, existed := range k.existed {
		if existed && which&ofPresent != 0 || !existed && which&ofMissing != 0 {
			own.broken.Store(true)
			delete(k.existed, own)
		}
	}
	return len(k.existed) == 0
}

// Watched returns how many clients watch keys, and how many keys.
func (e *Engine) Watched() (clients, keys int64) {
	for i := range e.Clients.watches.shards {
		shard := &e.Clients.watches.shards[i]
		shard.mu.Lock()
		keys += int64(len(shard.keys))
		shard.mu.Unlock()
	}
	return e.Clients.watches.clients.Load(), keys
}
