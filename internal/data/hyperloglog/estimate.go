package hyperloglog

import (
	"iter"
	"math"
)

// Registers is the union of some sketches, packed as a dense one is. The zero value is empty.
type Registers struct {
	packed [denseSize]byte
	// used says that a sketch has been included.
	used bool
}

func (r *Registers) sketch() Sketch { return r.packed[:] }

// Len returns the number of registers.
func (r *Registers) Len() int { return registerCount }

// Ranks yields what each register holds.
func (r *Registers) Ranks() iter.Seq[uint8] {
	return func(yield func(uint8) bool) {
		for index := 0; index < registerCount && yield(r.sketch().register(index)); index++ {
		}
	}
}

// histogram counts the registers of each rank.
func (r *Registers) histogram() (histogram [registerMask + 1]float64) {
	// With one set of counts, each step would wait for the one before.
	var counts [wordRegisters][registerMask + 1]int32
	var zeros int32
	for index := 0; index < registerCount; index += wordRegisters {
		w := r.sketch().word(index)
		if w == 0 {
			zeros += wordRegisters
			continue
		}
		counts[0][w&registerMask]++
		counts[1][w>>6&registerMask]++
		counts[2][w>>12&registerMask]++
		counts[3][w>>18&registerMask]++
		counts[4][w>>24&registerMask]++
		counts[5][w>>30&registerMask]++
		counts[6][w>>36&registerMask]++
		counts[7][w>>42&registerMask]++
	}
	counts[0][0] += zeros
	for i := range counts {
		for rank, n := range &counts[i] {
			histogram[rank] += float64(n)
		}
	}
	return histogram
}

// Include adds a sketch to the union.
func (r *Registers) Include(s Sketch) error {
	union, used := r.sketch(), r.used
	if r.used = true; s.IsDense() {
		if used {
			union.raiseAll(s)
		} else {
			copy(union[headerSize:], s[headerSize:])
		}
		return nil
	}
	index := 0
	for at := headerSize; at < len(s); {
		next, size := s.runAt(at)
		if size == 0 || index+next.length > registerCount {
			return ErrCorrupt
		}
		for i := index; next.rank > 0 && i < index+next.length; i++ {
			union.setRegister(i, max(union.register(i), next.rank))
		}
		at, index = at+size, index+next.length
	}
	if index != registerCount {
		return ErrCorrupt
	}
	return nil
}

// Estimate returns the number of distinct elements, by Otmar Ertl's estimator
// (arXiv:1702.01284). Explicit conversions keep the compiler from fusing operations,
// so that every processor gives the same count.
func (r *Registers) Estimate() uint64 {
	histogram := r.histogram()
	const m = registerCount
	z := float64(m * tau((m-histogram[maxRank])/m))
	for rank := maxRank - 1; rank >= 1; rank-- {
		z = float64((z + histogram[rank]) / 2)
	}
	z += float64(m * sigma(histogram[0]/m))
	estimate := math.Round(1 / (2 * math.Ln2) * m * m / z)
	if estimate >= math.MaxInt64 {
		return math.MaxInt64
	}
	return uint64(estimate)
}

func sigma(x float64) float64 {
	if x == 1 {
		return math.Inf(1)
	}
	for y, z := 1.0, x; ; y += y {
		x *= x
		next := z + float64(x*y)
		if next == z {
			return z
		}
		z = next
	}
}

func tau(x float64) float64 {
	if x == 0 || x == 1 {
		return 0
	}
	for y, z := 0.5, 1-x; ; y /= 2 {
		x = math.Sqrt(x)
		next := z - float64((1-x)*(1-x)*y)
		if next == z {
			return z / 3
		}
		z = next
	}
}
