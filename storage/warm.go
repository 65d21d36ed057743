package storage

import (
	"context"
	"sync"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/data/arena/index"
	"shoal/slots"
)

const (
	// warmQueue bounds the keys that wait to be warmed. Whoever finds it full asks again later.
	warmQueue = 4 << 10
	// warmBatch is how many are read side by side.
	warmBatch = 32
)

// warmer brings values into memory for those who cannot wait for them.
type warmer struct {
	*tiering
	queue chan database.Key
}

func (w *warmer) init(t *tiering) { w.tiering, w.queue = t, make(chan database.Key, warmQueue) }

// ask does not wait.
func (w *warmer) ask(db database.ID, key []byte) {
	select {
	case w.queue <- database.Key{DB: db, Name: string(key)}:
	default:
	}
}

func (w *warmer) run(ctx context.Context) {
	tx := w.keyspace.NewTx()
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-w.queue:
			keys := []database.Key{first}
			for len(keys) < warmBatch && len(w.queue) > 0 {
				keys = append(keys, <-w.queue)
			}
			if w.keyspace.AwaitSpill() == nil {
				w.warm(tx, keys)
			}
		}
	}
}

// warm waits with no lock, and passes over a key that is locked or changes meanwhile.
func (w *warmer) warm(tx *Tx, keys []database.Key) {
	tx.Now = time.Now().UnixMilli()
	var fetch *Fetch
	each := func(visit func(key []byte)) {
		for _, key := range keys {
			if name := []byte(key.Name); tx.TryLock(slots.Of(name)) {
				tx.DB, tx.fetch = key.DB, fetch
				visit(name)
				fetch = tx.TakeFetch()
				tx.Unlock()
			}
		}
	}
	if each(func(key []byte) { tx.Want(key, 4*MaxCold) }); fetch == nil {
		return
	}
	fetch.Wait()
	each(func(key []byte) {
		var at position
		if tx.findCold(&at, key) {
			if v := fetch.values[at.entry.stub().ref()]; v != nil && v.build() == nil {
				tx.warm(&at)
			}
		}
	})
	w.keyspace.Spill()
}

// Use is how a key has been used on some node.
type Use struct {
	DB  database.ID
	Key []byte
	// Idle is the time since its last access. Count is 0 unless accesses are counted there.
	Idle  time.Duration
	Count uint8
}

// Recent looks at about limit keys from a cursor on, and visits those whose values are in memory and
// were used within some time. It stops early once visit returns false, and returns the
// next cursor, or 0 at the end. It passes over a slot that stays locked. The key lasts only for the call.
func (k *Keyspace) Recent(cursor uint64, limit int, within time.Duration, visit func(Use) bool) (next uint64) {
	const slotShift, dbShift = index.HashBits, index.HashBits + 16
	h := hand{int(cursor >> dbShift), min(slots.Slot(cursor>>slotShift), slots.Count), index.Hash(cursor % (1 << slotShift))}
	tx, counting := Tx{keyspace: k, Now: time.Now().UnixMilli()}, k.counting.Load()
	for more := true; more && limit > 0; limit-- {
		s := h.table(k)
		if s == nil {
			return 0
		}
		lock := &k.slots[s.id]
		if !tx.enter(lock, false) {
			h.advance(0)
			continue
		}
		h.advance(tx.scanned.fill(k.heap(s.id), s, h.cursor, scanStep))
		for _, word := range tx.scanned {
			e := entryAt(k.heap(s.id), word.Ref())
			use := Use{DB: s.db, Key: e.key(), Idle: time.Duration(e.flags().idleSeconds(tx.Now)) * time.Second}
			if counting != nil {
				use.Idle, use.Count = time.Duration(e.flags().idleMinutes(tx.Now))*time.Minute, counting.count(e.flags(), tx.Now)
			}
			if !e.isStub() && use.Idle <= within {
				more = visit(use) && more
			}
		}
		tx.leave(lock)
		limit -= len(tx.scanned)
	}
	return uint64(h.db)<<dbShift | uint64(h.slot)<<slotShift | uint64(h.cursor)
}

// MergeUse gives a key another node's use of it, if that is later or more than its own. Its value
// then comes into memory if it has earned a place. The Tx must hold no slot, and waits for none.
func (t *Tx) MergeUse(use Use) {
	if !t.TryLock(slots.Of(use.Key)) {
		return
	}
	defer t.Unlock()
	var at position
	t.DB = use.DB
	if t.search(&at, t.slotOf(use.Key), index.HashOf(use.Key), use.Key); at.word == nil {
		return
	}
	then := t.Now - use.Idle.Milliseconds()
	f := at.entry.flags().accessedAt(then)
	if t.keyspace.counting.Load() != nil {
		f = f.countedAt(then, max(use.Count, firstCount))
	}
	if t.recency(f) > t.recency(at.entry.flags()) {
		at.entry.setFlags(f)
	}
	if tiering := t.keyspace.tiering.Load(); at.entry.isStub() && tiering.admits(t.recency(f)) {
		tiering.warmer.ask(use.DB, use.Key)
	}
}

// kept counts, for each key, those who keep its value in memory.
type kept struct {
	mu    sync.Mutex
	byKey map[database.Key]int
}

func (k *kept) add(key database.Key, n int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byKey == nil {
		k.byKey = map[database.Key]int{}
	}
	if k.byKey[key] += n; k.byKey[key] == 0 {
		delete(k.byKey, key)
	}
}

func (k *kept) has(db database.ID, key []byte) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return len(k.byKey) > 0 && k.byKey[database.Key{DB: db, Name: string(key)}] > 0
}

// KeepWarm brings a key's value into memory, and keeps whatever the key holds there until release
// is called. The Tx must be Tiered, and have fetched the value.
func (t *Tx) KeepWarm(key []byte) (release func()) {
	var at position
	if t.findCold(&at, key) {
		t.warm(&at)
	}
	all, name := &t.keyspace.tiering.Load().kept, database.Key{DB: t.DB, Name: string(key)}
	all.add(name, 1)
	return func() { all.add(name, -1) }
}
