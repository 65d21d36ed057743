// Package storage owns the keyspace: a locked table for each hash slot, with the
// keys and values packed in an arena, their expiry and eviction, and snapshots taken without
// a fork. It chooses the values that go to disk (tiering.go). It knows nothing of commands, and imports
// only the log's positions, the data types, the catalog of scripts, the tier and the packages below them.
//
// It is not API, and may change in any release. A program embeds Shoal through package node.
package storage

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/data/arena"
	"shoal/internal/data/arena/index"
	"shoal/internal/data/value"
	"shoal/internal/engine/twophase"
	"shoal/internal/replication/logmark"
	"shoal/internal/replication/replog"
	"shoal/internal/script/catalog"
	"shoal/slots"
)

// maxHeaps bounds the memory that partly filled spans take on a large machine.
const maxHeaps = 16

// Keyspace holds the keys of one node. All access goes through a Tx.
type Keyspace struct {
	// Catalog holds the scripts and functions, which are in every snapshot of the keys.
	Catalog catalog.Catalog
	// Attempts holds the transactions across shards that have yet to end. They are in every snapshot too.
	Attempts twophase.Ledger
	// Clock is the time of the log, which a snapshot carries so that it never goes back.
	Clock logmark.Clock

	// slots are those of database 0, and have the locks.
	slots *[slots.Count]slot
	dbs   databases
	arena *arena.Arena
	heaps [maxHeaps]*arena.Heap
	// origin is the Unix millisecond from which expiry ticks count.
	origin   int64
	counting atomic.Pointer[Counting] // nil unless accesses are counted
	tiering  atomic.Pointer[tiering]  // nil until StartTier

	// These can be read without a lock.
	hidden   atomic.Pointer[slotBits] // nil for none
	flushes  atomic.Uint64
	longHeld slotBits
	demanded slotBits
	// holdAndWait is the right of lockEach to keep a slot while it waits for a lower one.
	holdAndWait sync.Mutex
	// extending counts the Txs that may be waiting for a slot while they hold a higher one.
	extending atomic.Int32

	accounting accounting
	snapshots  snapshots
	janitor    janitor
}

// slot holds the keys of one hash slot in one database. Only database 0's uses mu and written.
type slot struct {
	mu      sync.Mutex
	table   index.Table
	written replog.Position // the end of the last write in the log
	extra   *extra
	id      slots.Slot
	db      database.ID
	// detached means that it has been flushed, and is no part of the keyspace.
	detached bool
	// One bit a snapshot lane. While a lane is pending, it is owed each entry
	// whose mark differs from the slot's.
	pending, marks uint8
	// These copy the counts of table and extra, for those who take no lock.
	keys, expiring atomic.Int32
}

// extra is what a slot of plain, lasting keys does without.
type extra struct {
	objects objects
	cold    coldCounts
	expiries
}

func (s *slot) extras() *extra {
	if s.extra == nil {
		s.extra = new(extra)
	}
	return s.extra
}

// New returns an empty keyspace.
func New() *Keyspace {
	k := &Keyspace{
		slots:  new([slots.Count]slot),
		arena:  arena.New(min(maxHeaps, 2*runtime.NumCPU()-1)),
		origin: time.Now().UnixMilli(),
	}
	k.initDatabases()
	for i := range k.heaps {
		k.heaps[i] = k.arena.Heap(i)
	}
	k.janitor.start(k)
	return k
}

// Close frees the keyspace. No Tx or Snapshot may be in use, then or later.
func (k *Keyspace) Close() error {
	k.janitor.stop()
	return k.arena.Close()
}

func (k *Keyspace) heap(s slots.Slot) *arena.Heap { return k.heaps[s%maxHeaps] }

// Heap returns a place for the elements of an object that is built outside a Tx.
func (k *Keyspace) Heap(key []byte) *value.Heap { return k.heap(slots.Of(key)) }

// Barrier returns once everything that held a slot when it was called has let go, and so
// has whoever was changing the catalog. It first ends each Reservation that is in the way.
func (k *Keyspace) Barrier() {
	_ = k.Quiesce(context.Background(), slots.Range{Last: slots.Count - 1}) // it fails only once its context has ended
}

// Place is where a key is, or would be.
type Place struct {
	Slot slots.Slot
	hash index.Hash
	in   *slot
}

// Locate finds a key's place, and starts to load its slot into the cache.
func (k *Keyspace) Locate(db database.ID, key []byte) Place {
	id := slots.Of(key)
	s := &k.slots[id]
	if arena.PrefetchObject(s); db != 0 {
		s = k.slotIn(db, id)
		arena.PrefetchObject(s)
	}
	return Place{id, index.HashOf(key), s}
}

// Prefetch loads what looking up a batch of keys will read, so that their cache
// misses overlap. It takes no lock.
func (k *Keyspace) Prefetch(places []Place) {
	for _, p := range places {
		p.in.table.PrefetchBucket(k.heaps[0], p.hash)
	}
	for _, p := range places {
		p.in.table.PrefetchBlock(k.heaps[0], p.hash)
	}
}

// Record is a key and its value.
type Record struct {
	DB  database.ID
	Key []byte
	value.Value
	// flags are those of its entry, if a snapshot gave it.
	flags flags
}

// Load stores records as Tx.Put does. It is fastest with a few dozen a call.
func (k *Keyspace) Load(records []Record) {
	tx := Tx{keyspace: k, Now: time.Now().UnixMilli()}
	var places [32]Place
	for len(records) > 0 {
		n := min(len(records), len(places))
		for i := range n {
			places[i] = k.Locate(records[i].DB, records[i].Key)
		}
		for _, p := range places[:n] {
			p.in.table.PrefetchBucket(k.heaps[0], p.hash)
		}
		for i, p := range places[:n] {
			s := &k.slots[p.Slot]
			s.mu.Lock()
			var at position
			tx.search(&at, k.allocate(records[i].DB, p.Slot), p.hash, records[i].Key)
			tx.put(&at, records[i].Key, &records[i].Value)
			s.mu.Unlock()
		}
		records = records[n:]
	}
}
