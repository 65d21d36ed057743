package storage

import (
	"sync/atomic"

	"shoal/internal/data/arena"
	"shoal/internal/data/journal"
	"shoal/internal/data/value"
)

// shared is an object with a count of its users: the keyspace, and each
// snapshot that has yet to write it. It does not change while it has two.
type shared struct {
	value.Object
	users  atomic.Int32
	charge uint32
}

func share(o value.Object) *shared {
	s := &shared{Object: o, charge: chargeFor(o)}
	s.users.Store(1)
	return s
}

// keptForUndo is added to the users of an object that an undo may put back. It
// keeps the object from being freed, but not from changing.
const keptForUndo = 1 << 30

func (s *shared) pinned() bool { return s.users.Load()&^keptForUndo > 1 }
func (s *shared) kept() bool   { return s.users.Load()&keptForUndo != 0 }

// smallObject is the size up to which a command may free or copy an object
// itself, since that takes well under a millisecond.
const smallObject = 128 << 10

func (k *Keyspace) release(s *shared) {
	if s.users.Add(-1) > 0 {
		return
	}
	if _, isBlob := s.Object.(*blob); isBlob || s.Size() <= smallObject {
		s.Free()
	} else {
		k.freeLater(int64(s.Size()), s.Free)
	}
}

// drop releases an object that has left its slot.
func (k *Keyspace) drop(s *shared) {
	k.accounting.outside.Add(-s.cost())
	k.release(s)
}

// handle is how an entry, which cannot hold a pointer, names an object of its slot.
type handle uint32

const handleSize = 4

type objects struct {
	list   []*shared
	unused []handle
	// charged is the cost of them all.
	charged int64
}

func (o *objects) add(s *shared) handle {
	o.charged += s.cost()
	if n := len(o.unused); n > 0 {
		h := o.unused[n-1]
		o.unused, o.list[h] = o.unused[:n-1], s
		return h
	}
	o.list = append(o.list, s)
	return handle(len(o.list) - 1)
}

func (o *objects) remove(h handle) *shared {
	s := o.list[h]
	o.charged -= s.cost()
	o.list[h], o.unused = nil, append(o.unused, h)
	if len(o.unused) == len(o.list) {
		*o = objects{}
	}
	return s
}

// objectOf returns the entry's object, or nil.
func (s *slot) objectOf(e entry) *shared {
	if e.flags()&isObject == 0 || e.isStub() {
		return nil
	}
	return s.extra.objects.list[e.handle()]
}

// blob holds bytes that are too many for an entry, so that renaming the key or
// taking a snapshot of it need not copy them.
type blob struct {
	heap           *arena.Heap
	ref            arena.Ref
	size, capacity int
	// start is where the bytes begin in a block that was an ArenaBuffer.
	start int

	undo       *journal.Log[overwritten]
	sizeBefore int
}

// newBlob returns size bytes that start with content.
func newBlob(h *arena.Heap, content []byte, size, capacity int) *blob {
	b := &blob{heap: h, ref: h.Alloc(capacity), size: size, capacity: arena.RoundUp(capacity)}
	arena.Copy(b.bytes(), content)
	return b
}

func (b *blob) bytes() []byte       { return b.heap.Bytes(b.ref, b.start+b.size)[b.start:] }
func (b *blob) Size() int           { return b.capacity }
func (b *blob) Clone() value.Object { return newBlob(b.heap, b.bytes(), b.size, b.capacity) }
func (b *blob) Free()               { b.heap.Free(b.ref) }

func (b *blob) Compact(uint64) uint64 {
	b.ref = b.heap.Relocate(b.ref)
	return 0
}

// resize keeps the leading bytes. Growth leaves room, so that appending a byte
// at a time takes linear time.
func (b *blob) resize(size int) {
	b.save(size, b.size)
	if b.start+size <= b.capacity && size > b.capacity/2 {
		b.size = size
		return
	}
	resized := newBlob(b.heap, b.bytes(), size, min(size+size/4, arena.MaxBlock))
	b.Free()
	b.ref, b.start, b.size, b.capacity = resized.ref, 0, size, resized.capacity
}
