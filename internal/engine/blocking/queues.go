// Package blocking owns the queues of the commands that wait for keys, such as
// BLPOP. Each key has one, in the order of arrival.
package blocking

import (
	"container/list"
	"sync"
	"sync/atomic"

	"shoal/internal/base/database"
	"shoal/slots"
)

// Queues holds waiters of type W. Its zero value is empty.
type Queues[W comparable] struct {
	// total and perSlot count places, so that most writes need not take mu. While
	// nobody waits, total also spares them a cache miss.
	total   atomic.Int32
	perSlot [slots.Count]atomic.Int32

	mu       sync.Mutex
	queues   map[database.Key]*queue
	arrivals int64
}

type queue struct {
	key    database.Key
	slot   slots.Slot
	places list.List
	needs  int // how many of the places need the key
}

// Place is one waiter's place in one queue.
type Place[W comparable] struct {
	Waiter   W
	arrival  int64
	needsKey bool
	queue    *queue
	element  *list.Element
}

// Key returns that of the queue.
func (p *Place[W]) Key() database.Key { return p.queue.key }

func placeAt[W comparable](e *list.Element) *Place[W] {
	if e == nil {
		return nil
	}
	return e.Value.(*Place[W]) //nolint:forcetypeassert // queues hold only places
}

// Join puts a waiter last in the queue of each key, whose slots the caller holds.
// needsKeys says that it must hear when one is deleted.
func (qs *Queues[W]) Join(waiter W, db database.ID, keys [][]byte, needsKeys bool) (places []*Place[W]) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if qs.arrivals++; qs.queues == nil {
		qs.queues = map[database.Key]*queue{}
	}
	for _, key := range keys {
		q := qs.queues[database.Key{DB: db, Name: string(key)}]
		if q == nil {
			q = &queue{key: database.Key{DB: db, Name: string(key)}, slot: slots.Of(key)}
			qs.queues[q.key] = q
		}
		p := &Place[W]{Waiter: waiter, arrival: qs.arrivals, needsKey: needsKeys, queue: q}
		if needsKeys {
			q.needs++
		}
		p.element = q.places.PushBack(p)
		places = append(places, p)
		qs.perSlot[q.slot].Add(1)
		qs.total.Add(1)
	}
	return places
}

// Leave undoes Join.
func (qs *Queues[W]) Leave(places []*Place[W]) {
	if places == nil {
		return
	}
	qs.mu.Lock()
	defer qs.mu.Unlock()
	for _, p := range places {
		if p.queue.places.Remove(p.element); p.queue.places.Len() == 0 {
			delete(qs.queues, p.queue.key)
		}
		if p.element = nil; p.needsKey {
			p.queue.needs--
		}
		qs.perSlot[p.queue.slot].Add(-1)
		qs.total.Add(-1)
	}
}

// Next returns the place in a key's queue after one that may have left it, or the first.
func (qs *Queues[W]) Next(key database.Key, after *Place[W]) *Place[W] {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if after != nil && after.element != nil {
		return placeAt[W](after.element.Next())
	}
	q := qs.queues[key]
	if q == nil {
		return nil
	}
	p := placeAt[W](q.places.Front())
	for after != nil && p != nil && p.arrival <= after.arrival {
		p = placeAt[W](p.element.Next())
	}
	return p
}

// Needed reports whether any waiter must hear that a key was deleted.
func (qs *Queues[W]) Needed(key database.Key) bool {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q := qs.queues[key]
	return q != nil && q.needs > 0
}

// InSlot reports whether any key of a slot has a waiter.
func (qs *Queues[W]) InSlot(slot slots.Slot) bool {
	return qs.total.Load() > 0 && qs.perSlot[slot].Load() > 0
}

// AppendIfAwaited appends a key that has a waiter.
func (qs *Queues[W]) AppendIfAwaited(ready []database.Key, db database.ID, key []byte) []database.Key {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if q := qs.queues[database.Key{DB: db, Name: string(key)}]; q != nil {
		return append(ready, q.key)
	}
	return ready
}

// Each visits the waiter of every place. visit must not wait or use the queues.
func (qs *Queues[W]) Each(visit func(W)) {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	for _, q := range qs.queues {
		for e := q.places.Front(); e != nil; e = e.Next() {
			visit(placeAt[W](e).Waiter)
		}
	}
}
