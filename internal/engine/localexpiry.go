package engine

import (
	"container/heap"
	"sync"

	"shoal/internal/base/database"
	"shoal/internal/engine/admission"
	"shoal/slots"
	"shoal/storage"
)

// localExpiries holds the keys that a writable replica's own clients left with an expiry.
// No master will delete those. It has one entry at most for a key, and its lock is taken last.
type localExpiries struct {
	mu    sync.Mutex
	byKey map[database.Key]*localExpiry
	queue expiryQueue
}

type localExpiry struct {
	key   database.Key
	at    int64 // Unix milliseconds
	index int   // in the queue
}

// expiryQueue is a heap, with the earliest first.
type expiryQueue []*localExpiry

func (q *expiryQueue) Len() int           { return len(*q) }
func (q *expiryQueue) Less(i, j int) bool { return (*q)[i].at < (*q)[j].at }

func (q *expiryQueue) Swap(i, j int) {
	all := *q
	all[i], all[j] = all[j], all[i]
	all[i].index, all[j].index = i, j
}

func (q *expiryQueue) Push(item any) {
	entry, _ := item.(*localExpiry)
	entry.index, *q = len(*q), append(*q, entry)
}

func (q *expiryQueue) Pop() any {
	last := len(*q) - 1
	entry := (*q)[last]
	(*q)[last], *q = nil, (*q)[:last]
	return entry
}

// set records when a key expires, or with 0 that it does not. Its slot must be locked.
func (l *localExpiries) set(key database.Key, at int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if old := l.byKey[key]; old != nil {
		heap.Remove(&l.queue, old.index)
		delete(l.byKey, key)
	}
	if at == 0 {
		return
	}
	if l.byKey == nil {
		l.byKey = map[database.Key]*localExpiry{}
	}
	l.byKey[key] = &localExpiry{key: key, at: at}
	heap.Push(&l.queue, l.byKey[key])
}

// due returns the earliest entry, if that is past its time.
func (l *localExpiries) due(now int64) (localExpiry, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) == 0 || l.queue[0].at >= now {
		return localExpiry{}, false
	}
	return *l.queue[0], true
}

func (l *localExpiries) expiryOf(key database.Key) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if entry := l.byKey[key]; entry != nil {
		return entry.at
	}
	return 0
}

func (l *localExpiries) clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byKey, l.queue = nil, nil
}

// storedExpiry returns a key's expiry, even past its time, or 0.
func (w *Worker) storedExpiry(key []byte) int64 {
	stats, expiry := w.tx.Stats, w.tx.Expiry
	w.tx.Expiry = storage.Keep
	v, _ := w.tx.Stat(key)
	w.tx.Stats, w.tx.Expiry = stats, expiry
	return v.ExpireAt
}

// noteLocalWrite follows a client's change to a key of a replica.
func (w *Worker) noteLocalWrite(key []byte) {
	w.engine.localExpiries.set(database.Key{DB: w.tx.DB, Name: string(key)}, w.storedExpiry(key))
}

// sweepLocal deletes some of those keys, and reports whether more may be due. One
// whose expiry the master has changed since is the master's to delete.
func (w *Worker) sweepLocal() (again bool) {
	local := &w.engine.localExpiries
	if !w.engine.Control.State().Replica {
		local.clear() // a master sweeps every key
		return false
	}
	for range sweepStep {
		entry, found := local.due(w.tx.Now)
		if !found {
			return false
		}
		key := []byte(entry.key.Name)
		w.tx.DB = entry.key.DB
		w.call.setSession(nil)
		w.plan.only(slots.Of(key))
		if result, _ := w.enter(tryLocks, admitUnpaused); result != admitted {
			return false
		}
		if local.expiryOf(entry.key) == entry.at {
			if local.set(entry.key, 0); w.storedExpiry(key) == entry.at {
				w.tx.Expiry = storage.Reap
				w.tx.Delete(key) // which reaps it, as past its time
			}
		}
		w.commit()
		w.tx.Unlock()
		w.serveWaiters()
	}
	return true
}

func admitUnpaused(w *Worker) (outcome, error) {
	if s := w.state; !s.Replica || s.Loading || s.ClientPause != admission.NoPause {
		return notAdmitted, nil
	}
	return admitted, nil
}
