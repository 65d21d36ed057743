package packed

import (
	"bytes"
	"encoding/binary"
	"errors"

	"shoal/internal/wire/resp"
)

// ErrListpack reports a damaged listpack.
var ErrListpack = errors.New("invalid listpack")

// A listpack opens with its size in 32 bits and its count in 16. Each entry is
// an encoding byte, data, and the size of those two, readable backwards.
const (
	listpackHeader = 6

	lpString6  = 0x80
	lpInt13    = 0xC0
	lpString12 = 0xE0
	lpString32 = 0xF0
	lpInt16    = 0xF1
	lpInt64    = 0xF4
)

// lpIntWidths holds the widths of the encodings from lpInt16 to lpInt64.
var lpIntWidths = [...]int{2, 3, 4, 8}

// OpenListpack checks a listpack and returns its elements.
func OpenListpack(blob []byte) (Sequence, error) {
	if len(blob) <= listpackHeader || int(binary.LittleEndian.Uint32(blob)) != len(blob) || blob[len(blob)-1] != terminator {
		return Sequence{}, ErrListpack
	}
	s := Sequence{rest: blob[listpackHeader : len(blob)-1], decode: listpackEntry}
	for rest := s.rest; len(rest) > 0; s.left++ {
		var space [5]byte
		_, size := listpackElement(rest)
		back := appendBackLength(space[:0], size)
		if size == 0 || !bytes.HasPrefix(rest[size:], back) {
			return Sequence{}, ErrListpack
		}
		rest = rest[size+len(back):]
	}
	if count := int(binary.LittleEndian.Uint16(blob[4:])); count != uncounted && count != s.left {
		return Sequence{}, ErrListpack
	}
	return s, nil
}

func listpackEntry(b []byte) (Element, int) {
	e, size := listpackElement(b)
	return e, size + backLengthSize(size)
}

func listpackElement(b []byte) (Element, int) {
	switch first := b[0]; {
	case first < lpString6:
		return Element{Int: int64(first)}, 1
	case first < lpInt13:
		return stringAt(b, 1, uint32(first&0x3F))
	case first < lpString12 && len(b) >= 2:
		return Element{Int: int64(int16(binary.BigEndian.Uint16(b)<<3) >> 3)}, 2
	case first < lpString32 && len(b) >= 2:
		return stringAt(b, 2, uint32(binary.BigEndian.Uint16(b)&0xFFF))
	case first == lpString32 && len(b) >= 5:
		return stringAt(b, 5, binary.LittleEndian.Uint32(b[1:]))
	case first >= lpInt16 && first <= lpInt64:
		return integerAt(b, 1, lpIntWidths[first-lpInt16])
	}
	return Element{}, 0
}

// backLengthSize follows Redis, which from two bytes on switches to the next
// width one value early.
func backLengthSize(size int) int {
	switch {
	case size < 1<<7:
		return 1
	case size < 1<<14-1:
		return 2
	case size < 1<<21-1:
		return 3
	case size < 1<<28-1:
		return 4
	}
	return 5
}

func appendBackLength(dst []byte, size int) []byte {
	shift := 7 * (backLengthSize(size) - 1)
	dst = append(dst, byte(size>>shift))
	for shift -= 7; shift >= 0; shift -= 7 {
		dst = append(dst, byte(size>>shift)|0x80)
	}
	return dst
}

// Listpack builds a listpack, which must stay under 4 GB. The zero value is an
// empty one.
type Listpack struct {
	buf   []byte
	count int
}

// Reset empties the listpack and keeps its memory.
func (l *Listpack) Reset() {
	l.buf, l.count = append(l.buf[:0], 0, 0, 0, 0, 0, 0), 0
}

// Len returns the number of elements.
func (l *Listpack) Len() int { return l.count }

// Add appends a string, as an integer if it is one.
func (l *Listpack) Add(s []byte) {
	if len(s) > 0 && s[0] <= '9' {
		if n, ok := resp.ParseInt(s); ok {
			l.AddInt(n)
			return
		}
	}
	start := l.begin()
	switch {
	case len(s) < 1<<6:
		l.buf = append(append(append(l.buf, lpString6|byte(len(s))), s...), byte(1+len(s)))
		return
	case len(s) < 1<<12:
		l.buf = append(l.buf, lpString12|byte(len(s)>>8), byte(len(s)))
	default:
		l.buf = binary.LittleEndian.AppendUint32(append(l.buf, lpString32), uint32(len(s)))
	}
	l.buf = append(l.buf, s...)
	l.buf = appendBackLength(l.buf, len(l.buf)-start)
}

// AddInt appends an integer.
func (l *Listpack) AddInt(n int64) {
	start := l.begin()
	switch {
	case n >= 0 && n < 1<<7:
		l.buf = append(l.buf, byte(n), 1)
		return
	case fits(n, 13):
		l.buf = append(l.buf, lpInt13|byte(n>>8)&0x1F, byte(n))
	default:
		i := 0
		for !fits(n, 8*lpIntWidths[i]) {
			i++
		}
		l.buf = binary.LittleEndian.AppendUint64(append(l.buf, lpInt16+byte(i)), uint64(n))[:start+1+lpIntWidths[i]]
	}
	l.buf = appendBackLength(l.buf, len(l.buf)-start)
}

func fits(n int64, bits int) bool { return n<<(64-bits)>>(64-bits) == n }

func (l *Listpack) begin() int {
	if l.buf == nil {
		l.Reset()
	}
	l.count++
	return len(l.buf)
}

// Bytes returns the encoded listpack, valid until the next change.
func (l *Listpack) Bytes() []byte {
	if l.buf == nil {
		l.Reset()
	}
	l.buf = append(l.buf, terminator)
	blob := l.buf
	l.buf = blob[:len(blob)-1]
	binary.LittleEndian.PutUint32(blob, uint32(len(blob)))
	binary.LittleEndian.PutUint16(blob[4:], uint16(min(l.count, uncounted)))
	return blob
}
