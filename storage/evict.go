package storage

import (
	"math"
	"math/rand/v2"
	"slices"

	"shoal/internal/data/arena/index"
	"shoal/slots"
)

// Order is the order in which keys are evicted.
type Order uint8

// The orders.
const (
	AtRandom Order = iota
	LeastRecent
	// LeastFrequent needs CountAccesses.
	LeastFrequent
	SoonestToExpire
)

// Policy says how an Evictor chooses.
type Policy struct {
	Order Order
	// Volatile spares the keys that do not expire.
	Volatile bool
	// Samples is how many keys are looked at for each that is chosen.
	Samples int
}

const (
	// sampleBatch is how many keys are taken from a slot at once, so that their cache misses overlap.
	sampleBatch = 8
	poolSize    = 32
	// surveyLife is how long a survey is trusted, in milliseconds.
	surveyLife = 100
	// maxMisses bounds the candidates and batches that one choice may find useless.
	maxMisses = 64
)

// Evictor chooses keys to evict, for one Tx. It samples all keys alike, however
// they are spread over the slots, and keeps the best that it has seen in a pool.
type Evictor struct {
	tx *Tx
	// allows reports whether a slot may lose keys.
	allows func(slots.Slot) bool
	policy Policy

	// The survey lists the slots that have keys to evict, and their running weights.
	surveyed  []*slot
	weights   []int64
	surveyAt  int64
	drawsLeft int64

	pool []candidate // the best last
	owed int         // samples
}

// candidate is a key that ranked low. It may have changed or gone since.
type candidate struct {
	rank int64
	slot *slot
	word index.Entry
}

// NewEvictor returns an evictor. It asks allows again once a slot is locked.
func (t *Tx) NewEvictor(allows func(slots.Slot) bool) *Evictor {
	return &Evictor{tx: t, allows: allows, pool: make([]candidate, 0, poolSize)}
}

// Choice is the outcome of Choose.
type Choice uint8

// The outcomes.
const (
	// Chosen means that the Tx holds the slot of a key that can be deleted at once.
	Chosen Choice = iota
	// NoneNow means that the keys it tried were locked or owed to a snapshot.
	NoneNow
	// None means that the policy allows no key to be evicted.
	None
)

// Choose finds the next key to evict. The Tx must hold no slot, and waits for none.
// It sets the Tx's DB to that of the key, which is valid until it is deleted.
func (e *Evictor) Choose(p Policy) (key []byte, slot slots.Slot, _ Choice) {
	t := e.tx
	if p != e.policy {
		e.policy, e.pool, e.drawsLeft = p, e.pool[:0], 0
	}
	if e.owed += p.Samples; len(e.pool) == 0 || t.Now-e.surveyAt > 10*surveyLife {
		e.pool, e.owed = e.pool[:0], max(e.owed, 2*poolSize)
	}
	for misses := 0; misses < maxMisses; misses++ {
		if e.owed > 0 || len(e.pool) == 0 {
			if !e.sample() {
				return nil, 0, None
			}
		}
		if len(e.pool) == 0 {
			continue
		}
		best := e.pool[len(e.pool)-1]
		if e.pool = e.pool[:len(e.pool)-1]; !t.TryLock(best.slot.id) {
			misses += sampleBatch
			continue
		}
		if key, ok := e.confirm(best); ok {
			return key, best.slot.id, Chosen
		}
		t.Unlock()
	}
	e.drawsLeft = 0
	return nil, 0, NoneNow
}

// confirm returns a candidate's key if it is still as good, and can go now.
func (e *Evictor) confirm(c candidate) (key []byte, ok bool) {
	t, h := e.tx, e.tx.keyspace.heap(c.slot.id)
	if !e.allows(c.slot.id) || !slices.Contains(c.slot.table.Find(h, c.word.Hash()), c.word) {
		return nil, false
	}
	found := entryAt(h, c.word.Ref())
	if e.spares(found) || e.policy.Order != AtRandom && e.rank(found) > c.rank {
		return nil, false
	}
	t.DB = c.slot.db
	return found.key(), !t.Snapshotting() || t.Ready(found.key()) == nil
}

func (e *Evictor) spares(found entry) bool { return e.policy.Volatile && found.flags()&expires == 0 }

// rank is lower for a key that should go sooner.
func (e *Evictor) rank(found entry) int64 {
	f, now := found.flags(), e.tx.Now
	switch {
	case f&expires != 0 && found.expireAt() < now:
		return math.MinInt64
	case f&expires != 0 && isStaging(found.key()):
		return math.MaxInt64
	case e.policy.Order == SoonestToExpire:
		return found.expireAt()
	case e.policy.Order == LeastRecent, e.policy.Order == LeastFrequent:
		return e.tx.recency(f)
	}
	return rand.Int64()
}

