// Package bitmap treats a string as bits, of which bit 0 is the top bit of the first
// byte. It imports nothing else of Shoal.
package bitmap

import (
	"crypto/subtle"
	"encoding/binary"
	"math/bits"
)

// Get returns a bit. Bits past the end are clear.
func Get(b []byte, at int64) bool {
	return at/8 < int64(len(b)) && b[at/8]&(0x80>>(at%8)) != 0
}

// Set changes a bit that lies within b.
func Set(b []byte, at int64, on bool) {
	if mask := byte(0x80 >> (at % 8)); on {
		b[at/8] |= mask
	} else {
		b[at/8] &^= mask
	}
}

// Count returns how many bits are set from first to last, which lie within b.
func Count(b []byte, first, last int64) int {
	b = b[first/8 : last/8+1]
	count := -bits.OnesCount8(b[0]>>(8-first%8)) - bits.OnesCount8(b[len(b)-1]<<(last%8+1))
	for ; len(b) >= 32; b = b[32:] {
		count += bits.OnesCount64(binary.LittleEndian.Uint64(b)) + bits.OnesCount64(binary.LittleEndian.Uint64(b[8:])) +
			bits.OnesCount64(binary.LittleEndian.Uint64(b[16:])) + bits.OnesCount64(binary.LittleEndian.Uint64(b[24:]))
	}
	for ; len(b) >= 8; b = b[8:] {
		count += bits.OnesCount64(binary.LittleEndian.Uint64(b))
	}
	for _, c := range b {
		count += bits.OnesCount8(c)
	}
	return count
}

// Find returns the lowest bit from first to last, which lie within b, that equals
// on. It returns -1 if there is none.
func Find(b []byte, on bool, first, last int64) int64 {
	var without uint64
	if !on {
		without = ^without
	}
	for at := first; at <= last; {
		switch {
		case at%8 == 0 && at+63 <= last && binary.LittleEndian.Uint64(b[at/8:]) == without:
			at += 64
		case Get(b, at) == on:
			return at
		default:
			at++
		}
	}
	return -1
}

// And combines src, padded with zeros, into dst, which is no shorter.
func And(dst, src []byte) {
	clear(dst[len(src):])
	combine(dst, src, func(a, b uint64) uint64 { return a & b })
}

// Or is like And.
func Or(dst, src []byte) { combine(dst, src, func(a, b uint64) uint64 { return a | b }) }

// Xor is like And.
func Xor(dst, src []byte) { subtle.XORBytes(dst, dst, src) }

// Clear is like And, and keeps the bits that src lacks.
func Clear(dst, src []byte) { combine(dst, src, func(a, b uint64) uint64 { return a &^ b }) }

// Single sets in dst, which is all zeros and no shorter than a source, the bits that just one source has.
func Single(dst []byte, sources [][]byte) {
	const block = 4 << 10
	var seen, repeated [block]byte
	for at := 0; at < len(dst); at += block {
		part := dst[at:min(at+block, len(dst))]
		clear(repeated[:len(part)])
		for _, source := range sources {
			source = source[min(at, len(source)):min(at+block, len(source))]
			again := seen[:copy(seen[:], source)]
			And(again, part[:len(again)])
			Or(repeated[:], again)
			Or(part, source)
		}
		Clear(part, repeated[:len(part)])
	}
}

// Not flips every bit.
func Not(b []byte) { combine(b, b, func(a, _ uint64) uint64 { return ^a }) }

func combine(dst, src []byte, op func(a, b uint64) uint64) {
	for ; len(src) >= 8; dst, src = dst[8:], src[8:] {
		binary.LittleEndian.PutUint64(dst, op(binary.LittleEndian.Uint64(dst), binary.LittleEndian.Uint64(src)))
	}
	for i, c := range src {
		dst[i] = byte(op(uint64(dst[i]), uint64(c)))
	}
}
