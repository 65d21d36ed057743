package packed

import (
	"encoding/binary"
	"errors"
)

// ErrIntset reports a damaged intset.
var ErrIntset = errors.New("invalid intset")

// An intset is a width and a count, in 32 bits each, and ascending integers.
const intsetHeader = 8

// OpenIntset checks an intset and returns its elements, which are distinct.
func OpenIntset(blob []byte) (Sequence, error) {
	if len(blob) < intsetHeader {
		return Sequence{}, ErrIntset
	}
	width, count := int(binary.LittleEndian.Uint32(blob)), int(binary.LittleEndian.Uint32(blob[4:]))
	if width != 2 && width != 4 && width != 8 || width*count != len(blob)-intsetHeader {
		return Sequence{}, ErrIntset
	}
	s := Sequence{rest: blob[intsetHeader:], left: count, decode: func(b []byte) (Element, int) { return integerAt(b, 0, width) }}
	check := s
	previous, _ := check.Next()
	for e, ok := check.Next(); ok; e, ok = check.Next() {
		if e.Int <= previous.Int {
			return Sequence{}, ErrIntset
		}
		previous = e
	}
	return s, nil
}
