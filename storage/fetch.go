package storage

import (
	"cmp"
	"errors"
	"fmt"

	"shoal/internal/data"
	"shoal/internal/data/arena/index"
	"shoal/internal/data/value"
	"shoal/internal/tier"
)

// Get, Peek, Edit and the others wait for a cold value with their slots locked, and can
// report a failure only afterwards, by Fault. So a caller first tells Want the keys that it will
// use, waits as suits it, and goes on only if Fetched returns nil.

// ErrUnreadable is in each error of a cold value that could not be read.
var ErrUnreadable = errors.New("cannot read a value from disk")

func unreadable(cause error) error { return fmt.Errorf("%w: %w", ErrUnreadable, cause) }

// Fetch is the cold values that a Tx has asked for. It outlasts the Tx's locks only if it is taken.
type Fetch struct {
	values map[tier.Ref]*fetched
	// wanted are those that Fetched has yet to look at.
	wanted []*fetched
	size   int
}

type fetched struct {
	read *tier.Read
	// What it takes to build the value. heap is nil for one that is just its bytes.
	kind flags
	heap *value.Heap
	// settled means that bytes or err is set.
	settled bool
	bytes   []byte
	err     error
	// built has an Object that no key has taken yet, if it has any.
	built value.Value
}

// Tiered reports whether any value may be cold. That is sure only while its slot is locked.
func (t *Tx) Tiered() bool { return t.keyspace.tiering.Load() != nil }

// IsCold reports whether the value of a key of a locked slot is on disk.
func (t *Tx) IsCold(key []byte) bool {
	var at position
	return t.findCold(&at, key)
}

func (t *Tx) findCold(at *position, key []byte) bool {
	t.search(at, t.slotOf(key), index.HashOf(key), key)
	return at.word != nil && at.entry.isStub() && !t.expired(at.slot, at.entry)
}

// Want starts to read a key's value, if that is cold. It reports false, and starts
// nothing, if the values that the Tx has asked for would then pass limit bytes.
func (t *Tx) Want(key []byte, limit int) bool {
	var at position
	if !t.findCold(&at, key) {
		return true
	}
	f, st := t.fetching(), at.entry.stub()
	v := f.values[st.ref()]
	if v == nil {
		if f.size > 0 && f.size+st.size() > limit {
			return false
		}
		v = t.ask(&at)
	}
	f.wanted = append(f.wanted, v)
	return true
}

// Expect starts to read a key's value, if that is cold and the disk is not busy, for whoever wants it soon.
func (t *Tx) Expect(key []byte) {
	var at position
	if store := t.keyspace.tiering.Load().store; t.findCold(&at, key) && !store.Busy() {
		store.Fetch(at.entry.stub().ref())
	}
}

func (t *Tx) fetching() *Fetch {
	if t.fetch == nil {
		t.fetch = &Fetch{values: map[tier.Ref]*fetched{}}
	}
	return t.fetch
}

func (t *Tx) ask(at *position) *fetched {
	f, st := t.fetching(), at.entry.stub()
	v := &fetched{read: t.keyspace.tiering.Load().store.Fetch(st.ref()), kind: at.entry.flags()}
	if st.objectSize() > 0 {
		v.heap = at.heap
	}
	f.values[st.ref()], f.size = v, f.size+st.size()
	return v
}

// Waits reports whether Fetched would wait.
func (t *Tx) Waits() bool {
	if t.fetch != nil {
		for _, v := range t.fetch.wanted {
			if !v.settled && !v.read.Done() {
				return true
			}
		}
	}
	return false
}

// Fetched waits for the values that are wanted, and returns an error unless all can be used.
func (t *Tx) Fetched() (err error) {
	f := t.fetch
	if f == nil {
		return nil
	}
	f.Wait()
	for _, v := range f.wanted {
		if err == nil {
			err = v.build()
		}
	}
	if f.wanted = f.wanted[:0]; err != nil {
		t.dropFetch() // so that the next to ask tries again
	}
	return err
}

// Wait returns when the values that are wanted have been read, or one has failed. It needs no lock.
func (f *Fetch) Wait() {
	for _, v := range f.wanted {
		if v.wait(); v.err != nil {
			for _, other := range f.wanted {
				if !other.settled && !other.read.Done() {
					other.settled, other.err = true, v.err
				}
			}
		}
	}
}

