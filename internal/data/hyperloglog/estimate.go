package hyperloglog

import "math"

// Registers is the union of some sketches, unpacked.
type Registers [registerCount]uint8

// Include adds a sketch to the union.
func (r *Registers) Include(s Sketch) error {
	if s.IsDense() {
		for index := range r {
			r[index] = max(r[index], s.register(index))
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
			r[i] = max(r[i], next.rank)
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
	var histogram [registerMask + 1]float64
	for _, rank := range r {
		histogram[rank]++
	}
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
