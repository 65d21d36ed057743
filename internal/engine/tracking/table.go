// Package tracking owns the table behind client-side caching: who has read which
// key, who follows which prefix, and when to tell them that a copy is stale. It
// knows nothing of connections or of the keyspace, and imports only slots.
package tracking

import (
	"cmp"
	"container/heap"
	"slices"
	"sync"
	"sync/atomic"

	"shoal/slots"
)

const (
	shardCount = 256
	// bytesPerWeight is how much of a key's name counts as one more key against the limit.
	bytesPerWeight = 256
	// manyKeys is the most that DropSlots names one by one.
	manyKeys = 10_000
)

// Table is safe on any goroutine. The zero Table is empty.
type Table struct {
	clients atomic.Int64
	keys    atomic.Int64
	weight  atomic.Int64
	perSlot [slots.Count]atomic.Int32
	shards  [shardCount]shard
	evictAt atomic.Uint32
	lastID  atomic.Int64

	mu       sync.RWMutex
	trackers map[*Tracker]struct{}
	named    map[uint64]*Tracker
	prefixes prefixes
}

type shard struct {
	mu       sync.Mutex
	entries  map[string]*entry
	expiring byExpiry
	items    int
}

// entry is a key that has been read since its last change.
type entry struct {
	key      string
	readers  []*Tracker // by id
	expireAt int64
	index    int // in shard.expiring, if the key expires
	slot     slots.Slot
	// broadcast means that prefixes must hear when the key expires.
	broadcast bool
}

func (e *entry) weight() int64 { return 1 + int64(len(e.key)/bytesPerWeight) }

// Active reports whether the table must hear of reads and changes: some client
// has tracking on, or its keys are still remembered.
func (t *Table) Active() bool { return t.clients.Load()|t.keys.Load() != 0 }

// Keys returns the number of remembered keys.
func (t *Table) Keys() int64 { return t.keys.Load() }

// Counts are the sizes of a Table. Items are pairs of a key and a reader.
type Counts struct{ Clients, Keys, Items, Prefixes int64 }

// Counts returns the sizes.
func (t *Table) Counts() Counts {
	counts := Counts{Clients: t.clients.Load(), Keys: t.Keys()}
	t.eachShard(func(s *shard) { counts.Items += int64(s.items) })
	t.mu.RLock()
	defer t.mu.RUnlock()
	counts.Prefixes = int64(len(t.prefixes.followers))
	return counts
}

func (t *Table) eachShard(visit func(*shard)) {
	for i := range t.shards {
		s := &t.shards[i]
		s.mu.Lock()
		visit(s)
		s.mu.Unlock()
	}
}

// Read remembers that reader has a key, which expires at that Unix millisecond
// unless that is 0. With a nil reader, the key's expiry is broadcast instead.
// The key must not change during the call.
func (t *Table) Read(slot slots.Slot, key []byte, expireAt int64, reader *Tracker) {
	s := &t.shards[slot%shardCount]
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[string(key)]
	if e == nil {
		e = &entry{key: string(key), slot: slot, expireAt: expireAt}
		t.insert(s, e)
	}
	if reader == nil {
		e.broadcast = true
		return
	}
	byID := func(r *Tracker, id int64) int { return cmp.Compare(r.id, id) }
	if _, found := slices.BinarySearchFunc(e.readers, reader.id, byID); found {
		return
	}
	before := len(e.readers)
	if before == cap(e.readers) { // so that a key that never changes does not gather the departed
		e.readers = slices.DeleteFunc(e.readers, func(r *Tracker) bool { return r.Options() == nil })
	}
	at, _ := slices.BinarySearchFunc(e.readers, reader.id, byID)
	e.readers = slices.Insert(e.readers, at, reader)
	s.items += len(e.readers) - before
}

func (t *Table) insert(s *shard, e *entry) {
	if s.entries == nil {
		s.entries = map[string]*entry{}
	}
	if s.entries[e.key] = e; e.expireAt != 0 {
		heap.Push(&s.expiring, e)
	}
	t.keys.Add(1)
	t.weight.Add(e.weight())
	t.perSlot[e.slot].Add(1)
}

func (t *Table) uncount(e *entry) {
	t.keys.Add(-1)
	t.weight.Add(-e.weight())
	t.perSlot[e.slot].Add(-1)
}

