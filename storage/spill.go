package storage

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/data"
	"shoal/internal/data/arena/index"
	"shoal/internal/data/value"
	"shoal/internal/tier"
	"shoal/slots"
)

const (
	// Of the values that the hand passes, the least used one in spillShare goes.
	spillShare = 4
	// samples is how many of the last that it passed say where that line is.
	samples = 256
	// tieBits of a key's hash order the values that were last used in the same second.
	tieBits = 8
	// One part in valueShare of the memory is kept for values that could go to disk.
	valueShare = 10
	// A walk over all keys that finds nothing to do is followed by a rest idleFactor times as long.
	idleFactor = 20
)

// spiller moves values to disk. A hand goes round all keys, as a clock's does, since most
// of them may be cold and a random sample would find few that are not.
type spiller struct {
	*tiering
	wake broadcast.Wakeup
	// horizon is the rank up to which values go.
	horizon atomic.Int64
	// keysFill is set while too few values are left in memory for any to go.
	keysFill atomic.Pointer[lastCount]

	// mu guards the rest. Its holder waits for no slot.
	mu     sync.Mutex
	writer *tier.Writer
	hand   hand
	// locked counts the tables in a row that the hand has found locked.
	locked int
	// left is the memory of the values that the hand has passed over in this lap.
	left    int64
	ranks   [samples]int64
	sampled int
	encoded []byte
}

// lastCount is how the keyspace stood at a count, whose result holds while the keyspace stays much as it was.
type lastCount struct {
	used    int64
	flushes uint64
	renewAt time.Time
}

// hand is a place among all keys: in which of the databases in use, which slot, and where in that.
type hand struct {
	db     int
	slot   slots.Slot
	cursor index.Hash
}

// table returns the one at the hand, or nil at the end of a lap, after which the next begins.
func (h *hand) table(k *Keyspace) *slot {
	for dbs := k.inUse(); h.db < len(dbs); *h = (hand{db: h.db + 1}) {
		if id := dbs[h.db].next(h.slot, nil); id < slots.Count {
			if id != h.slot {
				h.slot, h.cursor = id, 0
			}
			return dbs[h.db].slot(id)
		}
	}
	*h = hand{}
	return nil
}

// advance takes the cursor that a step in the table has returned.
func (h *hand) advance(next index.Hash) {
	if h.cursor = next; next == 0 {
		h.slot++
	}
}

func (sp *spiller) init(t *tiering) {
	sp.tiering, sp.wake, sp.writer = t, broadcast.NewWakeup(), t.store.NewWriter()
	sp.horizon.Store(math.MinInt64)
}

func (sp *spiller) keysFillMemory() bool {
	v := sp.keysFill.Load()
	if v == nil {
		return sp.Limit() <= BaseMemory
	}
	drift := sp.keyspace.Used() - v.used
	return max(drift, -drift) <= v.used/(2*valueShare) && v.flushes == sp.keyspace.Flushes()
}

// due reports whether memory is past the mark, and enough can go to be worth a write.
func (sp *spiller) due() bool {
	mark, step := sp.mark()
	return sp.keyspace.Used() > mark && sp.room() > min(step, sp.capacity()/64)
}

func (sp *spiller) run(ctx context.Context) {
	tx := sp.keyspace.NewTx()
	var logged error
	repeat(ctx, sp.wake, func() {
		err := sp.spill(ctx, tx)
		if err != nil && logged == nil {
			sp.Logger.Error("cannot move values to disk, so writes are refused at maxmemory; make room in tier-dir, or mend its disk", "error", err)
		} else if err == nil && logged != nil {
			sp.Logger.Warn("values go to disk again")
		}
		logged = err
	})
}

// Spill does the spiller's work for a Tx that holds all slots, if writers would have to wait for that.
func (t *Tx) Spill(ctx context.Context) {
	if behind, _ := t.keyspace.Behind(); behind {
		_ = t.keyspace.tiering.Load().spiller.spill(ctx, t) // Behind goes on telling of a failure
	}
}

// spill takes memory below the mark, as far as it can.
func (sp *spiller) spill(ctx context.Context, tx *Tx) error {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	k := sp.keyspace
	if v := sp.keysFill.Load(); v != nil && (!sp.keysFillMemory() || time.Now().After(v.renewAt)) {
		sp.judge(tx)
	}
	if !sp.due() {
		defer sp.progressed()
		return sp.writer.Flush()
	}
	if sp.writer.Fault() != nil {
		if err := sp.writer.Flush(); err != nil {
			return err
		}
	}
	const allLocked = 8 // as it seems after so many
	tx.Now, sp.locked = time.Now().UnixMilli(), 0
	for before, laps := sp.spilled.Load(), 0; ctx.Err() == nil && laps < 3 && sp.locked < allLocked && sp.wanted(); {
		if s := sp.hand.table(k); s == nil {
			laps++ // Only the second is whole, and only the third knows the ranks.
			sp.endLap(tx)
		} else if sp.step(tx, s) {
			if err := sp.flush(); err != nil {
				return err
			}
			tx.Now = time.Now().UnixMilli()
		}
		if spilled := sp.spilled.Load(); spilled != before {
			before, laps = spilled, 0
			sp.progressed()
		}
	}
	return sp.flush()
}

func (sp *spiller) flush() error {
	defer sp.repacker.wake.Send()
	return sp.writer.Flush()
}

