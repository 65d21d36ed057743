// Package stream is Redis's stream: entries in the order of their IDs, packed into
// nodes in the arena, and the consumer groups that read them.
package stream

import (
	"iter"
	"slices"
	"sort"

	"github.com/tidwall/btree"

	"shoal/internal/data/value"
)

// MaxEntrySize bounds the names and values of one entry, and the weight of a node.
const MaxEntrySize = 1 << 30

// Stream is a value.Object. Unlike other collections it may be empty.
//
// Its fields, and those of its parts, are for reading. Entries change only by Add, Delete, Trim and SetCounters,
// groups by AddGroup, RemoveGroup and the methods of Group, and producers by Remember and SetWindow.
type Stream struct {
	// LastID is the highest ID that was ever added, and MaxDeleted the highest
	// that Delete has removed.
	LastID, MaxDeleted ID
	// Added counts the entries that were ever added.
	Added int64

	heap   *value.Heap
	nodes  []node
	length int
	owned  int // arena bytes
	groups *btree.Map[string, *Group]
	// groupBytes estimates what the groups take.
	groupBytes int
	// released counts the deliveries of all groups that have no owner.
	released  int
	producers *Producers
	undo      *undo
}

// New returns an empty stream.
func New(heap *value.Heap) *Stream { return &Stream{heap: heap} }

// Of returns the stream in a value, or nil if there is none.
func Of(v value.Value) *Stream {
	s, _ := v.Object.(*Stream)
	return s
}

// Extended reports whether the stream holds what only Redis 8.8 can store.
func (s *Stream) Extended() bool { return s.released > 0 || s.producers != nil }

// Value returns the stream as a key holds it.
func (s *Stream) Value(expireAt int64) value.Value {
	v := value.Value{Type: value.Stream, Object: s, ExpireAt: expireAt}
	if s.Extended() {
		v.Form = value.Extended
	}
	return v
}

// SetCounters replaces LastID, MaxDeleted and Added.
func (s *Stream) SetCounters(last, maxDeleted ID, added int64) {
	s.LastID, s.MaxDeleted, s.Added = last, maxDeleted, added
}

// Len returns the number of entries.
func (s *Stream) Len() int { return s.length }

// Nodes returns the number of nodes.
func (s *Stream) Nodes() int { return len(s.nodes) }

// NodeLimits say when a node is full. Zero means no limit.
type NodeLimits struct{ Bytes, Entries int }

// Add appends an entry of names and values in turn. Its ID must be above LastID.
func (s *Stream) Add(id ID, pairs [][]byte, limits NodeLimits) {
	if len(s.nodes) == 0 || !s.nodes[len(s.nodes)-1].takes(pairs, limits) {
		s.openNode(id, pairs)
	}
	s.push(id, pairs)
	s.LastID = id
	s.Added++
}

// SizeOf returns the length of all names and values.
func SizeOf(pairs [][]byte) (size int) {
	for _, p := range pairs {
		size += len(p)
	}
	return size
}

func (n *node) takes(pairs [][]byte, limits NodeLimits) bool {
	weight := n.weight + intWeight(int64(n.live)) + intWeight(int64(n.dead)) + SizeOf(pairs)
	return weight < MaxEntrySize && (limits.Bytes == 0 || weight < limits.Bytes) &&
		(limits.Entries == 0 || n.live+n.dead < limits.Entries)
}

// nodeOf returns the number of the only node that can hold id, or -1.
func (s *Stream) nodeOf(id ID) int {
	return sort.Search(len(s.nodes), func(i int) bool { return id.Less(s.nodes[i].base) }) - 1
}

// Range yields the entries from low to high, both included.
func (s *Stream) Range(low, high ID) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		more := true
		for i := max(0, s.nodeOf(low)); more && i < len(s.nodes); i++ {
			n := &s.nodes[i]
			b := s.bytes(n)
			n.scan(b, func(id ID, at int) bool {
				more = id.Less(low) || !high.Less(id) && yield(n.entry(b, at))
				return more
			})
		}
	}
}

// Backward yields what Range does, from the last to the first.
func (s *Stream) Backward(low, high ID) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		offsets := make([]int, 0, 128)
		for i := s.nodeOf(high); i >= 0; i-- {
			n := &s.nodes[i]
			b := s.bytes(n)
			offsets = offsets[:0]
			n.scan(b, func(_ ID, at int) bool {
				offsets = append(offsets, at)
				return true
			})
			for _, at := range slices.Backward(offsets) {
				if e := n.entry(b, at); e.ID.Less(low) || !high.Less(e.ID) && !yield(e) {
					return
				}
			}
		}
	}
}

// Node returns the number of entries in node i, and the IDs that they lie between.
func (s *Stream) Node(i int) (entries int, low, high ID) {
	n := &s.nodes[i]
	if high = MaxID; i+1 < len(s.nodes) {
		high = s.nodes[i+1].base.Previous()
	}
	return n.live, n.base, high
}

func firstOf(entries iter.Seq[Entry]) (Entry, bool) {
	for e := range entries {
		return e, true
	}
	return Entry{}, false
}

// Get returns one entry.
func (s *Stream) Get(id ID) (Entry, bool) { return firstOf(s.Range(id, id)) }

// First returns the first entry. In an empty stream its ID is zero.
func (s *Stream) First() (Entry, bool) { return firstOf(s.Range(ID{}, MaxID)) }

// Last returns the last entry. In an empty stream its ID is zero.
func (s *Stream) Last() (Entry, bool) { return firstOf(s.Backward(ID{}, MaxID)) }

// Size implements value.Object.
func (s *Stream) Size() int { return s.GoSize() + s.owned }

// GoSize implements value.GoSizer.
func (s *Stream) GoSize() int {
	const streamSize, nodeSize = 128, 88
	return streamSize + nodeSize*len(s.nodes) + s.groupBytes + s.producers.size()
}

// Clone implements value.Object.
func (s *Stream) Clone() value.Object {
	clone := &Stream{LastID: s.LastID, MaxDeleted: s.MaxDeleted, Added: s.Added, heap: s.heap, length: s.length, nodes: slices.Clone(s.nodes)}
	for i := range clone.nodes {
		n := &clone.nodes[i]
		n.ref = 0
		clone.reallocate(n, n.used)
		copy(clone.bytes(n), s.bytes(&s.nodes[i]))
	}
	for g := range s.Groups() {
		g.copyTo(clone)
	}
	clone.producers = s.producers.clone()
	return clone
}

// Free implements value.Object.
func (s *Stream) Free() {
	for i := range s.nodes {
		s.release(&s.nodes[i])
	}
	s.nodes = nil
}

// Compact implements value.Compactable.
func (s *Stream) Compact(cursor uint64) uint64 {
	const step = 256
	for i := cursor; i < uint64(len(s.nodes)); i++ {
		if i == cursor+step {
			return i
		}
		s.nodes[i].ref = s.heap.Relocate(s.nodes[i].ref)
	}
	return 0
}
