package set

import (
	"cmp"
	"iter"
	"slices"
)

// Intersection yields the members that all the sets have. It reorders sets.
func Intersection(sets []*Set) iter.Seq[[]byte] {
	slices.SortFunc(sets, func(a, b *Set) int { return cmp.Compare(a.Len(), b.Len()) })
	return func(yield func([]byte) bool) {
		for member := range sets[0].All() {
			lacks := func(s *Set) bool { return !s.Has(member) }
			if !slices.ContainsFunc(sets[1:], lacks) && !yield(member) {
				return
			}
		}
	}
}

// AddIntersection adds the members that all the sets have.
func (s *Set) AddIntersection(sets []*Set) {
	for member := range Intersection(sets) {
		s.Add(member)
	}
}

// AddUnion adds the members of each set.
func (s *Set) AddUnion(sets []*Set) {
	for _, other := range sets {
		for member := range other.All() {
			s.Add(member)
		}
	}
}

// AddDifference gives an empty set the members that only the first of the sets
// has, in time proportional at most to the members of all.
func (s *Set) AddDifference(sets []*Set) {
	first, others := sets[0], sets[1:]
	total, probes := first.Len(), 0
	for _, other := range others {
		if other.Len() > 0 {
			total += other.Len()
			probes += first.Len()
		}
	}
	// A probe is cheaper than adding a member and removing it again.
	if probes/2 <= total {
		others = slices.DeleteFunc(slices.Clone(others), func(other *Set) bool { return other.Len() == 0 })
		for member := range first.All() {
			if !slices.ContainsFunc(others, func(other *Set) bool { return other.Has(member) }) {
				s.Add(member)
			}
		}
		return
	}
	s.AddUnion(sets[:1])
	for _, other := range others {
		for member := range other.All() {
			s.Remove(member)
		}
	}
}
