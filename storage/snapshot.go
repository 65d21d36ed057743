package storage

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/data/arena/index"
	"shoal/internal/engine/twophase"
	"shoal/internal/replication/logmark"
	"shoal/internal/script/catalog"
	"shoal/slots"
)

const (
	// maxBacklog bounds the old values that wait for one snapshot. Beyond it,
	// writers that would add to them wait.
	maxBacklog = 16 << 20
	// scanBatch is how many bytes the scanner gathers before it hands them on.
	scanBatch = 128 << 10
)

// ErrFlushed ends a snapshot whose keys were all removed at once, or that was
// abandoned. Either way a new one can be cut.
var ErrFlushed = errors.New("the keyspace was flushed during the snapshot")

// Snapshot is the keyspace as it was at one moment, its cut. A scanner walks the
// slots, and a writer that gets to a key first hands over its old value.
type Snapshot struct {
	// Counts is as of the cut, without AverageTTL. ByDatabase has those of each database with keys.
	Counts     Counts
	ByDatabase map[database.ID]Counts
	// Catalog is as of the cut.
	Catalog catalog.Contents
	// Attempts are the records of the ledger at the cut.
	Attempts []twophase.Record
	// Time is the clock's at the cut.
	Time logmark.Time

	keyspace *Keyspace
	covers   *slotBits
	lane     uint8
	flushed  atomic.Bool
	// abandoned is set under mu, after flushed.
	abandoned atomic.Bool
	// The scanner's place.
	slot    *slot
	cursor  index.Hash
	scanned scanBuffer
	own     batch // empty between steps

	mu      sync.Mutex
	backlog batch // from writers
	// ahead has the tables that the scanner has yet to begin, the next one last.
	ahead  []*slot
	closed bool
}

// Snapshot makes a cut. It calls atCut, if not nil, while no command can run, so
// that the caller can note the log's position. If two snapshots are running, it
// first waits for one to close. The caller must hold no slot.
func (k *Keyspace) Snapshot(ctx context.Context, atCut func()) (*Snapshot, error) {
	return k.SnapshotSlots(ctx, []slots.Range{{Last: slots.Count - 1}}, atCut)
}

// SnapshotSlots is Snapshot for some slots, given in ascending order, and stops
// only the commands on those. Snapshots that share no slot count as one.
func (k *Keyspace) SnapshotSlots(ctx context.Context, ranges []slots.Range, atCut func()) (*Snapshot, error) {
	snap := &Snapshot{keyspace: k, covers: bitsOf(ranges), ByDatabase: map[database.ID]Counts{}}
	// A wait for locks cannot be given up.
	if err := k.passLocks(ctx, ranges); err != nil {
		return nil, err
	}
	if err := k.snapshots.join(ctx, snap); err != nil {
		return nil, err
	}
	var locked []slots.Slot
	for _, r := range ranges {
		locked = slices.AppendSeq(locked, r.All())
	}
	tx := k.NewTx()
	tx.Lock(locked...)
	defer tx.Unlock()
	defer k.lockBesideKeys()()
	snap.Catalog, snap.Attempts, snap.Time = k.Catalog.Shared(), k.Attempts.Records(), k.Clock.Now()
	snap.mark(locked)
	if atCut != nil {
		atCut()
	}
	return snap, nil
}

// mark makes every entry of some locked slots owed to the snapshot.
func (snap *Snapshot) mark(locked []slots.Slot) {
	for _, d := range snap.keyspace.inUse() {
		var counts Counts
		for _, id := range locked {
			if d.occupied.has(id) {
				s := d.slot(id)
				s.marks ^= 1 << snap.lane
				s.pending |= 1 << snap.lane
				snap.ahead = append(snap.ahead, s)
				snap.Counts.add(s)
				if counts.add(s); s.extra != nil {
					snap.Counts.Extended.add(&s.extra.extended)
					counts.Extended.add(&s.extra.extended)
				}
			}
		}
		if counts.Keys > 0 {
			snap.ByDatabase[d.id] = counts
		}
	}
	slices.Reverse(snap.ahead)
}

// Each calls emit once for every key of the cut, in no order, with those that
// are past their time. It holds no lock while it does, and a record is valid only
// during the call. Writers slow down to the pace of emit if they must. A cold value
// that cannot be read ends it with ErrUnreadable.
func (snap *Snapshot) Each(emit func(Record) error) error {
	for {
		if done, err := snap.Step(emit); done || err != nil {
			return err
		}
	}
}

