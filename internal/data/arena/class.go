package arena

import "math/bits"

// Sizes go up by 4 bytes to MaxFine, then in 16 steps a doubling, so a block wastes
// at most a sixteenth. Above maxClassSize a block has a span to itself.
const (
	// MaxFine is the size up to which a block wastes at most 3 bytes, once more
	// than 4 are asked for.
	MaxFine = 1 << fineBits

	fineBits     = 8
	stepBits     = 4
	maxClassBits = 20
	minBlock     = 8 // a free one holds a Ref
	maxClassSize = 1 << maxClassBits
	fineClasses  = (MaxFine-minBlock)>>unitShift + 1
	classes      = fineClasses + (maxClassBits-fineBits)<<stepBits
	ownSpan      = -1
)

// classOf returns the class of a block of n bytes, from 1 to maxClassSize, and its size.
func classOf(n int) (class, size int) {
	if n <= MaxFine {
		size = max(minBlock, (n-1)|(1<<unitShift-1)+1)
		return (size - minBlock) >> unitShift, size
	}
	doublings := bits.Len(uint(n-1)) - fineBits - 1
	shift := doublings + fineBits - stepBits
	steps := (n - 1) >> shift
	return fineClasses + (doublings-1)<<stepBits + steps, (steps + 1) << shift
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
