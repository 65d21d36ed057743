// Package lzf implements LZF, the compression of long strings in RDB files. It
// imports nothing else from Shoal.
//
// A stream is a sequence of runs. A control byte below 32 announces that many
// literal bytes plus one. Any other holds a length in its top three bits (7
// means that a further length byte follows) and the high bits of a distance,
// and copies length+2 bytes from distance+1 bytes back.
package lzf

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
)

const (
	maxLiterals = 1 << 5
	maxDistance = 1 << 13
	minMatch    = 3
	longMatch   = 7
	maxMatch    = longMatch + 255 + 2
	tableBits   = 14
)

// ErrCorrupt reports input that does not expand to the announced size.
var ErrCorrupt = errors.New("invalid LZF data")

// Expand returns the size bytes that src stands for, in buf's memory if they
// fit. It allocates only after it has seen that size is true.
func Expand(buf, src []byte, size int) ([]byte, error) {
	if size > cap(buf) {
		if expandedSize(src) != size {
			return nil, ErrCorrupt
		}
		buf = make([]byte, size)
	}
	dst, out := buf[:size], 0
	for len(src) > 0 {
		head, length, distance := nextRun(src)
		if head == 0 || length > size-out || distance > out {
			return nil, ErrCorrupt
		}
		if distance == 0 {
			out += copy(dst[out:], src[1:head])
		} else {
			// A match may overlap its own output, so each pass doubles it.
			for from, end := out-distance, out+length; out < end; {
				out += copy(dst[out:end], dst[from:out])
			}
		}
		src = src[head:]
	}
	if out != size {
		return nil, ErrCorrupt
	}
	return dst, nil
}

// nextRun decodes the run that opens src: its size in src (0 if it is cut
// short), its size in the output, and its distance (0 for literals).
func nextRun(src []byte) (head, length, distance int) {
	control := int(src[0])
	switch length = control >> 5; {
	case length == 0 && len(src) >= control+2:
		return control + 2, control + 1, 0
	case length == longMatch && len(src) >= 3:
		return 3, length + int(src[1]) + 2, (control&31)<<8 + int(src[2]) + 1
	case length != 0 && length != longMatch && len(src) >= 2:
		return 2, length + 2, (control&31)<<8 + int(src[1]) + 1
	}
	return 0, 0, 0
}

func expandedSize(src []byte) int {
	size := 0
	for len(src) > 0 {
		head, length, _ := nextRun(src)
		if head == 0 {
			return -1
		}
		size, src = size+length, src[head:]
	}
	return size
}

// Compressor holds the match table, so that short strings need not clear it.
// The zero value is ready to use.
type Compressor struct {
	// seen maps the hash of three bytes to where they last stood, counted from
	// the first input ever. Entries below base belong to earlier inputs.
	seen [1 << tableBits]uint32
	base uint32
}

// MaxInput is the longest string that Append takes.
const MaxInput = 1 << 30

// Append appends the compressed form of src, which may be longer than src.
func (c *Compressor) Append(dst, src []byte) []byte {
	if c.base > 2*MaxInput {
		*c = Compressor{}
	}
	base := int(c.base) + 1
	c.base += uint32(len(src)) + 1
	dst = slices.Grow(dst, len(src)+len(src)/maxLiterals+1)
	pending := 0
	for at := 0; at+minMatch <= len(src); {
		three := uint32(src[at]) | uint32(src[at+1])<<8 | uint32(src[at+2])<<16
		entry := &c.seen[three*0x9E3779B1>>(32-tableBits)]
		from := int(*entry) - base
		*entry = uint32(base + at)
		length := 0
		if from >= 0 && at-from <= maxDistance {
			length = commonPrefix(src[at:min(len(src), at+maxMatch)], src[from:])
		}
		if length < minMatch {
			// Stride faster through data that does not repeat.
			at += 1 + min((at-pending)>>4, 30)
			continue
		}
		dst = appendMatch(appendLiterals(dst, src[pending:at]), length-2, at-from-1)
		at += length
		pending = at
	}
	return appendLiterals(dst, src[pending:])
}

// commonPrefix needs b to be no shorter than a.
func commonPrefix(a, b []byte) (n int) {
	for ; n+8 <= len(a); n += 8 {
		if differing := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); differing != 0 {
			return n + bits.TrailingZeros64(differing)/8
		}
	}
	for n < len(a) && a[n] == b[n] {
		n++
	}
	return n
}

func appendLiterals(dst, literals []byte) []byte {
	for len(literals) > 0 {
		n := min(len(literals), maxLiterals)
		dst = append(append(dst, byte(n-1)), literals[:n]...)
		literals = literals[n:]
	}
	return dst
}

func appendMatch(dst []byte, length, distance int) []byte {
	if length < longMatch {
		return append(dst, byte(length<<5|distance>>8), byte(distance))
	}
	return append(dst, byte(longMatch<<5|distance>>8), byte(length-longMatch), byte(distance))
}
