package arena

import "math/bits"

// Sizes go up by 8 bytes to 256, then in 16 steps a doubling, so a block wastes
// at most a sixteenth. Above maxClassSize a block has a span to itself.
const (
	stepBits     = 4
	maxClassSize = 1 << 20
	classes      = 14 << stepBits
	ownSpan      = -1
)

// classOf returns the class of a block of n bytes, from 1 to maxClassSize, and its size.
func classOf(n int) (class, size int) {
	shift := max(unitShift, bits.Len(uint(n-1))-stepBits-1)
	steps := (n - 1) >> shift
	return (shift-unitShift)<<stepBits + steps, (steps + 1) << shift
}

// RoundUp returns the size of the block that Alloc gives for n bytes.
func RoundUp(n int) int {
	if n > maxClassSize {
		return (n + pageSize - 1) &^ (pageSize - 1)
	}
	_, size := classOf(n)
	return size
}

// spanPages returns the fewest pages that blocks of this size fill to within 3%.
func spanPages(size int) int {
	pages := 1
	for pages*pageSize%size > pages*pageSize/32 {
		pages++
	}
	return pages
}
