package storage

import (
	"iter"

	"shoal/internal/base/database"
	"shoal/internal/data/arena/index"
	"shoal/slots"
)

// expiries finds a slot's keys as they fall due. It is a min-heap of deadlines,
// and each expiring key has one that is no later than its expiry. Deleting a key
// or putting its expiry off leaves the deadline as it is, so those cost nothing;
// the heap is rebuilt when it holds too many that are of no use.
type expiries struct {
	expiryHeap
	expiring, ticks int64 // the number of expiring keys, and the sum of their ticks
	rebuilding      bool
	rebuiltTo       index.Hash
}

const (
	tickMillis = 8
	maxTick    = 1<<(64-index.HashBits) - 1 // 69 years
)

// tickOf returns the first tick at which a key with that expiry is past its time.
func (k *Keyspace) tickOf(expireAt int64) int64 {
	return min((max(expireAt, k.origin)-k.origin)/tickMillis+1, maxTick)
}

func (k *Keyspace) timeOf(tick int64) int64 { return k.origin + tick*tickMillis }

// reschedule records that a key's expiry changed. Either time may be 0.
func (k *Keyspace) reschedule(s *slot, hash index.Hash, from, to int64) {
	x := &s.extras().expiries
	var expiring, ticks int64
	if from != 0 {
		expiring, ticks = -1, -k.tickOf(from)
	}
	if to != 0 {
		expiring, ticks = expiring+1, ticks+k.tickOf(to)
	}
	x.expiring += expiring
	x.ticks += ticks
	totals := &k.db(s.db).totals[s.id%maxHeaps]
	totals.ticks.Add(ticks)
	if expiring != 0 {
		totals.expiring.Add(expiring)
		s.expiring.Store(int32(x.expiring))
	}

	if to != 0 && (from == 0 || to < from) {
		x.push(k.heap(s.id), deadline(k.tickOf(to))<<index.HashBits|deadline(hash))
	}
	// A rebuild reads the whole table, so its size delays the next one.
	if !x.rebuilding && len(x.deadlines) > 2*int(x.expiring)+s.table.Len()/8+32 {
		x.free(k.heap(s.id))
		x.rebuilding, x.rebuiltTo = true, 0
	}
	k.publishDue(s)
}

func (k *Keyspace) publishDue(s *slot) {
	var due int64
	switch {
	case s.extra == nil:
	case s.extra.rebuilding:
		due = 1
	case len(s.extra.deadlines) > 0:
		due = k.timeOf(s.extra.deadlines[0].tick())
	}
	if at := &k.db(s.db).groups[s.id/groupSize].Load().due[s.id%groupSize]; at.Load() != due {
		at.Store(due)
	}
}

// Due yields the slots of each database in which Expire has work, at the Unix millisecond
// that the Tx has when it gets to them. It waits for no lock.
func (t *Tx) Due() iter.Seq2[database.ID, slots.Slot] {
	return func(yield func(database.ID, slots.Slot) bool) {
		for _, d := range t.keyspace.inUse() {
			for i := range d.groups {
				g := d.groups[i].Load()
				for j := 0; g != nil && j < groupSize; j++ {
					if due := g.due[j].Load(); due != 0 && due <= t.Now && !yield(d.id, slots.Slot(i*groupSize+j)) {
						return
					}
				}
			}
		}
	}
}

// Expire looks at about limit keys of the one locked slot in the Tx's database, and reaps
// those that are past their time if t.Expiry allows. It reports whether it has more to do.
func (t *Tx) Expire(limit int) (more bool) {
	k, s := t.keyspace, t.keyspace.slotIn(t.DB, t.only.id)
	if s.extra == nil {
		return false
	}
	defer k.publishDue(s)
	x, h := &s.extra.expiries, k.heap(s.id)
	if x.rebuilding {
		t.rebuildDeadlines(s, limit)
		return true
	}
	if t.Expiry != Reap {
		return false
	}

	t.scanned = t.scanned[:0]
	for ; limit > 0 && len(x.deadlines) > 0 && k.timeOf(x.deadlines[0].tick()) <= t.Now; limit-- {
		for _, word := range s.table.Find(h, x.pop(h).hash()) {
			h.Prefetch(word.Ref())
			t.scanned = append(t.scanned, word)
		}
	}
	for _, word := range t.scanned.distinct() {
		e := entryAt(h, word.Ref())
		if !t.expired(e) {
			k.schedule(s, word)
			continue
		}
		t.reap(&position{slot: s, heap: h, hash: word.Hash(), word: &word, entry: e})
	}
	return limit == 0
}

func (k *Keyspace) schedule(s *slot, word index.Entry) {
	if expireAt := entryAt(k.heap(s.id), word.Ref()).expireAt(); expireAt != 0 {
		s.extra.push(k.heap(s.id), deadline(k.tickOf(expireAt))<<index.HashBits|deadline(word.Hash()))
	}
}

// rebuildDeadlines takes a rebuild about limit keys further.
func (t *Tx) rebuildDeadlines(s *slot, limit int) {
	k, x := t.keyspace, &s.extra.expiries
	x.rebuiltTo = t.scanned.fill(k.heap(s.id), s, x.rebuiltTo, limit)
	x.rebuilding = x.rebuiltTo != 0
	for _, word := range t.scanned {
		k.schedule(s, word)
	}
}

func (t *Tx) reap(at *position) {
	t.Tally.Expired++
	if t.Observer != nil {
		t.Observer.Expired(at.slot.id, at.entry.key())
	}
	t.remove(at)
}
