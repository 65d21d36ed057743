// Package packed reads the compact encodings that Redis stores inside RDB
// strings (listpack, ziplist and intset) and builds listpacks. It imports
// only resp from Shoal.
//
// Each Open function checks the whole blob, so iteration cannot fail and Len
// is safe to allocate by.
package packed

import (
	"iter"
	"strconv"

	"shoal/internal/wire/resp"
)

// Element is a string that may be stored as an integer.
type Element struct {
	// Bytes points into the blob. It is nil if the element is an integer.
	Bytes []byte
	Int   int64
}

// Integer returns the element's value if it is an integer, stored either way.
func (e Element) Integer() (int64, bool) {
	if e.Bytes == nil {
		return e.Int, true
	}
	return resp.ParseInt(e.Bytes)
}

// Append appends the element as a string.
func (e Element) Append(dst []byte) []byte {
	if e.Bytes == nil {
		return strconv.AppendInt(dst, e.Int, 10)
	}
	return append(dst, e.Bytes...)
}

// MaxIntLen is the length of the longest integer in decimal.
const MaxIntLen = len("-9223372036854775808")

// Sequence is a cursor over the elements of a checked blob.
type Sequence struct {
	rest []byte
	left int
	// decode returns the first element and its encoded size, or size 0.
	decode func([]byte) (Element, int)
}

// Len returns the number of elements not yet read.
func (s *Sequence) Len() int { return s.left }

// Next returns the next element, or false after the last.
func (s *Sequence) Next() (Element, bool) {
	if s.left == 0 {
		return Element{}, false
	}
	e, size := s.decode(s.rest)
	s.rest, s.left = s.rest[size:], s.left-1
	return e, true
}

// Strings yields the remaining elements as strings. Each stays valid until two
// more have been yielded, so that a caller can collect a pair.
func (s *Sequence) Strings() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var digits [2][MaxIntLen]byte
		for e, ok := s.Next(); ok; e, ok = s.Next() {
			if e.Bytes == nil {
				e.Bytes = e.Append(digits[s.left%2][:0])
			}
			if !yield(e.Bytes) {
				return
			}
		}
	}
}

const (
	terminator = 0xFF
	// uncounted in a header means that there are too many elements to say.
	uncounted = 0xFFFF
)

// integerAt decodes the signed little-endian integer of the given width that
// follows skip bytes. The size is 0 if b is too short.
func integerAt(b []byte, skip, width int) (Element, int) {
	if len(b) < skip+width {
		return Element{}, 0
	}
	var n uint64
	for i, c := range b[skip : skip+width] {
		n |= uint64(c) << (8 * i)
	}
	unused := 64 - 8*width
	return Element{Int: int64(n<<unused) >> unused}, skip + width
}

// stringAt is integerAt for a string.
func stringAt(b []byte, skip int, length uint32) (Element, int) {
	if int64(len(b)-skip) < int64(length) {
		return Element{}, 0
	}
	end := skip + int(length)
	return Element{Bytes: b[skip:end:end]}, end
}
