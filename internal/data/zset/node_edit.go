package zset

import (
	"slices"

	"shoal/internal/data/arena"
)

func (t *tree) newLeaf() node {
	t.bytes += leafSize
	return node{leaf: t.heap.Alloc(leafSize)}
}

func (t *tree) freeLeaves(n *node) {
	if n.leaf != 0 {
		t.bytes -= leafSize
		t.heap.Free(n.leaf)
	}
	for i := range n.children {
		t.freeLeaves(&n.children[i])
	}
}

func parentOf(children []node) node {
	return node{first: children[0].first, count: total(children), children: children}
}

// insert adds a key below a node, which may be the first or the last of its
// level. A node that fills up splits, and its right part is returned.
func (t *tree) insert(n *node, k *key, first, last bool) (right node, split bool) {
	if n.leaf != 0 {
		return t.insertInLeaf(n, k, first, last)
	}
	i := t.childFor(n, k)
	right, split = t.insert(&n.children[i], k, first && i == 0, last && i == len(n.children)-1)
	n.first, n.count = n.children[0].first, n.count+1
	if !split {
		return node{}, false
	}
	if n.children = slices.Insert(n.children, i+1, right); len(n.children) < maxChildren {
		return node{}, false
	}
	right = parentOf(slices.Clone(n.children[maxChildren/2:]))
	*n = parentOf(slices.Delete(n.children, maxChildren/2, maxChildren))
	return right, true
}

func (t *tree) insertInLeaf(n *node, k *key, first, last bool) (right node, split bool) {
	s, i := t.items(n), t.upTo(n, k)
	copy(s.span(i+1, leafItems), s.span(i, n.count))
	s.set(i, k.item)
	if n.first, n.count = s.at(0), n.count+1; n.count < leafItems {
		return node{}, false
	}
	// Members that come in order leave full leaves behind.
	switch {
	case last && i == leafItems-1:
		n.count = leafItems - 1
	case first && i == 0:
		n.count = 1
	default:
		n.count = leafItems / 2
	}
	right = t.newLeaf()
	right.first, right.count = s.at(n.count), leafItems-n.count
	copy(t.items(&right), s.span(n.count, leafItems))
	return right, true
}

// detach takes a key that is below a node out of the order.
func (t *tree) detach(n *node, k *key) {
	if n.leaf != 0 {
		i := t.upTo(n, k)
		t.closeGap(n, i-1, i)
		return
	}
	i := t.childFor(n, k)
	t.detach(&n.children[i], k)
	n.count--
	t.mend(n, i)
}

func (t *tree) closeGap(n *node, from, to int) {
	s := t.items(n)
	copy(s.span(from, leafItems), s.span(to, n.count))
	n.first, n.count = s.at(0), n.count-(to-from)
}

// cut removes the members of a node with ranks from one up to another.
func (t *tree) cut(n *node, from, to int) {
	if n.leaf != 0 {
		for s, i := t.items(n), from; i < to; i++ {
			t.forget(s.at(i).ref)
		}
		t.closeGap(n, from, to)
		return
	}
	for from < to {
		i, within := n.childAt(from)
		taken := min(to-from, n.children[i].count-within)
		t.cut(&n.children[i], within, within+taken)
		n.count, to = n.count-taken, to-taken
		t.mend(n, i)
	}
}

// mend drops a child that has shrunk to nothing, or joins it to a neighbour if both are small.
func (t *tree) mend(n *node, i int) {
	switch c := n.children; {
	case c[i].count == 0:
		t.freeLeaves(&c[i])
		n.children = slices.Delete(c, i, i+1)
	case i > 0 && t.join(&c[i-1], &c[i]):
		n.children = slices.Delete(c, i, i+1)
	case i+1 < len(c) && t.join(&c[i], &c[i+1]):
		n.children = slices.Delete(c, i+1, i+2)
	}
	if len(n.children) > 0 {
		n.first = n.children[0].first
	}
}

// join moves all of right into left, if that leaves room to grow.
func (t *tree) join(left, right *node) bool {
	switch {
	case left.leaf != 0 && left.count+right.count <= leafItems*3/4:
		copy(t.items(left).span(left.count, leafItems), t.items(right).span(0, right.count))
		t.freeLeaves(right)
	case left.leaf == 0 && len(left.children)+len(right.children) <= maxChildren*3/4:
		left.children = append(left.children, right.children...)
	default:
		return false
	}
	left.count += right.count
	return true
}

// shorten drops the levels at the top that choose nothing.
func (t *tree) shorten() {
	for len(t.root.children) == 1 {
		t.root = t.root.children[0]
	}
	if t.root.leaf == 0 && t.root.count == 0 {
		t.root = t.newLeaf()
	}
}

// rename records that a key's block has moved.
func (t *tree) rename(n *node, k *key, moved arena.Ref) {
	if n.leaf != 0 {
		t.items(n).set(t.upTo(n, k)-1, item{k.score, moved})
	} else {
		t.rename(&n.children[t.childFor(n, k)], k, moved)
	}
	if n.first.ref == k.ref {
		n.first.ref = moved
	}
}
