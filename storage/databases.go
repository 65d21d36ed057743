package storage

import (
	"cmp"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"shoal/internal/base/database"
	"shoal/slots"
)

// A key has the same slot in every database. Each database has a table of its own
// for the slot, and the lock of database 0's covers them all.

// groupSize is how many slots of a database are allocated together, so that one with few keys stays small.
const groupSize = 64

// db is one numbered database. All of it can be read without a lock, but for its slots.
type db struct {
	totals   [maxHeaps]totals
	occupied slotBits
	groups   [slots.Count / groupSize]atomic.Pointer[group]
	id       database.ID
}

type group struct {
	slots *[groupSize]slot
	due   [groupSize]atomic.Int64 // when each slot next needs Expire; 0 for never
	// everDue spares the sweeper a look at the slots of a group in which nothing has ever had a deadline.
	everDue atomic.Bool
}

// What a database other than 0 takes, and each of its groups.
const (
	dbMemory    = 6 << 10
	groupMemory = groupSize * slotMemory
)

// databases holds those that have had a key since they were last flushed. 0 is always there.
type databases struct {
	first db
	// all is ascending. It is replaced under mu, and never changed.
	all atomic.Pointer[[]*db]
	mu  sync.Mutex
	// none stands for a slot that its database has yet to allocate. It stays empty.
	none slot
}

func (k *Keyspace) initDatabases() {
	k.dbs.all.Store(&[]*db{&k.dbs.first})
	for i := range k.dbs.first.groups {
		k.dbs.first.groups[i].Store(newGroup((*[groupSize]slot)(k.slots[i*groupSize:]), 0, slots.Slot(i*groupSize)))
	}
}

func newGroup(members *[groupSize]slot, id database.ID, first slots.Slot) *group {
	for i := range members {
		members[i].db, members[i].id = id, first+slots.Slot(i)
	}
	return &group{slots: members}
}

func (k *Keyspace) inUse() []*db { return *k.dbs.all.Load() }

func search(all []*db, id database.ID) (int, bool) {
	return slices.BinarySearchFunc(all, id, func(d *db, id database.ID) int { return cmp.Compare(d.id, id) })
}

// db returns nil for a database that is not in use.
func (k *Keyspace) db(id database.ID) *db {
	if id == 0 {
		return &k.dbs.first
	}
	all := k.inUse()
	if i, found := search(all, id); found {
		return all[i]
	}
	return nil
}

// slot returns nil if the slot, or the whole database, has never had a key.
func (d *db) slot(id slots.Slot) *slot {
	if d == nil {
		return nil
	}
	if g := d.groups[id/groupSize].Load(); g != nil {
		return &g.slots[id%groupSize]
	}
	return nil
}

// slotIn returns a database's table for a slot, for reading and deleting.
func (k *Keyspace) slotIn(id database.ID, slot slots.Slot) *slot {
	if s := k.db(id).slot(slot); s != nil {
		return s
	}
	return &k.dbs.none
}

// allocate is slotIn for adding a key. The slot must be locked.
func (k *Keyspace) allocate(id database.ID, number slots.Slot) *slot {
	if s := k.db(id).slot(number); s != nil {
		return s
	}
	k.dbs.mu.Lock()
	defer k.dbs.mu.Unlock()
	all := k.inUse()
	i, found := search(all, id)
	if !found {
		grown := slices.Insert(slices.Clone(all), i, &db{id: id})
		k.dbs.all.Store(&grown)
		k.accounting.outside.Add(dbMemory)
		all = grown
	}
	if g := &all[i].groups[number/groupSize]; g.Load() == nil {
		g.Store(newGroup(new([groupSize]slot), id, number/groupSize*groupSize))
		k.accounting.outside.Add(groupMemory)
	}
	return all[i].slot(number)
}

