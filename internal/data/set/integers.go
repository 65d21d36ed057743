package set

import (
	"encoding/binary"
	"math/bits"
	"sort"
	"strconv"

	"shoal/internal/data/pack"
)

// integers is a set of integers: their width in a byte, and then all of them in
// ascending order, lowest byte first. With no bytes it is empty.
type integers struct{ pack.Draft }

// widthOf returns 2, 4 or 8.
func widthOf(n int64) int {
	return max(2, 1<<bits.Len(uint(bits.Len64(uint64(n^n>>63))/8)))
}

func appendInteger(dst []byte, n int64, width int) []byte {
	var all [8]byte
	binary.LittleEndian.PutUint64(all[:], uint64(n))
	return append(dst, all[:width]...)
}

func (s *integers) width() int {
	if len(s.Bytes) == 0 {
		return 0
	}
	return int(s.Bytes[0])
}

func (s *integers) len() int {
	if len(s.Bytes) == 0 {
		return 0
	}
	return (len(s.Bytes) - 1) >> bits.TrailingZeros8(s.Bytes[0])
}

func (s *integers) at(i int) int64 {
	switch s.Bytes[0] {
	case 2:
		return int64(int16(binary.LittleEndian.Uint16(s.Bytes[1+2*i:])))
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(s.Bytes[1+4*i:])))
	}
	return int64(binary.LittleEndian.Uint64(s.Bytes[1+8*i:]))
}

func (s *integers) text(i int, digits *pack.Digits) []byte {
	return strconv.AppendInt(digits[:0], s.at(i), 10)
}

// search returns where n is, or would be.
func (s *integers) search(n int64) (i int, found bool) {
	count := s.len()
	i = sort.Search(count, func(i int) bool { return s.at(i) >= n })
	return i, i < count && s.at(i) == n
}

func (s *integers) insert(i int, n int64) {
	if width := widthOf(n); width > s.width() {
		var wider integers
		gap := append(wider.Splice(0, 0, 1+width*s.len()), byte(width))
		for j := range s.len() {
			gap = appendInteger(gap, s.at(j), width)
		}
		s.Release()
		*s = wider
	}
	width := s.width()
	appendInteger(s.Splice(1+i*width, 0, width), n, width)
}

func (s *integers) remove(i int) { s.Splice(1+i*s.width(), s.width(), 0) }
