package storage

import (
	"iter"
	"slices"

	"shoal/internal/base/database"
	"shoal/internal/data/arena/index"
	"shoal/internal/data/value"
	"shoal/slots"
)

// expiries finds a slot's keys as they fall due. It is a min-heap of deadlines,
// and each expiring key has one that is no later than its expiry, or than that of its
// first element. Deleting a key or putting its expiry off leaves the deadline as it is,
// so those cost nothing; the heap is rebuilt when it holds too many that are of no use.
type expiries struct {
	expiryHeap
	expiring, ticks int64 // the number of expiring keys, and the sum of their ticks
	extended        ByType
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

// times are when a key expires, and when the first of its elements does. 0 means never.
type times struct{ expireAt, due int64 }

func timesOf(v *value.Value) times {
	if v.Form != value.Extended {
		return times{expireAt: v.ExpireAt}
	}
	return times{v.ExpireAt, nextDue(v, 0)}
}

func (e entry) times() times { return times{e.expireAt(), e.due()} }

func (t times) first() int64 { return sooner(t.expireAt, t.due) }

// reschedule records that a key's times changed.
func (k *Keyspace) reschedule(s *slot, hash index.Hash, before, after times) {
	x := &s.extras().expiries
	if before.expireAt != after.expireAt {
		k.countExpiry(s, before.expireAt, after.expireAt)
	}
	if from, to := before.first(), after.first(); to != 0 && (from == 0 || to < from) {
		k.schedule(s, hash, to)
	}
	// A rebuild reads the whole table, so its size delays the next one.
	if useless := len(x.deadlines) - 2*int(x.expiring) - s.table.Len()/8 - 32; useless > 0 && !x.rebuilding && useless > 2*x.extended.sum() {
		x.free(k.heap(s.id))
		x.rebuilding, x.rebuiltTo = true, 0
	}
	k.publishDue(s)
}

// countExpiry records that a key's own expiry changed. Either time may be 0.
func (k *Keyspace) countExpiry(s *slot, from, to int64) {
	x := &s.extra.expiries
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
	g := k.db(s.db).groups[s.id/groupSize].Load()
	if at := &g.due[s.id%groupSize]; at.Load() != due {
		if at.Store(due); !g.everDue.Load() {
			g.everDue.Store(true)
		}
	}
}

// Due yields the slots of each database in which Expire has work, at the Unix millisecond
// that the Tx has when it gets to them. It waits for no lock.
func (t *Tx) Due() iter.Seq2[database.ID, slots.Slot] {
	return func(yield func(database.ID, slots.Slot) bool) {
		for _, d := range t.keyspace.inUse() {
			for i := range d.groups {
				g := d.groups[i].Load()
				if g == nil || !g.everDue.Load() {
					continue
				}
				for j := range groupSize {
					if due := g.due[j].Load(); due != 0 && due <= t.Now && !yield(d.id, slots.Slot(i*groupSize+j)) {
						return
					}
				}
			}
		}
	}
}

// Expire looks at about limit keys of the one locked slot in the Tx's database, and reaps
// those, or their elements, that are past their time if t.Expiry allows. It reports whether it has more to do.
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
	more = limit == 0
	elements := elementsPerKey * (limit + len(t.scanned))
	for i, word := range t.scanned.distinct() {
		at := position{slot: s, heap: h, hash: word.Hash(), word: &t.scanned[i], entry: entryAt(h, word.Ref())}
		if t.expired(s, at.entry) {
			t.reap(&at)
			continue
		}
		if elements > 0 && at.entry.overdue(t.Now) {
			// This may move the entry, so it needs the table's own word.
			words := s.table.Find(h, word.Hash())
			at.word = &words[slices.Index(words, word)]
			reaped := t.reapElements(&at, elements)
			if elements -= reaped; reaped == 0 {
				k.schedule(s, at.hash, t.Now+heldUpMillis)
				continue
			}
		}
		k.schedule(s, at.hash, at.entry.times().first())
		more = more || at.entry.overdue(t.Now-tickMillis)
	}
	return more
}

// schedule has a key looked at once a time has passed, unless that is 0.
func (k *Keyspace) schedule(s *slot, hash index.Hash, at int64) {
	if at != 0 {
		s.extra.push(k.heap(s.id), deadline(k.tickOf(at))<<index.HashBits|deadline(hash))
	}
}

// rebuildDeadlines takes a rebuild about limit keys further.
func (t *Tx) rebuildDeadlines(s *slot, limit int) {
	k, x := t.keyspace, &s.extra.expiries
	x.rebuiltTo = t.scanned.fill(k.heap(s.id), s, x.rebuiltTo, limit)
	x.rebuilding = x.rebuiltTo != 0
	for _, word := range t.scanned {
		k.schedule(s, word.Hash(), entryAt(k.heap(s.id), word.Ref()).times().first())
	}
}

func (t *Tx) reap(at *position) {
	if !at.entry.keyExpired(t.Now) {
		t.reapEmptied(at)
		return
	}
	t.Stats.Expired++
	if t.Observer != nil {
		t.Observer.Expired(at.slot.id, at.entry.key())
	}
	t.remove(at)
}
