package zset

import (
	"math"
	"sort"

	"shoal/internal/data/arena"
)

const (
	leafItems   = 64
	leafSize    = leafItems * 16
	maxChildren = 32
)

// item is a member's place in the order. The score is repeated here so that a
// search reads blocks only to break ties.
type item struct {
	score float64
	ref   arena.Ref
}

// key is an item to search for. Its own block is never read.
type key struct {
	item
	member []byte
}

// node is a leaf, whose items lie in the arena, or has children. All leaves are
// equally deep, and only the root may be empty.
type node struct {
	first    item
	count    int
	leaf     arena.Ref
	children []node
}

// items are a leaf's, two words each.
type items []uint64

func (s items) at(i int) item { return item{math.Float64frombits(s[2*i]), arena.Ref(s[2*i+1])} }

func (s items) set(i int, it item) { s[2*i], s[2*i+1] = math.Float64bits(it.score), uint64(it.ref) }

func (s items) span(from, to int) items { return s[2*from : 2*to] }

func (t *tree) items(n *node) items { return arena.Words[uint64](t.heap, n.leaf, 2*leafItems) }

// reached reports whether an item is the key's or comes before it.
func (t *tree) reached(it item, k *key) bool {
	return it.score < k.score || it.score == k.score && t.nameReached(it.ref, k)
}

func (t *tree) nameReached(r arena.Ref, k *key) bool {
	return r == k.ref || string(t.member(r)) < string(k.member)
}

// childFor returns the index of the child where a key is or belongs.
func (t *tree) childFor(n *node, k *key) int {
	low, high := 1, len(n.children)
	for low < high {
		if middle := (low + high) >> 1; t.reached(n.children[middle].first, k) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low - 1
}

// upTo returns how many of a leaf's items the key has reached.
func (t *tree) upTo(n *node, k *key) int {
	// The search would otherwise wait for memory at each step.
	for word := 0; word < 2*n.count; word += 16 {
		t.heap.Prefetch(n.leaf.Plus(word))
	}
	s, low, high := t.items(n), 0, n.count
	for low < high {
		if middle := (low + high) >> 1; t.reached(s.at(middle), k) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

func total(nodes []node) (count int) {
	for i := range nodes {
		count += nodes[i].count
	}
	return count
}

func (t *tree) rank(k *key) (rank int) {
	n := &t.root
	for n.leaf == 0 {
		i := t.childFor(n, k)
		rank, n = rank+total(n.children[:i]), &n.children[i]
	}
	return rank + t.upTo(n, k) - 1
}

func (t *tree) below(b Bound) (count int) {
	past := func(it item) bool {
		var member []byte
		if b.kind == atName {
			member = t.member(it.ref)
		}
		return !b.follows(member, it.score)
	}
	n := &t.root
	for n.leaf == 0 {
		i := sort.Search(len(n.children)-1, func(i int) bool { return past(n.children[i+1].first) })
		count, n = count+total(n.children[:i]), &n.children[i]
	}
	s := t.items(n)
	return count + sort.Search(n.count, func(i int) bool { return past(s.at(i)) })
}

// childAt returns the index of the child that holds a rank, and the rank within it.
func (n *node) childAt(rank int) (i, within int) {
	for ; rank >= n.children[i].count; i++ {
		rank -= n.children[i].count
	}
	return i, rank
}

func (t *tree) leafAt(rank int) (n *node, within int) {
	for n = &t.root; n.leaf == 0; {
		var i int
		i, rank = n.childAt(rank)
		n = &n.children[i]
	}
	return n, rank
}

// walk yields the members of a node with ranks from one up to another.
func (t *tree) walk(n *node, from, to int, reversed bool, yield func([]byte, float64) bool) bool {
	if n.leaf != 0 {
		s := t.items(n)
		for i := from; i < to; i++ {
			t.heap.Prefetch(s.at(i).ref)
		}
		for i := from; i < to; i++ {
			it := s.at(i)
			if reversed {
				it = s.at(to - 1 - (i - from))
			}
			if !yield(t.member(it.ref), it.score) {
				return false
			}
		}
		return true
	}
	for from < to {
		rank := from
		if reversed {
			rank = to - 1
		}
		i, within := n.childAt(rank)
		child, base := &n.children[i], rank-within
		if !t.walk(child, max(0, from-base), min(child.count, to-base), reversed, yield) {
			return false
		}
		if reversed {
			to = base
		} else {
			from = base + child.count
		}
	}
	return true
}
