// Package sample picks members of a collection at random. It imports nothing
// else of Shoal.
package sample

import (
	"iter"
	"math/rand/v2"
)

// Request says how many members to pick.
type Request struct {
	Count int
	// Repeats allows a member to be picked again.
	Repeats bool
}

// From returns how many picks a collection of that size, at least 1, gives.
func (r Request) From(size int) int {
	if r.Repeats {
		return r.Count
	}
	return min(r.Count, size)
}

// Sparse reports whether picking members one by one costs less than passing over all.
func (r Request) Sparse(size int) bool { return r.Repeats || r.Count <= size/4 }

// Positions yields the picks as numbers below size. Unless the request is
// sparse, they ascend.
func (r Request) Positions(size int) iter.Seq[int] {
	return Pick(r, size, func() int { return rand.N(size) }, Every(size))
}

// Every yields the numbers below size, in order.
func Every(size int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range size {
			if !yield(i) {
				return
			}
		}
	}
}

// Pick yields the picks from a collection, given a way to get any one member
// and a way to get all. It takes time in proportion to their number.
func Pick[T comparable](r Request, size int, one func() T, all iter.Seq[T]) iter.Seq[T] {
	if !r.Sparse(size) {
		return Among(r, size, all)
	}
	return func(yield func(T) bool) {
		wanted := r.From(size)
		seen := map[T]bool{}
		for wanted > 0 {
			member := one()
			if seen[member] {
				continue
			}
			if wanted--; !yield(member) {
				return
			}
			if !r.Repeats {
				seen[member] = true
			}
		}
	}
}

// Among is Pick for a request that is not sparse.
func Among[T any](r Request, size int, all iter.Seq[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		wanted, left := r.From(size), size
		all(func(member T) bool {
			picked := rand.N(left) < wanted
			if left--; picked {
				wanted--
			}
			return (!picked || yield(member)) && wanted > 0
		})
	}
}
