package storage

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/data/datatype"
	"shoal/internal/replication/replog"
	"shoal/slots"
)

// Tx is one goroutine's access to the keyspace. It is used again and again: lock
// some slots, work on their keys, unlock. Touching a key of a slot that is not
// locked is a bug.
type Tx struct {
	// DB is the database of the keys that are named.
	DB database.ID
	// Now is the time, in Unix milliseconds, by which keys expire.
	Now int64
	// Expiry says what to do with a key that is past its time.
	Expiry Expiry
	// NoTouch keeps a use of a key that is there from counting as an access.
	NoTouch bool
	// Observer, if set, hears of changes.
	Observer Observer
	// Created, if set, is called with each key that is added.
	Created func(key []byte)
	// Absent, if set, is called with each key that is looked for and is not there.
	Absent func(key []byte)
	// Stats only ever grows.
	Stats TxStats

	keyspace    *Keyspace
	only        *slot // set while exactly one slot is locked
	locked      []slots.Slot
	all         bool
	scanned     scanBuffer
	arenaBuffer *ArenaBuffer
	undo        *undo // nil unless it is recording
	idleUndo    *undo
	fetch       *Fetch // nil unless it has asked for cold values
	fault       error
	cold        Cold // of the key that a scan is at
}

// Expiry is a way to treat keys that are past their time.
type Expiry uint8

// The ways.
const (
	// Hide treats them as missing, as a replica's clients must see them.
	Hide Expiry = iota
	// Reap deletes them, as a master does.
	Reap
	// Keep treats them as present, as a replay of the log must.
	Keep
)

// Observer is called with the slot locked. The key is in the Tx's DB, and is valid only during the call.
type Observer interface {
	// Changed follows a write to a key, or its deletion.
	Changed(slot slots.Slot, key []byte)
	// Expired comes before a key is reaped.
	Expired(slot slots.Slot, key []byte)
	// ElementsExpired comes as elements of a key's value are reaped. With no names, they are
	// all that it has, and the key goes with them.
	ElementsExpired(slot slots.Slot, key []byte, how *datatype.Expiry, names [][]byte)
}

// TxStats counts what a Tx has done.
type TxStats struct {
	// Hits and Misses count the calls of Get and Peek.
	Hits, Misses int64
	// Changes leaves out the keys and the elements that have expired.
	Changes, Expired, ExpiredElements int64
}

// NewTx returns a Tx that holds no lock.
func (k *Keyspace) NewTx() *Tx { return &Tx{keyspace: k} }

// Lock locks slots, which must be distinct and ascending. The Tx must hold none.
func (t *Tx) Lock(ascending ...slots.Slot) { t.LockUnless(nil, ascending...) }

// LockUnless is Lock, but once quit is closed it may give up at the end of a wait, and report false.
func (t *Tx) LockUnless(quit <-chan struct{}, ascending ...slots.Slot) bool {
	if len(ascending) == 1 {
		t.keyspace.slots[ascending[0]].mu.Lock()
	} else if !t.keyspace.lockEach(quit, len(ascending), func(i int) slots.Slot { return ascending[i] }) {
		return false
	}
	t.hold(ascending)
	return true
}

// One who wants several slots keeps some for about patience while waiting for another.
// maxOvertime bounds what one pass over them may add to that, in all.
const (
	patience    = 10 * time.Millisecond
	maxOvertime = time.Second
)

// lockEach locks n slots. One that is held for long must not stall the others,
// so it is awaited with none of them locked. One caller at a time may then keep it,
// out of order: if all did, two queues could block each other for ever. That caller also
// gets more overtime with each pass, or two slots that are always in use would starve it.
//
// Each turn in a queue can cost those behind it that patience, so a caller that has quit takes no other.
func (k *Keyspace) lockEach(quit <-chan struct{}, n int, nth func(int) slots.Slot) (locked bool) {
	const none = -1
	mayKeep := false
	defer func() {
		if mayKeep {
			k.holdAndWait.Unlock()
		}
	}()
	var overtime, left time.Duration
	for i, awaited := 0, none; i < n; i++ {
		s := &k.slots[nth(i)]
		if i == awaited || s.mu.TryLock() || s.spin() {
			continue
		}
		turn := make(chan struct{})
		go func() {
			s.mu.Lock()
			close(turn)
		}()
		if k.comesInTime(turn, &left) {
			continue
		}
		for j := i - 1; j >= 0; j-- {
			k.slots[nth(j)].mu.Unlock()
		}
		if awaited > i {
			k.slots[nth(awaited)].mu.Unlock()
		}
		<-turn
		select {
		case <-quit:
			s.mu.Unlock()
			return false
		default:
		}
		if mayKeep {
			overtime = min(2*overtime+patience, maxOvertime)
		}
		if mayKeep = mayKeep || i > 0 && k.holdAndWait.TryLock(); i > 0 && !mayKeep {
			s.mu.Unlock()
			i = none
		}
		i, awaited, left = -1, i, overtime
	}
	return true
}