// forget frees the tables of an empty database. All slots must be locked.
func (k *Keyspace) forget(d *db) {
	if d.id == 0 {
		return
	}
	rest := slices.DeleteFunc(slices.Clone(k.inUse()), func(other *db) bool { return other == d })
	k.dbs.all.Store(&rest)
	size := int64(dbMemory)
	for i := range d.groups {
		if g := d.groups[i].Load(); g != nil {
			size += groupMemory
			for j := range g.slots {
				k.freeExtra(&g.slots[j])
			}
		}
	}
	k.accounting.outside.Add(-size)
}

// occupiedSlots yields the tables that hold keys, but for the slots in except, which may be nil.
func (d *db) occupiedSlots(except *slotBits) iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		for id := d.next(0, except); id < slots.Count && yield(d.slot(id)); {
			id = d.next(id+1, except)
		}
	}
}

// next returns the first slot from s on that holds keys and is not in except, or slots.Count.
func (d *db) next(s slots.Slot, except *slotBits) slots.Slot {
	if d == nil {
		return slots.Count
	}
	return d.occupied.next(s, except)
}

// tablesOf yields a slot's table in each database where it holds keys.
func (k *Keyspace) tablesOf(id slots.Slot) iter.Seq[*slot] {
	return func(yield func(*slot) bool) {
		for _, d := range k.inUse() {
			if d.occupied.has(id) && !yield(d.slot(id)) {
				return
			}
		}
	}
}

// Databases returns, in ascending order, 0 and the others that may hold keys.
func (k *Keyspace) Databases() []database.ID {
	var ids []database.ID
	for _, d := range k.inUse() {
		ids = append(ids, d.id)
	}
	return ids
}

// Databases is that of the keyspace.
func (t *Tx) Databases() []database.ID { return t.keyspace.Databases() }

// SwapDatabases exchanges the keys of two databases. All slots must be locked. A snapshot
// that still needed any of the keys fails with ErrFlushed, and it counts as a flush.
func (t *Tx) SwapDatabases(a, b database.ID) {
	if t.Stats.Changes++; a == b {
		return
	}
	k := t.keyspace
	var swaps []swap
	for id := range slots.Slot(slots.Count) {
		if k.slotIn(a, id).table.Len()+k.slotIn(b, id).table.Len() > 0 {
			s := swap{first: k.allocate(a, id), second: k.allocate(b, id)}
			k.exchange(&s)
			swaps = append(swaps, s)
		}
	}
	if t.undo != nil {
		const perSwap = 24
		t.undo.size += perSwap * cap(swaps)
	}
	t.flushed(func() {
		for i := range swaps {
			k.exchange(&swaps[i])
		}
	}, func() {
		k.countFlush()
		for _, r := range k.snapshots.reserved.list() {
			r.revoke() // its names now mean other keys
		}
		for _, s := range swaps {
			k.failSnapshots(s.first.id, s.firstPending|s.secondPending)
			k.settleMarks(s.first.id, s.firstPending|s.secondPending)
		}
	})
}

// swap is two tables of one slot, and the lanes that were pending in each. None is while
// they are exchanged, so that no snapshot is handed a key in the wrong database.
type swap struct {
	first, second               *slot
	firstPending, secondPending uint8
}

// exchange makes a swap, or takes it back.
func (k *Keyspace) exchange(s *swap) {
	s.first.pending, s.firstPending = s.firstPending, s.first.pending
	s.second.pending, s.secondPending = s.secondPending, s.second.pending
	fromFirst, fromSecond := k.detach(s.first), k.detach(s.second)
	k.attach(s.first, fromSecond)
	k.attach(s.second, fromFirst)
}

// settleMarks does for the failed snapshots of some lanes what their scanners would have to.
func (k *Keyspace) settleMarks(id slots.Slot, laneBits uint8) {
	if laneBits == 0 {
		return
	}
	h := k.heap(id)
	for s := range k.tablesOf(id) {
		for word := range s.table.All(h) {
			e := entryAt(h, word.Ref())
			e.setFlags(e.flags() ^ flags((e.flags().marks()^s.marks)&laneBits)<<markShift)
		}
	}
}
