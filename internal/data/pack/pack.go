// Package pack lays byte strings end to end, for small collections. Each
// element starts with a tag that gives its size, and one that spells an integer
// is stored as that integer. A string has one encoding only, so elements can be
// compared without decoding them. A run is read from the front.
//
// The layout never leaves memory. The package imports only resp.
package pack

import (
	"encoding/binary"
	"math/bits"
	"strconv"

	"shoal/internal/wire/resp"
)

// The first tag of each kind.
const (
	// A lower tag is the length of the string that follows.
	smallIntTag = 0x80 // plus the integer itself
	wideIntTag  = 0xf6 // plus one less than the bytes that follow, lowest first
	string16Tag = 0xfe // the length follows
	string32Tag = 0xff
)

// Digits is room to spell any integer.
type Digits [20]byte

// Element is one encoded string, exactly.
type Element []byte

// First returns the element that a run starts with.
func First(run []byte) Element {
	return Element(run[:Skip(run)])
}

// Skip returns the size of the element that a run starts with.
func Skip(run []byte) int {
	switch tag := int(run[0]); {
	case tag < smallIntTag:
		return 1 + tag
	case tag < wideIntTag:
		return 1
	case tag < string16Tag:
		return 2 + tag - wideIntTag
	case tag == string16Tag:
		return 3 + int(binary.LittleEndian.Uint16(run[1:]))
	}
	return 5 + int(binary.LittleEndian.Uint32(run[1:]))
}

// Text returns the string: the element's own bytes, or an integer spelled into digits.
func (e Element) Text(digits *Digits) []byte {
	if e[0] < smallIntTag {
		return e[1:]
	}
	return e.uncommonText(digits)
}

func (e Element) uncommonText(digits *Digits) []byte {
	switch e[0] {
	case string16Tag:
		return e[3:]
	case string32Tag:
		return e[5:]
	}
	n, _ := e.Int()
	return strconv.AppendInt(digits[:0], n, 10)
}

// Int returns the integer that the string spells, if it does.
func (e Element) Int() (n int64, ok bool) {
	switch tag := e[0]; {
	case tag < smallIntTag || tag >= string16Tag:
		return 0, false
	case tag < wideIntTag:
		return int64(tag - smallIntTag), true
	}
	if width := len(e) - 1; width >= 4 { // its first four bytes and its last, which may overlap
		high := int64(int32(binary.LittleEndian.Uint32(e[len(e)-4:])))
		return high<<(8*(width-4)) | int64(binary.LittleEndian.Uint32(e[1:])), true
	}
	n = int64(int8(e[len(e)-1]))
	for i := len(e) - 2; i > 0; i-- {
		n = n<<8 | int64(e[i])
	}
	return n, true
}

// Append appends the element for text.
func Append(run, text []byte) []byte {
	switch size := len(text); {
	case size < smallIntTag:
		if size > 0 && text[0] <= '9' {
			if n, ok := resp.ParseInt(text); ok {
				return AppendInt(run, n)
			}
		}
		run = append(run, byte(size))
	case size < 1<<16:
		run = binary.LittleEndian.AppendUint16(append(run, string16Tag), uint16(size))
	default:
		run = binary.LittleEndian.AppendUint32(append(run, string32Tag), uint32(size))
	}
	return append(run, text...)
}

// AppendInt appends the element for the digits of n.
func AppendInt(run []byte, n int64) []byte {
	width := intWidth(n)
	if width == 0 {
		return append(run, smallIntTag+byte(n))
	}
	run = append(run, wideIntTag+byte(width-1))
	for range width {
		run = append(run, byte(n))
		n >>= 8
	}
	return run
}

// intWidth returns how many bytes follow the tag of n.
func intWidth(n int64) int {
	if uint64(n) < wideIntTag-smallIntTag {
		return 0
	}
	return bits.Len64(uint64(n^n>>63))/8 + 1
}

// Size returns how many bytes Append adds for text.
func Size(text []byte) int {
	switch size := len(text); {
	case size >= 1<<16:
		return 5 + size
	case size >= smallIntTag:
		return 3 + size
	case size > 0 && text[0] <= '9':
		if n, ok := resp.ParseInt(text); ok {
			return 1 + intWidth(n)
		}
	}
	return 1 + len(text)
}

// Find looks for text among the first elements of the run's records, which have
// that many elements each. It returns the offset of the record, or -1, and how
// many records it passed over.
func Find(run, text []byte, width int) (offset, passed int) {
	// An element that may be an integer is compared whole, and a longer one by
	// its size and its string.
	var room [9]byte
	size, tail := Size(text), text
	if size <= len(room) {
		tail = Append(room[:0], text)
	}
	for ; offset < len(run); passed++ {
		end := offset + Skip(run[offset:])
		if end-offset == size && run[end-1] == tail[len(tail)-1] && string(run[end-len(tail):end]) == string(tail) {
			return offset, passed
		}
		offset = end
		for range width - 1 {
			offset += Skip(run[offset:])
		}
	}
	return -1, passed
}
