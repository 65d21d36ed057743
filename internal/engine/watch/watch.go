// Package watch owns the keys that clients WATCH, and whether each client's have changed.
package watch

import (
	"maps"
	"sync"
	"sync/atomic"

	"shoal/internal/base/database"
	"shoal/slots"
)

const (
	shardCount = 64
	// Overhead is about what a watched key takes besides its bytes.
	Overhead = 256
)

// Table finds the clients that watch a key. Its zero value is empty.
type Table struct {
	clients atomic.Int64
	shards  [shardCount]shard
}

type shard struct {
	mu   sync.Mutex
	keys map[database.Key]*watchedKey
}

type watchedKey struct {
	slot slots.Slot
	// existed says, for each client, whether the key was there at its WATCH.
	existed map[*Set]bool
}

// Set is what one client watches. A nil Set watches nothing.
type Set struct {
	// OnBreak, if set before the first Add, is called when a key first changes. It must not wait or use the Table.
	OnBreak func()

	// mu orders Add with Close, which another node's message may bring at any time.
	mu     sync.Mutex
	closed bool
	table  *Table
	broken atomic.Bool
	keys   []database.Key
	slots  []slots.Slot // of each key
	size   int
	// expireAt is when the first of the keys expires, or 0. Any change to that breaks the watch.
	expireAt int64
}

// NewSet returns an empty set, which must be closed.
func (t *Table) NewSet() *Set {
	t.clients.Add(1)
	return &Set{table: t}
}

// Add watches a key, whose slot the caller holds.
func (s *Set) Add(db database.ID, key []byte, exists bool, expireAt int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	if expireAt != 0 && (s.expireAt == 0 || expireAt < s.expireAt) {
		s.expireAt = expireAt
	}
	slot := slots.Of(key)
	shard, name := &s.table.shards[slot%shardCount], database.Key{DB: db, Name: string(key)}
	shard.mu.Lock()
	defer shard.mu.Unlock()
	k := shard.keys[name]
	if k == nil {
		if k = (&watchedKey{slot, map[*Set]bool{}}); shard.keys == nil {
			shard.keys = map[database.Key]*watchedKey{}
		}
		shard.keys[name] = k
	}
	if _, watched := k.existed[s]; !watched {
		k.existed[s] = exists
		s.keys, s.slots, s.size = append(s.keys, name), append(s.slots, slot), s.size+Overhead+len(key)
	}
}

// Close forgets the keys.
func (s *Set) Close() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.broken.Store(true)
	for i, key := range s.keys {
		shard := &s.table.shards[s.slots[i]%shardCount]
		shard.mu.Lock()
		if k := shard.keys[key]; k != nil {
			if delete(k.existed, s); len(k.existed) == 0 {
				delete(shard.keys, key)
			}
		}
		shard.mu.Unlock()
	}
	s.table.clients.Add(-1)
}

// Size returns about how many bytes the set takes.
func (s *Set) Size() int {
	if s == nil {
		return 0
	}
	return s.size
}

// Slots returns the slot of each key.
func (s *Set) Slots() []slots.Slot { return s.slots }

// Break makes EXEC run nothing.
func (s *Set) Break() {
	if !s.broken.Swap(true) && s.OnBreak != nil {
		s.OnBreak()
	}
}

// Broken reports whether a key has changed.
func (s *Set) Broken() bool { return s != nil && s.broken.Load() }

// Holds reports whether no key has changed or expired.
func (s *Set) Holds(now int64) bool {
	return s == nil || !s.Broken() && (s.expireAt == 0 || s.expireAt >= now)
}

// Watchers selects the watches of a key by what they found.
type Watchers uint8

// The selections.
const (
	OfMissing Watchers = 1 << iota
	OfPresent
	All = OfMissing | OfPresent
)

// BreakKey breaks watches of one key.
func (t *Table) BreakKey(db database.ID, slot slots.Slot, key []byte, which Watchers) {
	if t.Clients() == 0 {
		return
	}
	shard := &t.shards[slot%shardCount]
	shard.mu.Lock()
	defer shard.mu.Unlock()
	if k := shard.keys[database.Key{DB: db, Name: string(key)}]; k != nil && k.breakAll(which) {
		delete(shard.keys, database.Key{DB: db, Name: string(key)})
	}
}

// BreakEach breaks, of each watched key, the watches that which selects.
func (t *Table) BreakEach(which func(slots.Slot, database.Key) Watchers) {
	if t.Clients() == 0 {
		return
	}
	for i := range t.shards {
		shard := &t.shards[i]
		shard.mu.Lock()
		maps.DeleteFunc(shard.keys, func(key database.Key, k *watchedKey) bool { return k.breakAll(which(k.slot, key)) })
		shard.mu.Unlock()
	}
}

func (k *watchedKey) breakAll(which Watchers) (noneLeft bool) {
	for set, existed := range k.existed {
		if existed && which&OfPresent != 0 || !existed && which&OfMissing != 0 {
			set.Break()
			delete(k.existed, set)
		}
	}
	return len(k.existed) == 0
}

// Clients counts the clients that watch keys.
func (t *Table) Clients() int64 { return t.clients.Load() }

// Keys counts the watched keys.
func (t *Table) Keys() (n int64) {
	for i := range t.shards {
		shard := &t.shards[i]
		shard.mu.Lock()
		n += int64(len(shard.keys))
		shard.mu.Unlock()
	}
	return n
}