func (v *fetched) wait() {
	if !v.settled {
		v.bytes, v.err = v.read.Wait()
		v.settled = true
	}
}

func (v *fetched) build() error {
	if v.wait(); v.err == nil && v.built.Object == nil {
		v.built, v.err = decode(v.bytes, v.kind, v.heap)
	}
	if v.err != nil {
		return unreadable(v.err)
	}
	return nil
}

// decode returns a value without its expiry. heap is nil unless it was an Object.
func decode(stored []byte, f flags, heap *value.Heap) (value.Value, error) {
	if heap == nil {
		return value.Value{Type: f.valueType(), Form: f.form(), Bytes: stored}, nil
	}
	return data.ReadObject(stored, f.valueType(), f.form(), heap)
}

// TakeFetch returns what the Tx has asked for, so that it can be awaited with no lock.
func (t *Tx) TakeFetch() *Fetch {
	f := t.fetch
	t.dropFetch()
	return f
}

// Resume gives a Tx that has asked for nothing what TakeFetch returned, or nil.
func (t *Tx) Resume(f *Fetch) {
	if t.fetch = f; f != nil {
		f.wanted = f.wanted[:0]
	}
}

// KeptFetch is how many bytes of cold values TrimFetch leaves a Tx.
const KeptFetch = 4 << 20

// TrimFetch forgets the values that the Tx has read, if they have become many. Whoever goes
// through any number of keys under one lock calls it between them. None may be in use.
func (t *Tx) TrimFetch() {
	if t.fetch != nil && t.fetch.size > KeptFetch {
		t.dropFetch()
	}
}

func (t *Tx) dropFetch() {
	if t.fetch == nil {
		return
	}
	for _, v := range t.fetch.values {
		if v.built.Object != nil {
			v.built.Object.Free()
			v.built.Object = nil
		}
	}
	t.fetch = nil
}

// Fault returns why a cold value has passed for missing since ClearFault, if one has.
// Nothing that rests on what was read may then be kept.
func (t *Tx) Fault() error { return t.fault }

// ClearFault returns Fault, and forgets it.
func (t *Tx) ClearFault() (err error) {
	err, t.fault = t.fault, nil
	return err
}

// load returns the value of a stub, which lasts until TrimFetch or Unlock.
func (t *Tx) load(at *position) (v *fetched, ok bool) {
	f, st := t.fetching(), at.entry.stub()
	if v = f.values[st.ref()]; v == nil {
		// Nobody has bounded these, and bytes last for as long as they are in use.
		if v = t.ask(at); v.heap == nil {
			delete(f.values, st.ref())
			f.size -= st.size()
		}
	}
	err := t.fault // one failure must not be awaited for each of many keys
	if err == nil {
		err = v.build()
	}
	t.fault, v.built.ExpireAt = cmp.Or(t.fault, err), at.entry.expireAt()
	return v, err == nil
}

// getCold is the rest of Get for a stub. The value comes back into memory only if it was used lately too.
func (t *Tx) getCold(at *position) (value.Value, bool) {
	v, ok := t.load(at)
	if !ok {
		return value.Value{}, false
	}
	found := v.built
	if t.NoTouch {
		return found, true
	}
	if t.keyspace.tiering.Load().admits(t.recency(at.entry.flags())) {
		t.install(at, v)
	}
	t.touch(at)
	return found, true
}

// findWarm is find for a value that must be in memory.
func (t *Tx) findWarm(at *position, key []byte) bool {
	return t.find(at, key) && (!at.entry.isStub() || t.warm(at))
}

func (t *Tx) warm(at *position) bool {
	v, ok := t.load(at)
	if ok {
		t.install(at, v)
	}
	return ok
}

// install replaces a stub by its value.
func (t *Tx) install(at *position, from *fetched) {
	v, key := &from.built, at.entry.key()
	t.unseen(at, func() {
		switch {
		case v.Object != nil:
			t.storeObject(at, key, v, share(v.Object))
			v.Object = nil
		case len(v.Bytes) > maxBody:
			t.storeObject(at, key, v, share(newBlob(at.heap, v.Bytes, len(v.Bytes), len(v.Bytes))))
		default:
			t.store(at, key, flagsOf(v), at.entry.times(), v.Bytes, len(v.Bytes))
		}
	})
	t.keyspace.tiering.Load().warmed.Add(1)
}
