package zset

import (
	"encoding/binary"
	"iter"
	"math"

	"shoal/internal/data/arena"
	"shoal/internal/data/arena/index"
	"shoal/internal/data/journal"
	"shoal/internal/data/value"
)

// tree is a large set. Each member has a block: its score, its length as a
// varint, and its bytes. The table finds a block by name, and the nodes by order.
type tree struct {
	heap  *value.Heap
	table index.Table
	root  node
	bytes int // of the blocks and the leaves
	undo  *journal.Log[change]
}

const scoreSize = 8

func (t *tree) Index() (*index.Table, *value.Heap) { return &t.table, t.heap }

func treeOf(heap *value.Heap, members iter.Seq2[[]byte, float64]) *tree {
	t := &tree{heap: heap}
	t.root = t.newLeaf()
	for member, score := range members {
		t.put(Place{hash: uint32(index.HashOf(member))}, member, score)
	}
	return t
}

// block returns a member's whole block, and the member.
func (t *tree) block(r arena.Ref) (block, member []byte) {
	start := scoreSize + 1
	length := uint64(t.heap.Bytes(r, start)[scoreSize])
	if length >= 0x80 {
		var width int
		length, width = binary.Uvarint(t.heap.Bytes(r, scoreSize+binary.MaxVarintLen64)[scoreSize:])
		start = scoreSize + width
	}
	block = t.heap.Bytes(r, start+int(length))
	return block, block[start:]
}

func (t *tree) member(r arena.Ref) []byte {
	_, member := t.block(r)
	return member
}

func (t *tree) score(r arena.Ref) float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64(t.heap.Bytes(r, scoreSize)))
}

func (t *tree) find(member []byte) Place {
	hash := index.HashOf(member)
	for _, e := range t.table.Find(t.heap, hash) {
		if string(t.member(e.Ref())) == string(member) {
			return Place{Found: true, Score: t.score(e.Ref()), at: uint64(e.Ref())}
		}
	}
	return Place{hash: uint32(hash)}
}

func (t *tree) keyAt(p Place) *key {
	return &key{item{p.Score, arena.Ref(p.at)}, t.member(arena.Ref(p.at))}
}

func (t *tree) put(p Place, member []byte, score float64) {
	k := key{item{p.Score, arena.Ref(p.at)}, member}
	if p.Found {
		t.detach(&t.root, &k)
		t.shorten()
	} else {
		var room [binary.MaxVarintLen64]byte
		length := binary.AppendUvarint(room[:0], uint64(len(member)))
		size := scoreSize + len(length) + len(member)
		k.ref = t.heap.Alloc(size)
		_ = append(append(t.heap.Bytes(k.ref, size)[:scoreSize], length...), member...)
		t.table.Insert(t.heap, index.Hash(p.hash), k.ref)
		t.bytes += arena.RoundUp(size)
	}
	if t.undo != nil {
		t.undo.Add(change{t.member(k.ref), p.Score, p.Found})
	}
	k.score = score
	binary.LittleEndian.PutUint64(t.heap.Bytes(k.ref, scoreSize), math.Float64bits(score))
	if right, split := t.insert(&t.root, &k, true, true); split {
		t.root = parentOf([]node{t.root, right})
	}
}

// forget frees a member that is leaving the nodes.
func (t *tree) forget(r arena.Ref) {
	block, member := t.block(r)
	for _, e := range t.table.Find(t.heap, index.HashOf(member)) {
		if e.Ref() == r {
			t.table.Remove(t.heap, e)
			break
		}
	}
	t.bytes -= arena.RoundUp(len(block))
	if t.undo != nil {
		t.undo.Add(change{member, t.score(r), true})
		t.undo.Own(r)
	} else {
		t.heap.Free(r)
	}
}

func (t *tree) removeRange(start, n int) {
	t.cut(&t.root, start, start+n)
	t.shorten()
}

func (t *tree) scan(cursor uint64, count int, visit func([]byte, float64)) uint64 {
	entries, next := t.table.Scan(t.heap, index.Hash(min(cursor, 1<<index.HashBits)), count, nil)
	for _, e := range entries {
		visit(t.member(e.Ref()), t.score(e.Ref()))
	}
	return uint64(next)
}

func (t *tree) Size() int {
	const overhead = 14 // for each member, in the table and the inner nodes
	return t.bytes + overhead*t.root.count
}

func (t *tree) Clone() value.Object {
	s := Set{large: t}
	return treeOf(t.heap, s.All())
}

func (t *tree) Free() {
	for e := range t.table.All(t.heap) {
		t.heap.Free(e.Ref())
	}
	t.table.Clear(t.heap)
	t.freeLeaves(&t.root)
}

// Compact goes through the table, and then through the leaves by rank.
func (t *tree) Compact(cursor uint64) uint64 {
	const firstLeaf = 1 << index.HashBits
	if cursor < firstLeaf {
		if next := t.table.CompactWith(t.heap, index.Hash(cursor), t.relocate); next != 0 {
			return uint64(next)
		}
		return firstLeaf
	}
	rank := int(cursor - firstLeaf)
	for range 1024 {
		if rank >= t.root.count {
			return 0
		}
		n, within := t.leafAt(rank)
		n.leaf = t.heap.Relocate(n.leaf)
		rank += n.count - within
	}
	return firstLeaf + uint64(rank)
}

func (t *tree) relocate(old arena.Ref) arena.Ref {
	moved := t.heap.Relocate(old)
	if moved != old {
		t.rename(&t.root, &key{item{t.score(moved), old}, t.member(moved)}, moved)
	}
	return moved
}
