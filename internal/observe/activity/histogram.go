package activity

import (
	"math"
	"math/bits"
	"time"
)

const (
	// Each doubling of time has 1<<stepBits buckets, so none is wider than an eighth of its bound.
	stepBits = 3
	steps    = 1 << stepBits
	// The last bucket starts at about 17 minutes.
	buckets = (40 - stepBits + 1) * steps
)

// Histogram counts durations, to within an eighth of each.
type Histogram struct{ counts [buckets]int64 }

func bucketOf(d time.Duration) int {
	shift := max(0, bits.Len64(uint64(max(0, d)))-stepBits-1)
	return min(buckets-1, shift*steps+int(max(0, d)>>shift))
}

// longestIn is the inverse of bucketOf.
func longestIn(bucket int) time.Duration {
	shift := max(0, bucket/steps-1)
	return time.Duration(bucket-shift*steps+1)<<shift - 1
}

// Record counts a duration n times.
func (h *Histogram) Record(d time.Duration, n int64) { h.counts[bucketOf(d)] += n }

// Add counts all that another has counted.
func (h *Histogram) Add(other *Histogram) {
	for i, n := range &other.counts {
		h.counts[i] += n
	}
}

// Count returns how many durations it holds.
func (h *Histogram) Count() int64 { return h.AtMost(math.MaxInt64) }

// AtMost counts the durations up to a bound.
func (h *Histogram) AtMost(bound time.Duration) (count int64) {
	for _, n := range h.counts[:bucketOf(bound)+1] {
		count += n
	}
	return count
}

// Percentile returns the duration that p percent are at or below, or 0 if there are none.
func (h *Histogram) Percentile(p float64) time.Duration {
	rest := max(1, int64(math.Ceil(float64(h.Count())*p/100)))
	for i, n := range &h.counts {
		if rest -= n; rest <= 0 {
			return longestIn(i)
		}
	}
	return 0
}
