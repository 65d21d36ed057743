package storage

import (
	"bytes"
	"slices"

	"shoal/internal/data/arena/index"
	"shoal/internal/data/journal"
	"shoal/internal/data/value"
	"shoal/internal/tier"
)

// undo is what a Tx keeps in order to take its changes back.
//
// A key's entry is copied before its first change. Its object is not: that is kept from
// being freed, and journals its own changes. A flush keeps whole tables aside, and leaves
// all that cannot be taken back for DropUndo. Flushes cut the saved keys into runs, and
// a key is in a run at most once.
type undo struct {
	keys *journal.Log[savedKey]
	// run is where the present run starts.
	run int
	// latest finds the keys of a run that is longer than shortRun.
	latest  map[keyHash]int
	objects []*shared
	// cold are the places that the saved stubs hold.
	cold    []tier.Ref
	flushes []flush
	// edited is the last large string that was made ready for a change in place.
	edited *blob
	size   int
}

const (
	shortRun = 16
	// maxClocks bounds the keys that are saved only because reading them changed their clocks.
	// Reading more of them counts as an access, even if it is undone.
	maxClocks = 1 << 10
	// maxIdleObjects bounds the room for objects that a Tx keeps between uses.
	maxIdleObjects = 1 << 10
)

type keyHash struct {
	slot *slot
	hash index.Hash
}

// savedKey is a key as it was at the start of a run.
type savedKey struct {
	keyHash
	clock flags
	// changed is false if only the clock has.
	changed bool
	key     []byte
	entry   entry // nil if the key was missing
	object  *shared
	// collides is the key before it that latest had for the same hash, or -1.
	collides int
}

// flush is a change to whole tables. One of its functions is called.
type flush struct {
	// run is where the run before it starts.
	run        int
	undo, keep func()
}

var keyLogs journal.Pool[savedKey]

// KeepUndo records every change from now on, so that all can be taken back. The Tx may
// lock more slots meanwhile and change its DB, but must call Undo or DropUndo before it
// unlocks any. If it is recording already, that goes on.
func (t *Tx) KeepUndo() {
	if t.undo != nil {
		return
	}
	if t.idleUndo == nil {
		t.idleUndo = new(undo)
	}
	t.undo = t.idleUndo
	t.undo.keys = keyLogs.Open(t.keyspace.heaps[0], &t.undo.size)
}

// UndoSize estimates the bytes that the recording takes of the Go heap. The values that
// it keeps are in the arena, and still count as Used.
func (t *Tx) UndoSize() int {
	if t.undo == nil {
		return 0
	}
	const perIndexed, perFlush = 48, 256
	return t.undo.size + perIndexed*len(t.undo.latest) + perFlush*len(t.undo.flushes)
}

// Undo makes the keyspace what it was at KeepUndo, and ends the recording, if there is
// one. It calls no observer, and leaves the Stats as they are.
func (t *Tx) Undo() {
	u := t.undo
	if u == nil {
		return
	}
	created := t.Created
	t.undo, t.Created = nil, nil
	for _, o := range u.objects {
		o.Undo()
	}
	t.restore(u.keys.Records[u.run:])
	end := u.run
	for _, f := range slices.Backward(u.flushes) {
		f.undo()
		t.restore(u.keys.Records[f.run:end])
		end = f.run
	}
	t.Created = created
	u.close(t.keyspace)
}

// DropUndo keeps the changes and ends the recording, if there is one. Only now do the
// flushes among them count in Flushes, and fail snapshots.
func (t *Tx) DropUndo() {
	u := t.undo
	if u == nil {
		return
	}
	t.undo = nil
	for _, o := range u.objects {
		o.DropUndo()
	}
	for _, f := range u.flushes {
		f.keep()
	}
	u.close(t.keyspace)
}

func (u *undo) close(k *Keyspace) {
	for _, o := range u.objects {
		o.users.Add(1 - keptForUndo)
		k.release(o)
	}
	for _, ref := range u.cold {
		k.tiering.Load().store.Release(ref)
	}
	keyLogs.Close(u.keys)
	clear(u.objects)
	if cap(u.objects) > maxIdleObjects {
		u.objects = nil
	}
	*u = undo{objects: u.objects[:0]}
}

