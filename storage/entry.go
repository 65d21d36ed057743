package storage

import (
	"encoding/binary"
	"math"

	"shoal/internal/data/arena"
	"shoal/internal/data/value"
)

// entry is the arena block of one key: a header, the key, and the body, which is
// the value's bytes, the handle of an object, or a stub. The header starts with a byte that
// tells its layout and the upper three bytes of the flags. Most strings need
// little more:
//
//	plain  nothing. The first byte holds the key's size (6 bits) and how many
//	       bytes of the block are unused (2), which gives the body's size.
//	timed  8 bytes: the expiry (44 bits), the key's size (8) and the body's (12).
//	full   the lowest byte of the flags; the key's size, or longKey; the body's
//	       size in 2 bytes; the expiry in 8, if flagged; the first deadline
//	       of its elements in 8, if extended; the key's size in 4, after longKey.
//
// The slice of a plain entry is its block. Another may reach far past its end.
type entry []byte

// The first byte of a header.
const (
	full = iota
	timed
	// From plain on it holds sizes, since the key of a plain entry is not empty.
	plain = 1 << unusedBits
)

const (
	plainSize, timedSize, fullSize = 4, 12, 8

	unusedBits  = 2
	maxPlainKey = math.MaxUint8 >> unusedBits

	timedExpiryBits = 44 // until the year 2527
	maxTimedBody    = 1<<12 - 1

	longKey = math.MaxUint8
	// maxBody is the largest value that lies in its entry. A larger one is a blob.
	maxBody = math.MaxUint16
)

// flags holds, from the lowest bit: the type (4 bits), the form (2), expires,
// isObject, the snapshot marks (2) and the clock of its accesses (22).
type flags uint32

const (
	formShift        = 4
	kindMask   flags = 1<<markShift - 1 // 0 for a lasting string that lies in its entry
	extended   flags = flags(value.Extended) << formShift
	expires    flags = 1 << 6
	isObject   flags = 1 << 7
	markShift        = 8
	clockShift       = markShift + lanes
	clockMask        = 1<<(32-clockShift) - 1
)

func entryAt(h *arena.Heap, r arena.Ref) entry { return h.Block(r) }

func (e entry) flags() flags {
	f := flags(binary.LittleEndian.Uint32(e)) &^ kindMask
	switch e[0] {
	case full:
		f |= flags(e[4])
	case timed:
		f |= expires
	}
	return f
}

// setFlags can change the type and form only of an entry that holds an object.
func (e entry) setFlags(f flags) {
	binary.LittleEndian.PutUint32(e, uint32(f&^kindMask)|uint32(e[0]))
	if f&isObject != 0 {
		e[4] = byte(f)
	}
}

func (f flags) marks() uint8 { return uint8(f>>markShift) & allLanes }

func (e entry) expireAt() int64 {
	switch {
	case e[0] == timed:
		return int64(binary.LittleEndian.Uint64(e[4:]) % (1 << timedExpiryBits))
	case e[0] == full && flags(e[4])&expires != 0:
		return int64(binary.LittleEndian.Uint64(e[fullSize:]))
	}
	return 0
}

func (e entry) keyExpired(now int64) bool { return e.flags()&expires != 0 && e.expireAt() < now }

func (f flags) valueType() value.Type { return value.Type(f % (1 << formShift)) }

// due returns the first deadline of the value's elements, or 0.
func (e entry) due() int64 {
	if e[0] != full || flags(e[4])&extended == 0 {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(e[fullSize+int(flags(e[4])&expires)>>3:]))
}

// setDue is for an extended entry.
func (e entry) setDue(due int64) {
	binary.LittleEndian.PutUint64(e[fullSize+int(flags(e[4])&expires)>>3:], uint64(due))
}

// bounds returns where the key starts, where the body starts, and where that ends.
func (e entry) bounds() (key, body, end int) {
	switch first := int(e[0]); {
	case first >= plain:
		return plainSize, plainSize + first>>unusedBits, len(e) - first%plain
	case first == timed:
		sizes := int(binary.LittleEndian.Uint64(e[4:]) >> timedExpiryBits)
		body = timedSize + sizes&math.MaxUint8
		return timedSize, body, body + sizes>>8
	}
	header := binary.LittleEndian.Uint64(e)
	key = fullSize + int(flags(header>>32)&expires)>>3 + int(flags(header>>32)&extended)>>2
	size := int(uint8(header >> 40))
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

// whole returns the bytes from which a copy can be read as an entry.
func (e entry) whole() []byte {
	if e[0] >= plain {
		return e
	}
	return e[:e.size()]
}

// usage returns the memory that the entry takes, without its object.
func (e entry) usage() int { return arena.RoundUp(e.size()) + tableShare }

// tableShare is about what an entry takes of its table.
const tableShare = 10

func (e entry) handle() handle { return handle(binary.LittleEndian.Uint32(e.body())) }

// layoutFor returns the smallest layout that can hold an entry, and the size of its header.
func layoutFor(f flags, keySize, bodySize int, expireAt int64) (layout, size int) {
	switch {
	case f&kindMask != 0:
	case expireAt == 0:
		if keySize > 0 && keySize <= maxPlainKey && plainSize+keySize+bodySize <= arena.MaxFine {
			return plain, plainSize
		}
	case expireAt>>timedExpiryBits == 0 && keySize <= math.MaxUint8 && bodySize <= maxTimedBody:
		return timed, timedSize
	}
	size = fullSize
	if expireAt != 0 {
		size += 8
	}
	if f&extended != 0 {
		size += 8
	}
	if keySize >= longKey {
		size += 4
	}
	return full, size
}

// writeHeader writes all that comes before the key, but for what setDue does.
func (e entry) writeHeader(layout int, f flags, keySize, bodySize int, expireAt int64) {
	switch layout {
	case plain:
		unused := len(e) - plainSize - keySize - bodySize
		binary.LittleEndian.PutUint32(e, uint32(f)|uint32(keySize<<unusedBits|unused))
	case timed:
		binary.LittleEndian.PutUint32(e, uint32(f)|timed)
		binary.LittleEndian.PutUint64(e[4:], uint64(expireAt)|uint64(keySize|bodySize<<8)<<timedExpiryBits)
	default:
		rest := e[fullSize:]
		if expireAt != 0 {
			f |= expires
			binary.LittleEndian.PutUint64(rest, uint64(expireAt))
			rest = rest[8:]
		}
		if f&extended != 0 {
			rest = rest[8:]
		}
		if keySize >= longKey {
			binary.LittleEndian.PutUint32(rest, uint32(keySize))
		}
		sizes := uint64(min(keySize, longKey) | bodySize<<8)
		binary.LittleEndian.PutUint64(e, uint64(f&^kindMask)|uint64(f&kindMask)<<32|sizes<<40) // full is 0
	}
}

func (f flags) form() value.Form { return value.Form(f >> formShift & 3) }

// describe is read without the content.
func (e entry) describe(v *value.Value) { e.read(v, nil); v.Bytes = nil }

// read fills in the value of an entry that is no stub. object is what its handle names, if it has one.
func (e entry) read(v *value.Value, object *shared) {
	f := e.flags()
	v.Type, v.Form, v.ExpireAt = f.valueType(), f.form(), e.expireAt()
	if object == nil {
		v.Bytes = e.body()
	} else if b, ok := object.Object.(*blob); ok {
		v.Bytes = b.bytes()
	} else {
		v.Object = object.Object
	}
}

func flagsOf(v *value.Value) flags { return flags(v.Type) | flags(v.Form)<<formShift }