// wanted reports whether to go on. The last sixteenth of the disk's share is for compaction.
func (sp *spiller) wanted() bool {
	k, most := sp.keyspace, sp.Settings.Current().TierMaxSize
	mark, step := sp.mark()
	if used := k.Used(); used <= mark-step || sp.room() == 0 || mark == 0 && used < sp.Limit() && sp.keys.Load() == k.Counts().Keys {
		return false
	}
	return sp.store.Size() < most-most/16
}

func (sp *spiller) endLap(tx *Tx) {
	sp.setHorizon()
	left := sp.left
	sp.left, sp.sampled = 0, 0
	if mark, _ := sp.mark(); left <= mark/valueShare {
		sp.judge(tx)
	}
}

// judge counts the values that could go to disk, and notes that keys fill the memory if they are too few.
func (sp *spiller) judge(tx *Tx) {
	k, started := sp.keyspace, time.Now()
	tx.Now = started.UnixMilli()
	mark, _ := sp.mark()
	v := &lastCount{used: k.Used(), flushes: k.Flushes()}
	var values int64
	var h hand
	var p pace
	idle := v.used <= mark || mark == 0 && v.used < sp.Limit()
	for s := h.table(k); s != nil && !idle && values <= mark/valueShare; s = h.table(k) {
		next := index.Hash(0)
		if lock := &k.slots[s.id]; tx.enter(lock, false) {
			next = tx.scanned.fill(k.heap(s.id), s, h.cursor, scanStep)
			for _, word := range tx.scanned {
				values += int64(max(0, sp.sizeOf(tx, s, entryAt(k.heap(s.id), word.Ref()))))
			}
			tx.leave(lock)
		} else { // It may be all values.
			values += int64(s.keys.Load()) * (v.used / max(1, k.Counts().Keys))
		}
		h.advance(next)
		p.step(len(tx.scanned))
	}
	if idle || values > mark/valueShare {
		sp.keysFill.Store(nil)
		return
	}
	v.renewAt = time.Now().Add(idleFactor * time.Since(started))
	sp.keysFill.Store(v)
	sp.progressed()
}

// sizeOf returns the memory of a value that can go to disk, or -1.
func (sp *spiller) sizeOf(tx *Tx, s *slot, e entry) int {
	if e.isStub() {
		return -1
	}
	size := len(e.body())
	if o := s.objectOf(e); o != nil {
		if b, isBlob := o.Object.(*blob); isBlob {
			size = b.size
		} else {
			size = o.Size()
		}
	}
	// Elements that are past their time can be reaped only in memory.
	if !sp.keyspace.MayGoCold(size) || e.overdue(tx.Now) {
		return -1
	}
	return size
}

// step moves the hand over some keys of a table, and reports whether the writer must be flushed.
func (sp *spiller) step(tx *Tx, s *slot) (full bool) {
	k := sp.keyspace
	lock, h := &k.slots[s.id], k.heap(s.id)
	if !tx.enter(lock, false) {
		sp.hand.advance(0)
		sp.locked++
		return false
	}
	defer tx.leave(lock)
	sp.locked = 0
	// A transaction across shards that has prepared will need its values again, and cannot be refused then.
	if s.extra != nil && s.extra.cold.keys == int64(s.table.Len()) || k.Attempts.InSlot(s.id) {
		sp.hand.advance(0)
		return false
	}
	mark, _ := sp.mark()
	next := tx.scanned.fill(h, s, sp.hand.cursor, scanStep)
	for _, word := range tx.scanned {
		e := entryAt(h, word.Ref())
		size := sp.sizeOf(tx, s, e)
		if size < 0 {
			continue
		}
		rank := tx.recency(e.flags())<<tieBits | int64(word.Hash()%(1<<tieBits))
		if sp.sample(rank); rank > sp.horizon.Load() && mark > 0 {
			sp.left += int64(size)
			continue
		}
		words := s.table.Find(h, word.Hash())
		at := position{slot: s, heap: h, hash: word.Hash(), word: &words[slices.Index(words, word)], entry: e}
		if !sp.move(tx, &at) {
			sp.hand.cursor = word.Hash()
			return true
		}
	}
	sp.hand.advance(next)
	return false
}

func (sp *spiller) sample(rank int64) {
	sp.ranks[sp.sampled%samples] = rank
	if sp.sampled++; sp.sampled%(samples/2) == 0 {
		sp.setHorizon()
	}
}

func (sp *spiller) setHorizon() {
	if sorted, n := sp.ranks, min(sp.sampled, samples); n > 0 {
		slices.Sort(sorted[:n])
		sp.horizon.Store(sorted[n/spillShare])
	}
}

// move replaces a value by a stub, if that frees it. It reports false if the writer must be flushed first.
func (sp *spiller) move(tx *Tx, at *position) bool {
	o := at.slot.objectOf(at.entry)
	if o != nil && (o.pinned() || o.kept()) || sp.kept.has(at.slot.db, at.entry.key()) {
		return true
	}
	var v value.Value
	at.entry.read(&v, o)
	stored := v.Bytes
	if v.Object != nil {
		if sp.encoded = data.AppendObject(sp.encoded[:0], v); len(sp.encoded) > tier.MaxValue {
			return true
		}
		stored = sp.encoded
	}
	ref, ok := sp.writer.Append(stored)
	if ok {
		var space [extendedStub]byte
		st := appendStub(space[:0], ref, &v)
		tx.unseen(at, func() { tx.storeStub(at, at.entry.key(), at.entry.flags(), at.entry.times(), st) })
		sp.spilled.Add(1)
	}
	return ok
}