// invalidate forgets an entry and tells its readers. writer may be nil.
func (t *Table) invalidate(s *shard, e *entry, writer *Tracker) {
	if delete(s.entries, e.key); e.expireAt != 0 {
		heap.Remove(&s.expiring, e.index)
	}
	s.items -= len(e.readers)
	t.uncount(e)
	keys := []string{e.key}
	for _, reader := range e.readers {
		if o := reader.Options(); o != nil && o.Mode != Broadcast && (reader != writer || !o.NoLoop) {
			o.Invalidate(keys)
		}
	}
}

// Changed tells a key's readers at once, and adds it to the batch for its prefixes.
// writer is nil unless a client that tracks made the change.
func (t *Table) Changed(slot slots.Slot, key []byte, writer *Tracker, batch *Batch) {
	if t.perSlot[slot].Load() > 0 {
		s := &t.shards[slot%shardCount]
		s.mu.Lock()
		if e := s.entries[string(key)]; e != nil {
			t.invalidate(s, e, writer)
		}
		s.mu.Unlock()
	}
	t.gather(key, writer, batch)
}

// Expire invalidates the keys that are past their time at that Unix millisecond,
// whether or not they have been deleted. With no client left, it forgets all.
func (t *Table) Expire(now int64) {
	if t.Keys() == 0 {
		return
	}
	var batch Batch
	defer batch.Send()
	t.eachShard(func(s *shard) {
		if t.clients.Load() == 0 {
			t.empty(s)
		}
		for len(s.expiring) > 0 && s.expiring[0].expireAt < now {
			e := s.expiring[0]
			if t.invalidate(s, e, nil); e.broadcast {
				t.gather([]byte(e.key), nil, &batch)
			}
		}
	})
}

// Trim invalidates keys at random, at most so many, while there are more than
// limit. A limit of 0 is none.
func (t *Table) Trim(limit, most int) {
	var batch Batch
	for most > 0 && limit > 0 && t.weight.Load() > int64(limit) {
		s := &t.shards[t.evictAt.Add(1)%shardCount]
		s.mu.Lock()
		for _, e := range s.entries {
			if t.invalidate(s, e, nil); e.broadcast {
				t.gather([]byte(e.key), nil, &batch)
			}
			most--
			break
		}
		s.mu.Unlock()
	}
	batch.Send()
}

// DropSlots invalidates every key of some slots. Followers of prefixes, whose
// keys are unknown, are told to drop everything.
func (t *Table) DropSlots(dropped []slots.Slot) {
	if !t.Active() {
		return
	}
	var gone [slots.Count]bool
	var affected [shardCount]bool
	keys := 0
	for _, slot := range dropped {
		if n := t.perSlot[slot].Load(); n > 0 {
			gone[slot], affected[slot%shardCount], keys = true, true, keys+int(n)
		}
	}
	if keys > manyKeys {
		t.DropAll()
		return
	}
	for i := range t.shards {
		if !affected[i] {
			continue
		}
		s := &t.shards[i]
		s.mu.Lock()
		for _, e := range s.entries {
			if gone[e.slot] {
				t.invalidate(s, e, nil)
			}
		}
		s.mu.Unlock()
	}
	t.tellToDropAll(func(o *Options) bool { return o.Mode == Broadcast })
}

// DropAll forgets every key, and tells every client to drop its whole cache.
func (t *Table) DropAll() {
	if t.Keys() > 0 {
		t.eachShard(t.empty)
	}
	t.tellToDropAll(func(*Options) bool { return true })
}

func (t *Table) empty(s *shard) {
	for _, e := range s.entries {
		t.uncount(e)
	}
	s.entries, s.expiring, s.items = nil, nil, 0
}

func (t *Table) tellToDropAll(chosen func(*Options) bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for tracker := range t.trackers {
		if o := tracker.Options(); chosen(o) {
			o.Invalidate(nil)
		}
	}
}

// byExpiry is a heap.Interface.
type byExpiry []*entry

func (h *byExpiry) Len() int           { return len(*h) }
func (h *byExpiry) Less(i, j int) bool { return (*h)[i].expireAt < (*h)[j].expireAt }

func (h *byExpiry) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].index, s[j].index = i, j
}

func (h *byExpiry) Push(x any) {
	e := x.(*entry) //nolint:forcetypeassert // the heap holds only entries
	e.index, *h = len(*h), append(*h, e)
}

func (h *byExpiry) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return e
}
