package storage

import (
	"encoding/binary"
	"math"

	"shoal/internal/data"
	"shoal/internal/data/arena"
	"shoal/internal/data/value"
	"shoal/internal/tier"
)

// stub stands for a cold value, which is one on disk. It is the body of an entry that has
// isObject, in place of a handle, and is told from that by its size. The key, the type, the
// form, the times and the clock stay in the entry. Each copy of the entry holds the place.
//
//	a string      the place (12 bytes)
//	a collection  that, its length (4) and the size of its Object, or 0 (4)
//	if extended   all that, and the time at which its last element expires, or 0 (8)
type stub []byte

const (
	stringStub, collectionStub, extendedStub = 12, 20, 28

	// MaxCold is the size in memory of the largest value that goes to disk. A collection
	// of that size takes some milliseconds to build again.
	MaxCold = 1 << 20
)

func (e entry) isStub() bool {
	return e[0] == full && flags(e[4])&isObject != 0 && binary.LittleEndian.Uint16(e[6:]) != handleSize
}

func (e entry) stub() stub { return e.body() }

func appendStub(dst []byte, ref tier.Ref, v *value.Value) stub {
	dst = append(dst, make([]byte, stringStub)...)
	if stub(dst).setRef(ref); v.Type == value.String {
		return dst
	}
	t, objectSize := data.Of(v.Type), 0
	if v.Object != nil {
		objectSize = v.Object.Size()
	}
	dst = binary.LittleEndian.AppendUint32(dst, uint32(min(t.Len(*v), math.MaxUint32)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(objectSize))
	if v.Form == value.Extended && t.Expiry != nil {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(t.Expiry.Last(*v)))
	}
	return dst
}

func (s stub) field(offset int) uint32 {
	if len(s) <= offset {
		return 0
	}
	return binary.LittleEndian.Uint32(s[offset:])
}

func (s stub) ref() tier.Ref {
	return tier.Ref{Segment: s.field(0), Offset: s.field(4), Size: s.field(8)}
}

func (s stub) setRef(r tier.Ref) {
	binary.LittleEndian.PutUint32(s, r.Segment)
	binary.LittleEndian.PutUint32(s[4:], r.Offset)
	binary.LittleEndian.PutUint32(s[8:], r.Size)
}

// length counts the elements, or the bytes of a string.
func (s stub) length() int {
	if len(s) == stringStub {
		return int(s.ref().Size)
	}
	return int(s.field(12))
}

// objectSize is 0 if the value is the bytes on disk, as they are.
func (s stub) objectSize() int { return int(s.field(16)) }

// size is about what the value would take in memory.
func (s stub) size() int {
	if size := s.objectSize(); size > 0 {
		return size
	}
	return int(s.ref().Size)
}

func (s stub) lastDue() int64 { return int64(s.field(20)) | int64(s.field(24))<<32 }

// warmUsage returns what Usage would if a stub's value were in memory.
func (e entry) warmUsage() int {
	s, f := e.stub(), e.flags()&^(isObject|expires)
	body, apart := s.size(), s.objectSize()
	if apart == 0 && body > maxBody {
		apart = arena.RoundUp(body)
	}
	if apart > 0 {
		f, body = f|isObject, handleSize
	}
	_, header := layoutFor(f, len(e.key()), body, e.expireAt())
	return arena.RoundUp(header+len(e.key())+body) + tableShare + apart
}

// Cold is what a scan shows in place of the Object of a value that is on disk. It has no other method than Size.
type Cold struct {
	value.Object
	size int
	// Len is that of the type's descriptor.
	Len int
}

// Size is about what the value would take in memory.
func (c *Cold) Size() int { return c.size }

// coldCounts describes the stubs of a table: how many, and their values' bytes on disk and in memory.
type coldCounts struct{ keys, stored, size int64 }

// coldSize is about what a table's cold values would take in memory.
func (s *slot) coldSize() int64 {
	if s.extra == nil {
		return 0
	}
	return s.extra.cold.size
}

// countStub records that a table has gained or lost a stub.
func (k *Keyspace) countStub(s *slot, st stub, sign int64) {
	one := coldCounts{1, int64(st.ref().Size), int64(st.size())}
	c := &s.extras().cold
	c.keys, c.stored, c.size = c.keys+sign, c.stored+sign*one.stored, c.size+sign*one.size
	k.tiering.Load().count(one, sign)
}

// dropStub comes before an entry that is a stub is replaced or removed.
func (k *Keyspace) dropStub(s *slot, e entry) {
	k.countStub(s, e.stub(), -1)
	k.tiering.Load().store.Release(e.stub().ref())
}

// storeStub makes a key cold. It takes over a hold on the stub's place.
func (t *Tx) storeStub(at *position, key []byte, f flags, when times, st stub) {
	t.keyspace.countStub(at.slot, st, 1)
	t.store(at, key, f&kindMask&^expires|isObject, when, st, len(st))
}

// unseen runs a change that leaves a key's value what it was. So that is no
// access, and the snapshots that were owed the key still are.
func (t *Tx) unseen(at *position, change func()) {
	const kept = ^kindMask
	before := at.entry.flags()
	change()
	at.entry.setFlags(at.entry.flags()&^kept | before&kept)
}

// Stat is Peek without the Bytes or the Object, and so reads no disk.
func (t *Tx) Stat(key []byte) (v value.Value, found bool) {
	var at position
	if found = t.find(&at, key); !found {
		t.Stats.Misses++
		return v, false
	}
	t.Stats.Hits++
	at.entry.describe(&v)
	return v, true
}

// Touch counts as an access to a key whatever NoTouch is, and reports whether it is there.
func (t *Tx) Touch(key []byte) bool {
	var at position
	if !t.find(&at, key) {
		t.Stats.Misses++
		return false
	}
	t.Stats.Hits++
	t.touch(&at)
	return true
}
