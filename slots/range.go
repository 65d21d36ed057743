package slots

import (
	"iter"
	"strconv"
)

// Range is the slots from First to Last, both included.
type Range struct {
	First, Last Slot
}

// Len returns the number of slots in the range.
func (r Range) Len() int { return int(r.Last) - int(r.First) + 1 }

// All yields the slots of the range in ascending order.
func (r Range) All() iter.Seq[Slot] {
	return func(yield func(Slot) bool) {
		for s := r.First; s <= r.Last && yield(s); s++ {
		}
	}
}

// String spells the range as CLUSTER NODES does: "7" or "0-5460".
func (r Range) String() string {
	if r.First == r.Last {
		return strconv.Itoa(int(r.First))
	}
	return strconv.Itoa(int(r.First)) + "-" + strconv.Itoa(int(r.Last))
}

// Ranges returns the slots for which member is true, as the fewest ranges, in
// ascending order.
func Ranges(member func(Slot) bool) []Range {
	var ranges []Range
	for s := range Slot(Count) {
		if !member(s) {
			continue
		}
		if n := len(ranges); n > 0 && ranges[n-1].Last == s-1 {
			ranges[n-1].Last = s
		} else {
			ranges = append(ranges, Range{s, s})
		}
	}
	return ranges
}