// sample pays what is owed, with one batch at least. It reports false if no slot has a key to give.
func (e *Evictor) sample() bool {
	t := e.tx
	for first := true; first || e.owed > 0; first = false {
		if e.drawsLeft--; e.drawsLeft < 0 || t.Now-e.surveyAt > surveyLife {
			if !e.survey() {
				e.owed, e.pool = 0, e.pool[:0]
				return false
			}
		}
		i, _ := slices.BinarySearch(e.weights, 1+rand.N(e.weights[len(e.weights)-1]))
		s, lock := e.surveyed[i], &t.keyspace.slots[e.surveyed[i].id]
		if !lock.mu.TryLock() {
			e.owed--
			continue
		}
		e.owed -= max(1, e.sampleSlot(s))
		lock.mu.Unlock()
	}
	return true
}

// survey weighs each slot by its keys. One that has less than a batch gives all
// of them, so it weighs as a batch does.
func (e *Evictor) survey() bool {
	k := e.tx.keyspace
	e.surveyed, e.weights, e.surveyAt, e.drawsLeft = e.surveyed[:0], e.weights[:0], e.tx.Now, 0
	if e.policy.Volatile && k.Counts().Expiring == 0 {
		return false
	}
	var total, keys int64
	for _, d := range k.inUse() {
		for s := range d.occupiedSlots(k.hidden.Load()) {
			n := s.keys.Load()
			if e.policy.Volatile {
				n = s.expiring.Load()
			}
			if n > 0 && e.allows(s.id) {
				total, keys = total+int64(max(n, sampleBatch)), keys+int64(n)
				e.surveyed, e.weights = append(e.surveyed, s), append(e.weights, total)
			}
		}
	}
	if total == 0 {
		return false
	}
	e.drawsLeft = keys/32 + sampleBatch
	return true
}

// sampleSlot offers some keys of a locked slot to the pool, and returns how many.
func (e *Evictor) sampleSlot(s *slot) (taken int) {
	t, h := e.tx, e.tx.keyspace.heap(s.id)
	if e.policy.Volatile && int(s.expiring.Load()) < s.table.Len() {
		t.sampleExpiring(s)
	} else {
		if t.scanned.fill(h, s, rand.N[index.Hash](1<<index.HashBits), sampleBatch); len(t.scanned) < sampleBatch {
			t.scanned, _ = s.table.Scan(h, 0, min(sampleBatch, s.table.Len())-len(t.scanned), t.scanned)
		}
	}
	for _, word := range t.scanned {
		if found := entryAt(h, word.Ref()); !e.spares(found) {
			e.offer(candidate{e.rank(found), s, word})
			taken++
		}
	}
	return taken
}

// sampleExpiring fills the buffer from a slot's deadlines, since its table may
// hold any number of other keys.
func (t *Tx) sampleExpiring(s *slot) {
	h, x := t.keyspace.heap(s.id), &s.extras().expiries
	if x.rebuilding {
		t.rebuildDeadlines(s, scanStep)
	}
	t.scanned = t.scanned[:0]
	n, mixed := len(x.deadlines), x.extended != ByType{}
	for i, start := 0, rand.N(n+1); i < min(n, scanStep) && len(t.scanned) < sampleBatch; i++ {
		for _, word := range s.table.Find(h, x.deadlines[(start+i)%n].hash()) {
			// The deadline may be only an element's.
			if h.Prefetch(word.Ref()); !mixed || entryAt(h, word.Ref()).flags()&expires != 0 {
				t.scanned = append(t.scanned, word)
			}
		}
	}
}

func (e *Evictor) offer(c candidate) {
	full := len(e.pool) == poolSize
	if full && c.rank >= e.pool[0].rank || slices.ContainsFunc(e.pool, func(in candidate) bool { return in.word == c.word }) {
		return
	}
	if full {
		e.pool = slices.Delete(e.pool, 0, 1)
	}
	at := 0
	for at < len(e.pool) && e.pool[at].rank > c.rank {
		at++
	}
	e.pool = slices.Insert(e.pool, at, c)
}

// Evict deletes a key that Choose gave, and reports whether it did. It calls
// evicted first, in place of the observer. A key that is past its time is reaped instead.
func (t *Tx) Evict(key []byte, evicted func(key []byte)) bool {
	var at position
	found := t.find(&at, key)
	if found {
		t.Stats.Changes++
		evicted(key)
		t.remove(&at)
	}
	return found
}