// comesInTime waits for a turn at a slot. It spends no overtime while the holder may be waiting for the caller.
func (k *Keyspace) comesInTime(turn <-chan struct{}, overtime *time.Duration) bool {
	for ; ; *overtime -= patience {
		select {
		case <-turn:
			return true
		case <-time.After(patience/2 + rand.N(patience)):
		}
		if *overtime <= 0 || k.extending.Load() > 0 {
			return false
		}
	}
}

func (s *slot) lockPatiently() bool {
	if s.mu.TryLock() {
		return true
	}
	for deadline := time.Now().Add(patience/2 + rand.N(patience)); !s.spin(); runtime.Gosched() {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// TryLock is Lock, but gives up if a slot stays locked for some microseconds.
func (t *Tx) TryLock(ascending ...slots.Slot) bool {
	for i, s := range ascending {
		if slot := &t.keyspace.slots[s]; !slot.mu.TryLock() && !slot.spin() {
			t.hold(ascending[:i])
			t.Unlock()
			return false
		}
	}
	t.hold(ascending)
	return true
}

// LockIfFree is TryLock for one slot, and gives up at once.
func (t *Tx) LockIfFree(id slots.Slot) bool {
	s := &t.keyspace.slots[id]
	if !s.mu.TryLock() {
		return false
	}
	t.only = s
	return true
}

func (s *slot) spin() bool { return Spin(&s.mu) }

// Spin tries for a lock for some microseconds, which is as long as an event loop may wait.
func Spin(mu *sync.Mutex) bool {
	for range 20000 {
		if mu.TryLock() {
			return true
		}
	}
	return false
}

func (t *Tx) hold(locked []slots.Slot) {
	if len(locked) == 1 {
		t.only = &t.keyspace.slots[locked[0]]
	} else {
		t.locked = append(t.locked[:0], locked...)
	}
}

// LockAll locks every slot. The Tx must hold none.
func (t *Tx) LockAll() { t.LockAllUnless(nil) }

// LockAllUnless is LockUnless for every slot.
func (t *Tx) LockAllUnless(quit <-chan struct{}) bool {
	t.all = t.keyspace.lockEach(quit, slots.Count, func(i int) slots.Slot { return slots.Slot(i) })
	return t.all
}

// Unlock unlocks whatever the Tx holds.
func (t *Tx) Unlock() {
	if invariants && t.undo != nil && len(t.undo.keys.Records)+len(t.undo.flushes) > 0 {
		panic("storage: slots were unlocked before Undo or DropUndo")
	}
	if t.fetch != nil {
		t.dropFetch()
	}
	if s := t.only; s != nil {
		t.only = nil
		s.mu.Unlock()
		return
	}
	t.each(func(s *slot) { s.mu.Unlock() })
	t.locked, t.all = t.locked[:0], false
}

// each goes from the last slot to the first. So Unlock wakes whoever waits for the first only when the rest are free.
func (t *Tx) each(visit func(*slot)) {
	switch {
	case t.only != nil:
		visit(t.only)
	case t.all:
		for i := slots.Count - 1; i >= 0; i-- {
			visit(&t.keyspace.slots[i])
		}
	default:
		for _, s := range slices.Backward(t.locked) {
			visit(&t.keyspace.slots[s])
		}
	}
}

// Written returns the end of the last logged write to any locked slot.
func (t *Tx) Written() replog.Position {
	if t.only != nil {
		return t.only.written
	}
	var last replog.Position
	t.each(func(s *slot) { last = max(last, s.written) })
	return last
}

// SetWritten records where the log ends after a write to the locked slots.
func (t *Tx) SetWritten(end replog.Position) {
	if t.only != nil {
		t.only.written = end
		return
	}
	t.each(func(s *slot) { s.written = end })
}

// slotOf returns the table in which to look for a key.
func (t *Tx) slotOf(key []byte) *slot {
	if t.DB == 0 {
		return t.lockOf(key)
	}
	return t.keyspace.slotIn(t.DB, t.lockOf(key).id)
}

// slotFor is slotOf for a key that may be added.
func (t *Tx) slotFor(key []byte) *slot {
	if t.DB == 0 {
		return t.lockOf(key)
	}
	return t.keyspace.allocate(t.DB, t.lockOf(key).id)
}

// lockOf skips the checksum when it can have only one answer.
func (t *Tx) lockOf(key []byte) *slot {
	if invariants {
		t.mustHold(slots.Of(key))
	}
	if t.only != nil {
		return t.only
	}
	return &t.keyspace.slots[slots.Of(key)]
}

func (t *Tx) mustHold(want slots.Slot) {
	held := t.all
	if !held {
		t.each(func(s *slot) { held = held || s.id == want })
	}
	if !held {
		panic("storage: a key was used without its slot's lock")
	}
}