// scan moves the scanner on, and adds what is owed to b unless that is nil. It
// never waits long for a slot, whose holder may be waiting for the snapshot.
func (snap *Snapshot) scan(b *batch) (done bool) {
	k, bit := snap.keyspace, uint8(1)<<snap.lane
	for b == nil || b.size < scanBatch {
		if snap.slot == nil {
			if snap.slot = snap.nextSlot(); snap.slot == nil {
				return true
			}
		}
		s, lock, h := snap.slot, &k.slots[snap.slot.id], k.heap(snap.slot.id)
		if !lock.mu.TryLock() && !lock.spin() {
			time.Sleep(100 * time.Microsecond)
			return false
		}
		snap.cursor = snap.scanned.fill(h, s, snap.cursor, scanStep)
		for _, word := range snap.scanned {
			if e := entryAt(h, word.Ref()); s.owed(e)&bit != 0 {
				e.setFlags(e.flags() ^ flags(bit)<<markShift)
				if b != nil {
					b.add(k, s, e)
				}
			}
		}
		if snap.cursor == 0 {
			snap.slot = nil
			if s.pending &^= bit; s.pending == 0 && s.detached {
				k.janitor.later(func() { k.free(s) })
			}
		}
		lock.mu.Unlock()
	}
	return false
}

// nextSlot returns nil at the end. Only a pending table leaves an orphan, so none can follow the last.
func (snap *Snapshot) nextSlot() *slot {
	snap.mu.Lock()
	defer snap.mu.Unlock()
	n := len(snap.ahead)
	if n == 0 {
		return nil
	}
	s := snap.ahead[n-1]
	snap.ahead = slices.Delete(snap.ahead, n-1, n)
	return s
}

// adopt takes a table that was flushed before the scanner was through with it. It
// goes next, since it holds memory.
func (snap *Snapshot) adopt(orphan *slot) {
	snap.mu.Lock()
	defer snap.mu.Unlock()
	snap.ahead = append(snap.ahead, orphan)
}

func (snap *Snapshot) drain(b *batch, emit func(Record) error) error {
	defer snap.release(b)
	return b.emit(snap.keyspace, emit)
}

func (snap *Snapshot) release(b *batch) {
	b.release(snap.keyspace)
	snap.keyspace.snapshots.progress.Fire()
}

// Close ends the snapshot, whether or not Each has finished. It must not run
// beside Each, and may be called more than once.
func (snap *Snapshot) Close() {
	snap.mu.Lock()
	backlog, closed := snap.backlog, snap.closed
	snap.backlog, snap.closed = batch{}, true
	snap.mu.Unlock()
	if closed {
		return
	}
	snap.release(&backlog)
	for done := false; !done; {
		done = snap.scan(nil) // the next snapshot in this lane needs the marks even
	}
	snap.keyspace.snapshots.leave(snap)
}

// AbandonSnapshots fails the running snapshots with ErrFlushed. No writer waits for
// them from then on, even if their owners never come back to close them.
func (k *Keyspace) AbandonSnapshots() {
	for _, snap := range k.snapshots.list() {
		snap.flushed.Store(true)
		snap.mu.Lock()
		snap.abandoned.Store(true)
		backlog := snap.backlog
		snap.backlog = batch{}
		snap.mu.Unlock()
		snap.release(&backlog)
	}
}

// owed returns the lanes whose snapshots have yet to get the entry.
func (s *slot) owed(e entry) uint8 { return (e.flags().marks() ^ s.marks) & s.pending }

// preserve hands an entry that is about to change to the snapshots that need it, and saves it for undo.
func (t *Tx) preserve(at *position) {
	if at.slot.pending != 0 {
		t.handOver(at, false)
	}
	if t.undo != nil {
		t.undo.save(t.keyspace, at)
	}
}

// handOver reports false if it is bounded and some backlog has no room.
func (t *Tx) handOver(at *position, bounded bool) bool {
	for snap := range t.keyspace.snapshots.of(at.slot.id, at.slot.owed(at.entry)) {
		snap.mu.Lock()
		full := bounded && snap.backlog.size >= maxBacklog
		if !full && !snap.closed && !snap.abandoned.Load() {
			snap.backlog.add(t.keyspace, at.slot, at.entry)
		}
		snap.mu.Unlock()
		if full {
			return false
		}
		at.entry.setFlags(at.entry.flags() ^ 1<<(markShift+snap.lane))
	}
	return true
}

// Snapshotting reports whether writers need to call Ready.
func (t *Tx) Snapshotting() bool {
	all := &t.keyspace.snapshots
	return all.running.Load() != nil || all.pins.Load() > 0
}

// Ready returns nil if a key can be changed now. Otherwise a snapshot must catch
// up, or a Reservation end: unlock, wait for the channel and try again. A writer that
// asks only Reserved is still correct, but may overfill the backlog or wait with its locks held.
func (t *Tx) Ready(key []byte) <-chan struct{} {
	if released := t.Reserved(key); released != nil {
		return released
	}
	var at position
	t.search(&at, t.slotOf(key), index.HashOf(key), key)
	ready := func() bool {
		if at.word == nil {
			return true
		}
		o := at.slot.objectOf(at.entry)
		return t.handOver(&at, true) && (o == nil || !o.pinned() || o.Size() <= smallObject || t.keyspace.snapshots.anyAbandoned())
	}
	if ready() {
		return nil
	}
	if progress := t.keyspace.snapshots.progress.Next(); !ready() {
		return progress
	}
	return nil
}
