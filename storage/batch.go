package storage

import (
	"cmp"

	"shoal/internal/base/database"
	"shoal/internal/data/arena/index"
	"shoal/internal/data/value"
	"shoal/internal/tier"
)

// batch is a run of copied entries, with the objects of those that have one, and the places of those that are cold.
type batch struct {
	entries []byte
	headers []header
	objects []*shared
	cold    []tier.Ref
	size    int
}

type header struct {
	length int32
	db     database.ID
}

func (b *batch) add(k *Keyspace, s *slot, e entry) {
	whole := e.whole()
	b.entries, b.headers = append(b.entries, whole...), append(b.headers, header{int32(len(whole)), s.db})
	b.size += len(whole) + 8
	if o := s.objectOf(e); o != nil {
		o.users.Add(1)
		b.objects = append(b.objects, o)
		// A larger object is never copied, so holding it costs no more than this.
		b.size += min(o.Size(), smallObject)
	} else if e.isStub() {
		ref := e.stub().ref()
		k.tiering.Load().store.Retain(ref)
		b.cold, b.size = append(b.cold, ref), b.size+min(int(ref.Size), smallObject)
	}
}

// emit shows each key to visit. It reads the cold values side by side, and leaves them cold.
func (b *batch) emit(k *Keyspace, visit func(Record) error) error {
	rest, objects, cold := b.entries, b.objects, readAhead{unasked: b.cold}
	for _, h := range b.headers {
		e := entry(rest[:h.length])
		rest = rest[h.length:]
		record := Record{DB: h.db, Key: e.key(), flags: e.flags()}
		var err error
		switch {
		case e.flags()&isObject == 0:
			e.read(&record.Value, nil)
			err = visit(record)
		case e.isStub():
			err = cold.emit(k, e, record, visit)
		default:
			e.read(&record.Value, objects[0])
			objects, err = objects[1:], visit(record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// release empties the batch.
func (b *batch) release(k *Keyspace) {
	for _, o := range b.objects {
		k.release(o)
	}
	for _, ref := range b.cold {
		k.tiering.Load().store.Release(ref)
	}
	clear(b.objects)
	*b = batch{entries: b.entries[:0], headers: b.headers[:0], objects: b.objects[:0], cold: b.cold[:0]}
}

// readAhead reads places in their order.
type readAhead struct {
	unasked []tier.Ref
	asked   []*tier.Read
	size    int
}

// emit gives a record the next value, which is that of a stub.
func (r *readAhead) emit(k *Keyspace, e entry, record Record, visit func(Record) error) error {
	// These leave most of the disk to clients.
	const mostReads, mostBytes = 32, 2 * MaxCold
	for ; len(r.unasked) > 0 && len(r.asked) < mostReads && r.size < mostBytes; r.unasked = r.unasked[1:] {
		r.asked, r.size = append(r.asked, k.tiering.Load().store.FetchOnce(r.unasked[0])), r.size+int(r.unasked[0].Size)
	}
	stored, err := r.asked[0].Wait()
	r.asked[0], r.asked, r.size = nil, r.asked[1:], r.size-len(stored)
	var heap *value.Heap
	if e.stub().objectSize() > 0 {
		heap = k.Heap(record.Key)
	}
	if err == nil {
		record.Value, err = decode(stored, e.flags(), heap)
	}
	if err != nil {
		return unreadable(err)
	}
	if record.ExpireAt = e.expireAt(); record.Object != nil {
		defer record.Object.Free()
	}
	return visit(record)
}

// Each shows emit the keys of each database in ascending order, with those that are past
// their time, and without the hidden ones. The Tx must hold all slots or none. Its error is a Fault too.
func (t *Tx) Each(emit func(Record) error) (err error) {
	k := t.keyspace
	var b batch
	for _, d := range k.inUse() {
		for s := range d.occupiedSlots(k.hidden.Load()) {
			for cursor, more := index.Hash(0), true; more && err == nil; more = cursor != 0 {
				t.enter(&k.slots[s.id], true)
				cursor = t.scanned.fill(k.heap(s.id), s, cursor, scanStep)
				for _, word := range t.scanned {
					b.add(k, s, entryAt(k.heap(s.id), word.Ref()))
				}
				t.leave(&k.slots[s.id])
				err = b.emit(k, emit)
				b.release(k)
			}
		}
	}
	t.fault = cmp.Or(t.fault, err)
	return err
}
