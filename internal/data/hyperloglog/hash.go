package hyperloglog

import (
	"encoding/binary"
	"math/bits"
)

// place returns an element's register, and the rank that it brings: one more than
// the trailing zeros in the rest of its hash.
func place(element []byte) (index int, rank uint8) {
	hash := murmur64A(element, 0xadc83b19)
	return int(hash % registerCount), uint8(min(bits.TrailingZeros64(hash>>indexBits)+1, maxRank))
}

// murmur64A is Austin Appleby's MurmurHash64A.
func murmur64A(data []byte, seed uint64) uint64 {
	const multiplier, shift = 0xc6a4a7935bd1e995, 47
	hash := seed ^ uint64(len(data))*multiplier
	for ; len(data) >= 8; data = data[8:] {
		word := binary.LittleEndian.Uint64(data) * multiplier
		hash = (hash ^ (word^word>>shift)*multiplier) * multiplier
	}
	if len(data) > 0 {
		var tail [8]byte
		copy(tail[:], data)
		hash = (hash ^ binary.LittleEndian.Uint64(tail[:])) * multiplier
	}
	hash = (hash ^ hash>>shift) * multiplier
	return hash ^ hash>>shift
}
