package storage

import (
	"encoding/binary"
	"math"

	"shoal/internal/arena"
	"shoal/internal/value"
)

// entry is the arena block of one key:
//
//	flags      4 bytes
//	key size   2 bytes, or longKey
//	body size  2 bytes
//	expiry     8 bytes, if flagged
//	key size   4 bytes, after longKey
//	key
//	body       the value's bytes or, if flagged, the handle of an object
//
// The slice may reach past the entry's end.
type entry []byte

const (
	headerSize = 8
	longKey    = math.MaxUint16
	// maxBody is the largest value that lies in its entry. A larger one is a blob.
	maxBody = math.MaxUint16
)

// flags holds, from the lowest bit: the type (4 bits), the form (2), expires,
// isObject, the snapshot marks (2) and the clock of its accesses (22).
type flags uint32

const (
	formShift        = 4
	expires    flags = 1 << 6
	isObject   flags = 1 << 7
	markShift        = 8
	clockShift       = markShift + lanes
	clockMask        = 1<<(32-clockShift) - 1
)

func entryAt(h *arena.Heap, r arena.Ref) entry { return h.Bytes(r, arena.MaxBlock) }

func (e entry) flags() flags     { return flags(binary.LittleEndian.Uint32(e)) }
func (e entry) setFlags(f flags) { binary.LittleEndian.PutUint32(e, uint32(f)) }

func (f flags) marks() uint8 { return uint8(f>>markShift) & allLanes }

func (e entry) expireAt() int64 {
	if e.flags()&expires == 0 {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(e[headerSize:]))
}

// bounds returns where the key starts, where the body starts, and where that ends.
func (e entry) bounds() (key, body, end int) {
	header := binary.LittleEndian.Uint64(e)
	key = headerSize + int(flags(header)&expires)>>3
	size := int(uint16(header >> 32))
	if size == longKey {
		size = int(binary.LittleEndian.Uint32(e[key:]))
		key += 4
	}
	return key, key + size, key + size + int(header>>48)
}

func (e entry) key() []byte {
	key, body, _ := e.bounds()
	return e[key:body:body]
}

func (e entry) body() []byte {
	_, body, end := e.bounds()
	return e[body:end:end]
}

func (e entry) size() int {
	_, _, end := e.bounds()
	return end
}

// usage returns the memory that the entry takes, without its object.
func (e entry) usage() int {
	const tableShare = 10
	return arena.RoundUp(e.size()) + tableShare
}

func (e entry) handle() handle { return handle(binary.LittleEndian.Uint32(e.body())) }

func entrySize(keySize, bodySize int, expireAt int64) int {
	size := headerSize + keySize + bodySize
	if expireAt != 0 {
		size += 8
	}
	if keySize >= longKey {
		size += 4
	}
	return size
}

// writeHeader writes all that comes before the key, and returns where that goes.
func (e entry) writeHeader(f flags, keySize, bodySize int, expireAt int64) (key int) {
	key = headerSize
	if expireAt != 0 {
		f |= expires
		binary.LittleEndian.PutUint64(e[key:], uint64(expireAt))
		key += 8
	}
	if keySize >= longKey {
		binary.LittleEndian.PutUint32(e[key:], uint32(keySize))
		key += 4
	}
	binary.LittleEndian.PutUint64(e, uint64(f)|uint64(min(keySize, longKey))<<32|uint64(bodySize)<<48)
	return key
}

// read fills in the entry's value. object is what its handle names, if it has one.
func (e entry) read(v *value.Value, object *shared) {
	f := e.flags()
	v.Type, v.Form, v.ExpireAt = value.Type(f&15), value.Form(f>>formShift&3), e.expireAt()
	if object == nil {
		v.Bytes = e.body()
	} else if b, ok := object.Object.(*blob); ok {
		v.Bytes = b.bytes()
	} else {
		v.Object = object.Object
	}
}

func flagsOf(v *value.Value) flags { return flags(v.Type) | flags(v.Form)<<formShift }
