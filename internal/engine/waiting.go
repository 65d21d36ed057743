package engine

import (
	"container/list"
	"sync"
	"sync/atomic"

	"shoal/slots"
)

// waiting holds the queues of blocked commands.
type waiting struct {
	// total and perSlot count places, so that most writes need not take mu. While
	// nobody waits, total also spares them a cache miss.
	total   atomic.Int32
	perSlot [slots.Count]atomic.Int32

	mu       sync.Mutex
	queues   map[string]*queue
	tasks    int
	arrivals int64
}

type queue struct {
	key    string
	slot   slots.Slot
	places list.List
}

// place is one task's place in one queue.
type place struct {
	task    *Task
	arrival int64
	queue   *queue
	element *list.Element
}

func placeAt(e *list.Element) *place {
	if e == nil {
		return nil
	}
	return e.Value.(*place) //nolint:forcetypeassert // queues hold only places
}

func (ws *waiting) join(t *Task, keys [][]byte) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.tasks++
	ws.arrivals++
	for _, key := range keys {
		q := ws.queues[string(key)]
		if q == nil {
			q = &queue{key: string(key), slot: slots.Of(key)}
			ws.queues[q.key] = q
		}
		p := &place{task: t, arrival: ws.arrivals, queue: q}
		p.element = q.places.PushBack(p)
		t.places = append(t.places, p)
		ws.perSlot[q.slot].Add(1)
		ws.total.Add(1)
	}
}

func (ws *waiting) leave(t *Task) {
	if t.places == nil {
		return
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.tasks--
	for _, p := range t.places {
		if p.queue.places.Remove(p.element); p.queue.places.Len() == 0 {
			delete(ws.queues, p.queue.key)
		}
		p.element = nil
		ws.perSlot[p.queue.slot].Add(-1)
		ws.total.Add(-1)
	}
	t.places = nil
}

// next returns the place in a key's queue after one that may have left it, or the first.
func (ws *waiting) next(key string, after *place) *place {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if after != nil && after.element != nil {
		return placeAt(after.element.Next())
	}
	q := ws.queues[key]
	if q == nil {
		return nil
	}
	p := placeAt(q.places.Front())
	for after != nil && p != nil && p.arrival <= after.arrival {
		p = placeAt(p.element.Next())
	}
	return p
}

func (ws *waiting) appendIfAwaited(ready []string, key []byte) []string {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if q := ws.queues[string(key)]; q != nil {
		return append(ready, q.key)
	}
	return ready
}

// pokeAll has every waiter look again, after a change to keys that were not named.
func (ws *waiting) pokeAll() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, q := range ws.queues {
		for e := q.places.Front(); e != nil; e = e.Next() {
			placeAt(e).task.poke()
		}
	}
}
