// Package storage owns the keyspace: a locked table for each hash slot, with the
// keys and values packed in an arena, their expiry, and snapshots taken without
// a fork. It knows nothing of commands, and imports only the log's positions,
// the value types and the packages below them.
package storage

import (
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/arena"
	"shoal/internal/arena/index"
	"shoal/internal/replog"
	"shoal/internal/value"
	"shoal/slots"
)

// maxHeaps bounds the memory that partly filled spans take on a large machine.
const maxHeaps = 16

// Keyspace holds the keys of one node. All access goes through a Tx.
type Keyspace struct {
	slots *[slots.Count]slot
	arena *arena.Arena
	heaps [maxHeaps]*arena.Heap
	// origin is the Unix millisecond from which expiry ticks count.
	origin int64

	// These can be read without a lock.
	totals   [maxHeaps]totals
	occupied [slots.Count / 64]atomic.Uint64
	due      [slots.Count]atomic.Int64 // when each slot next needs Expire; 0 for never

	snapshots snapshots
	janitor   janitor
}

// slot fills one cache line.
type slot struct {
	mu      sync.Mutex
	table   index.Table
	written replog.Position // the end of the last write in the log
	extra   *extra
	id      slots.Slot
	// One bit a snapshot lane. While a lane is pending, it is owed each entry
	// whose mark differs from the slot's.
	pending, marks uint8
	_              [12]byte
}

// extra is what a slot of plain, lasting keys does without.
type extra struct {
	objects objects
	expiries
}

func (s *slot) extras() *extra {
	if s.extra == nil {
		s.extra = new(extra)
	}
	return s.extra
}

type totals struct {
	keys, expiring, ticks atomic.Int64
	_                     [40]byte
}

// New returns an empty keyspace.
func New() *Keyspace {
	k := &Keyspace{
		slots:  new([slots.Count]slot),
		arena:  arena.New(min(maxHeaps, 2*runtime.NumCPU()-1)),
		origin: time.Now().UnixMilli(),
	}
	for i := range k.slots {
		k.slots[i].id = slots.Slot(i)
	}
	for i := range k.heaps {
		k.heaps[i] = k.arena.Heap(i)
	}
	k.snapshots.init()
	k.janitor.start(k)
	return k
}

// Close frees the keyspace. No Tx or Snapshot may be in use, then or later.
func (k *Keyspace) Close() error {
	k.janitor.stop()
	return k.arena.Close()
}

func (k *Keyspace) heap(s slots.Slot) *arena.Heap { return k.heaps[s%maxHeaps] }

// Counts describes the keys, with those that are past their time but not yet deleted.
type Counts struct {
	Keys, Expiring int64
	AverageTTL     time.Duration
}

// Counts waits for no lock.
func (k *Keyspace) Counts() Counts {
	var c Counts
	var ticks int64
	for i := range k.totals {
		c.Keys += k.totals[i].keys.Load()
		c.Expiring += k.totals[i].expiring.Load()
		ticks += k.totals[i].ticks.Load()
	}
	if c.Expiring > 0 {
		c.AverageTTL = max(0, time.Until(time.UnixMilli(k.timeOf(ticks/c.Expiring))))
	}
	return c
}

// Memory returns the size of the arena.
func (k *Keyspace) Memory() arena.Usage { return k.arena.Usage() }

// Heap returns a place for the elements of an object that is built outside a Tx.
func (k *Keyspace) Heap(key []byte) *value.Heap { return k.heap(slots.Of(key)) }

// Occupied reports whether a slot holds keys. It waits for no lock.
func (k *Keyspace) Occupied(s slots.Slot) bool { return k.occupied[s/64].Load()>>(s%64)&1 != 0 }

// nextOccupied returns the first slot from s on that holds keys, or slots.Count.
func (k *Keyspace) nextOccupied(s slots.Slot) slots.Slot {
	for ; s < slots.Count; s = s/64*64 + 64 {
		if word := k.occupied[s/64].Load() >> (s % 64); word != 0 {
			return s + slots.Slot(bits.TrailingZeros64(word))
		}
	}
	return slots.Count
}

// Barrier returns once everything that held one of the slots when it was called
// has let go. Without arguments it covers all slots.
func (k *Keyspace) Barrier(only ...slots.Slot) {
	pass := func(s *slot) {
		s.mu.Lock()
		defer s.mu.Unlock()
	}
	for _, s := range only {
		pass(&k.slots[s])
	}
	if len(only) == 0 {
		for i := range k.slots {
			pass(&k.slots[i])
		}
	}
}

// Place is where a key is, or would be.
type Place struct {
	Slot slots.Slot
	hash index.Hash
}

// Locate finds a key's place, and starts to load its slot into the cache.
func (k *Keyspace) Locate(key []byte) Place {
	s := slots.Of(key)
	arena.PrefetchObject(&k.slots[s])
	return Place{s, index.HashOf(key)}
}

// Prefetch loads what looking up a batch of keys will read, so that their cache
// misses overlap. It takes no lock.
func (k *Keyspace) Prefetch(places []Place) {
	for _, p := range places {
		k.slots[p.Slot].table.PrefetchBucket(k.heaps[0], p.hash)
	}
	for _, p := range places {
		k.slots[p.Slot].table.PrefetchBlock(k.heaps[0], p.hash)
	}
}

// Record is a key and its value.
type Record struct {
	Key []byte
	value.Value
}

// Load stores records as Tx.Put does. It is fastest with a few dozen a call.
func (k *Keyspace) Load(records []Record) {
	tx := Tx{keyspace: k, Now: time.Now().UnixMilli()}
	var places [32]Place
	for len(records) > 0 {
		n := min(len(records), len(places))
		for i := range n {
			places[i] = k.Locate(records[i].Key)
		}
		for _, p := range places[:n] {
			k.slots[p.Slot].table.PrefetchBucket(k.heaps[0], p.hash)
		}
		for i, p := range places[:n] {
			s := &k.slots[p.Slot]
			s.mu.Lock()
			var at position
			tx.search(&at, s, p.hash, records[i].Key)
			tx.put(&at, records[i].Key, &records[i].Value)
			s.mu.Unlock()
		}
		records = records[n:]
	}
}
