// Package zset is Redis's sorted set: records packed in order in the key's entry
// while it is small, and a counted B+ tree with a hash table after that. Every
// range is a range of ranks.
package zset

import (
	"iter"
	"math"
	"slices"

	"shoal/internal/data/pack"
	"shoal/internal/data/value"
)

// Limits are the most members, and the longest, of a packed set.
type Limits struct{ Members, Length int }

// Whatever the limits, a packed set's count has 16 bits and its size stays under 1 GB.
func (l Limits) allow(members, length int) bool {
	return members <= min(l.Members, math.MaxUint16) && length <= min(l.Length, 16<<10)
}

// Set is a sorted set that has been opened. Members that it gives out are valid
// until the next one, or the next change.
type Set struct {
	large  *tree
	small  packedSet
	heap   *value.Heap
	limits Limits
}

// Read opens a set for reading. A value with no content is an empty one.
func Read(v value.Value) Set {
	large, _ := v.Object.(*tree)
	return Set{large: large, small: packedSet{pack.Draft{Bytes: v.Bytes}}}
}

// Edit opens a set for changing. If it is changed it must be stored and then
// closed, or if it is empty its key deleted.
func Edit(v value.Value, heap *value.Heap, limits Limits) Set {
	s := Read(v)
	s.heap, s.limits = heap, limits
	return s
}

// Value returns the set for storing.
func (s *Set) Value(expireAt int64) value.Value {
	if s.large != nil {
		return value.Value{Type: value.SortedSet, Object: s.large, ExpireAt: expireAt}
	}
	return value.Value{Type: value.SortedSet, Bytes: s.small.Bytes, ExpireAt: expireAt}
}

// Close ends the use of the set, and of the bytes that Value returned.
func (s *Set) Close() { s.small.Release() }

// Len returns the number of members.
func (s *Set) Len() int {
	if s.large != nil {
		return s.large.root.count
	}
	return s.small.len()
}

// Place is what Find learned of a member. It is void after a change.
type Place struct {
	Found bool
	Score float64

	at   uint64 // the member's block, or the offset of its record
	rank int    // in a packed set
	hash uint32 // in a large one
}

// Find looks a member up.
func (s *Set) Find(member []byte) Place {
	if s.large != nil {
		return s.large.find(member)
	}
	return s.small.find(member)
}

// Rank returns how many members come before one that was found.
func (s *Set) Rank(p Place) int {
	if s.large != nil {
		return s.large.rank(s.large.keyAt(p))
	}
	return p.rank
}

// Expect says that so many members may be put. If they would not stay packed,
// the set is unpacked when the first one is.
func (s *Set) Expect(members int) {
	if members > s.limits.Members {
		s.limits.Members = 0
	}
}

// Put gives a score, which is not NaN, to the member that Find was asked for.
func (s *Set) Put(p Place, member []byte, score float64) {
	if s.large == nil {
		if p.Found && s.limits.Members > 0 || s.limits.allow(s.Len()+1, len(member)) {
			s.small.put(p, member, score)
			return
		}
		s.large = treeOf(s.heap, s.All())
		p = s.large.find(member)
	}
	s.large.put(p, member, score)
}

// Remove removes a member and reports whether it was there.
func (s *Set) Remove(member []byte) bool {
	p := s.Find(member)
	if p.Found {
		s.RemoveRange(s.Rank(p), 1)
	}
	return p.Found
}

// RemoveRange removes n members, at least one, from a rank on.
func (s *Set) RemoveRange(start, n int) {
	if s.large != nil {
		s.large.removeRange(start, n)
	} else {
		s.small.removeRange(start, n)
	}
}

// Below returns how many members come before a bound.
func (s *Set) Below(b Bound) int {
	if s.large != nil {
		return s.large.below(b)
	}
	n, _ := s.small.passBelow(&b, countSize)
	return n
}

// Between returns the rank of the first member between two bounds, and their number.
func (s *Set) Between(low, high Bound) (start, n int) {
	if s.large != nil || low.kind != atScore { // names are in order only where the scores are equal
		start = s.Below(low)
		return start, max(0, s.Below(high)-start)
	}
	start, offset := s.small.passBelow(&low, countSize)
	n, _ = s.small.passBelow(&high, offset)
	return start, n
}

// Range yields n members from a rank on, with their scores; if reversed, the last of them first.
func (s *Set) Range(start, n int, reversed bool) iter.Seq2[[]byte, float64] {
	large, small := s.large, s.small.Bytes
	return func(yield func([]byte, float64) bool) {
		switch {
		case n == 0:
		case large != nil:
			large.walk(&large.root, start, start+n, reversed, yield)
		default:
			walkPacked(small, start, n, reversed, yield)
		}
	}
}

// All yields the members in order, with their scores.
func (s *Set) All() iter.Seq2[[]byte, float64] { return s.Range(0, s.Len(), false) }

// Scan visits about count members from a cursor on, or all of a packed set, and
// returns the next cursor.
func (s *Set) Scan(cursor uint64, count int, visit func(member []byte, score float64)) (next uint64) {
	if s.large != nil {
		return s.large.scan(cursor, count, visit)
	}
	for member, score := range s.All() {
		visit(member, score)
	}
	return 0
}

// Build returns a new set of distinct members.
func Build(heap *value.Heap, limits Limits, n int, members iter.Seq2[[]byte, float64]) value.Value {
	s := Edit(value.Value{}, heap, limits)
	defer s.Close()
	s.Expect(n)
	for member, score := range members {
		s.Put(s.Find(member), member, score)
	}
	v := s.Value(0)
	v.Bytes = slices.Clone(v.Bytes)
	return v
}

// members yields the members of a sorted set in order. Each is valid until the next.
func members(v value.Value) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		s := Read(v)
		s.All()(func(member []byte, _ float64) bool { return yield(member) })
	}
}
