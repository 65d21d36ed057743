package topology

import (
	"cmp"
	"slices"

	"shoal/slots"
)

// SlotSet is a set of slots as the fewest ranges, in ascending order. Its
// methods return new sets.
type SlotSet []slots.Range

// NewSlotSet returns the union of any ranges.
func NewSlotSet(ranges ...slots.Range) SlotSet {
	var set SlotSet
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b slots.Range) int { return cmp.Compare(a.First, b.First) }) {
		if n := len(set); n > 0 && r.First <= set[n-1].Last+1 {
			set[n-1].Last = max(set[n-1].Last, r.Last)
		} else {
			set = append(set, r)
		}
	}
	return set
}

// AllSlots returns the set of every slot.
func AllSlots() SlotSet { return SlotSet{{Last: slots.Count - 1}} }

// OneSlot returns the set of a single slot.
func OneSlot(slot slots.Slot) SlotSet { return SlotSet{{First: slot, Last: slot}} }

// Len returns the number of slots in the set.
func (s SlotSet) Len() int {
	count := 0
	for _, r := range s {
		count += r.Len()
	}
	return count
}

// Has reports whether the set holds a slot.
func (s SlotSet) Has(slot slots.Slot) bool {
	rest := s.from(slot)
	return len(rest) > 0 && rest[0].First <= slot
}

// from skips the ranges that end before a slot.
func (s SlotSet) from(slot slots.Slot) SlotSet {
	i, _ := slices.BinarySearchFunc(s, slot, func(r slots.Range, slot slots.Slot) int { return cmp.Compare(r.Last, slot) })
	return s[i:]
}

// Union returns the slots that are in either set.
func (s SlotSet) Union(other SlotSet) SlotSet { return NewSlotSet(slices.Concat(s, other)...) }

// Intersect returns the slots that are in both sets.
func (s SlotSet) Intersect(other SlotSet) SlotSet { return s.Minus(s.Minus(other)) }

// Minus returns the slots of s that are not in other.
func (s SlotSet) Minus(other SlotSet) SlotSet {
	var rest SlotSet
	for _, r := range s {
		for _, cut := range other.from(r.First) {
			if cut.First > r.Last {
				break
			}
			if cut.First > r.First {
				rest = append(rest, slots.Range{First: r.First, Last: cut.First - 1})
			}
			r.First = cut.Last + 1
		}
		if r.First <= r.Last {
			rest = append(rest, r)
		}
	}
	return rest
}

// valid reports whether the set is in its one normal form and within bounds.
func (s SlotSet) valid() bool {
	for i, r := range s {
		if r.First > r.Last || r.Last >= slots.Count || i > 0 && r.First <= s[i-1].Last+1 {
			return false
		}
	}
	return true
}

// Strings writes each of the set's ranges.
func (s SlotSet) Strings() []string {
	texts := make([]string, len(s))
	for i, r := range s {
		texts[i] = r.String()
	}
	return texts
}