// restore undoes a run. It first removes all its keys, so that an object that was
// renamed is never in two places.
func (t *Tx) restore(run []savedKey) {
	for i := range run {
		var at position
		if saved := &run[i]; saved.changed {
			if t.search(&at, saved.slot, saved.hash, saved.key); at.word != nil {
				t.remove(&at)
			}
		}
	}
	for i := range run {
		var at position
		saved := &run[i]
		if t.search(&at, saved.slot, saved.hash, saved.key); saved.entry != nil {
			t.putBack(&at, saved)
		}
		if at.entry != nil {
			at.entry.setFlags(at.entry.flags().withClock(int64(saved.clock >> clockShift)))
		}
	}
}

func (t *Tx) putBack(at *position, saved *savedKey) {
	var v value.Value
	saved.entry.read(&v, saved.object)
	switch o := saved.object; {
	case saved.entry.isStub():
		t.keyspace.tiering.Load().store.Retain(saved.entry.stub().ref())
		t.storeStub(at, saved.key, saved.entry.flags(), saved.entry.times(), saved.entry.stub())
	case o == nil:
		t.put(at, saved.key, &v)
	default:
		o.users.Add(1)
		o.charge = chargeFor(o.Object)
		t.storeObject(at, saved.key, &v, o)
	}
	const marks = allLanes << markShift
	at.entry.setFlags(at.entry.flags()&^marks | saved.entry.flags()&marks)
}

// find returns a key of the present run, or nil.
func (u *undo) find(at *position, key []byte) *savedKey {
	all, wanted := u.keys.Records, keyHash{at.slot, at.hash}
	if u.latest == nil {
		for i := len(all) - 1; i >= u.run; i-- {
			if all[i].keyHash == wanted && bytes.Equal(all[i].key, key) {
				return &all[i]
			}
		}
		return nil
	}
	for i := u.last(wanted); i >= 0; i = all[i].collides {
		if bytes.Equal(all[i].key, key) {
			return &all[i]
		}
	}
	return nil
}

func (u *undo) last(h keyHash) int {
	if i, found := u.latest[h]; found {
		return i
	}
	return -1
}

// add returns the place for a key that is not in the present run.
func (u *undo) add(at *position) *savedKey {
	u.keys.Add(savedKey{keyHash: keyHash{at.slot, at.hash}})
	all := u.keys.Records
	unlisted := len(all) - 1
	if u.latest == nil && len(all)-u.run > shortRun {
		u.latest, unlisted = map[keyHash]int{}, u.run
	}
	for i := unlisted; u.latest != nil && i < len(all); i++ {
		all[i].collides = u.last(all[i].keyHash)
		u.latest[all[i].keyHash] = i
	}
	return &all[len(all)-1]
}

// save comes before a change to an entry, once the snapshots have it.
func (u *undo) save(k *Keyspace, at *position) {
	saved := u.find(at, at.entry.key())
	switch {
	case saved == nil:
		saved = u.add(at)
		saved.clock = at.entry.flags()
	case saved.changed:
		return
	}
	saved.changed, saved.entry = true, u.keys.Copy(at.entry.whole())
	saved.key, saved.object = saved.entry.key(), at.slot.objectOf(at.entry)
	if o := saved.object; o != nil && !o.kept() {
		o.users.Add(keptForUndo)
		u.objects = append(u.objects, o)
	} else if at.entry.isStub() {
		k.tiering.Load().store.Retain(at.entry.stub().ref())
		u.cold = append(u.cold, at.entry.stub().ref())
	}
}

// saveMissing comes before a key is added.
func (u *undo) saveMissing(at *position, key []byte) {
	if u.find(at, key) == nil {
		saved := u.add(at)
		saved.changed, saved.key = true, u.keys.Copy(key)
	}
}

// setClock gives an entry flags that differ from its own in the clock alone.
func (t *Tx) setClock(at *position, f flags) {
	if u := t.undo; u != nil && len(u.keys.Records) < maxClocks && u.find(at, at.entry.key()) == nil {
		saved := u.add(at)
		saved.clock, saved.key = at.entry.flags(), u.keys.Copy(at.entry.key())
	}
	at.entry.setFlags(f)
}

// flushed follows a change to whole tables. keep does the part of it that cannot be taken back.
func (t *Tx) flushed(undo, keep func()) {
	u := t.undo
	if u == nil {
		keep()
		return
	}
	u.flushes = append(u.flushes, flush{u.run, undo, keep})
	u.run, u.latest = len(u.keys.Records), nil
}
