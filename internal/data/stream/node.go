package stream

import (
	"bytes"
	"encoding/binary"

	"shoal/internal/data/arena"
)

// node is a run of entries in one arena block. At least one of them is live.
type node struct {
	// base is the ID of the first entry and last that of the last, live or not.
	base, last     ID
	ref            arena.Ref
	used, capacity int
	start          int // where the entries begin
	live, dead     int
	weight         int // without that of the two counts
}

func (s *Stream) bytes(n *node) []byte { return s.heap.Bytes(n.ref, n.used) }

// reallocate moves a node to a block of at least that size.
func (s *Stream) reallocate(n *node, size int) {
	old := *n
	n.capacity = arena.RoundUp(size)
	n.ref = s.heap.Alloc(n.capacity)
	s.owned += n.capacity
	if old.ref != 0 {
		copy(s.bytes(n), s.bytes(&old))
		s.release(&old)
	}
}

func (s *Stream) release(n *node) {
	s.heap.Free(n.ref)
	s.owned -= n.capacity
}

// extend adds size bytes to a node, and returns an empty slice with room for them.
func (s *Stream) extend(n *node, size int) []byte {
	if need := n.used + size; need > n.capacity {
		s.reallocate(n, need+min(n.used, 1<<20+n.used/4))
	}
	n.used += size
	return s.bytes(n)[n.used-size:][:0]
}

// openNode starts a node for an entry that is about to be added.
func (s *Stream) openNode(id ID, pairs [][]byte) {
	expected := 0
	if len(s.nodes) > 0 {
		full := &s.nodes[len(s.nodes)-1]
		if expected = min(full.used, 8<<10); arena.RoundUp(full.used) < full.capacity {
			s.reallocate(full, full.used)
		}
	}
	fields := uint64(len(pairs) / 2)
	n := node{base: id, start: numberSize(fields), weight: emptyWeight + intWeight(int64(fields)) + intWeight(0)}
	for i := 0; i < len(pairs); i += 2 {
		n.start += stringSize(pairs[i])
		n.weight += stringWeight(pairs[i])
	}
	s.reallocate(&n, max(expected, n.start+56))
	b := binary.AppendUvarint(s.extend(&n, n.start), fields)
	for i := 0; i < len(pairs); i += 2 {
		b = appendString(b, pairs[i])
	}
	if s.undo != nil {
		s.undo.nodes.Add(nodeChange{kind: opened, nodes: s.nodes})
	}
	s.nodes = append(s.nodes, n)
}

func (s *Stream) hasNames(n *node, pairs [][]byte) bool {
	fields, names := cutNumber(s.bytes(n))
	if int(fields) != len(pairs)/2 {
		return false
	}
	for i := 0; i < len(pairs); i += 2 {
		var name []byte
		if name, names = cutString(names); !bytes.Equal(name, pairs[i]) {
			return false
		}
	}
	return true
}

// push adds an entry to the last node.
func (s *Stream) push(id ID, pairs [][]byte) {
	n, fields := &s.nodes[len(s.nodes)-1], len(pairs)/2
	if s.undo != nil {
		s.undo.nodes.Add(nodeChange{kind: pushed, node: *n})
	}
	flags, first, step, body, elements := byte(sameNames), 1, 2, 0, 3+fields
	if !s.hasNames(n, pairs) {
		flags, first, step, body, elements = 0, 0, 1, numberSize(uint64(fields)), 4+2*fields
		n.weight += intWeight(int64(fields))
	}
	for i := first; i < len(pairs); i += step {
		body += stringSize(pairs[i])
		n.weight += stringWeight(pairs[i])
	}
	millis, seq := id.Millis-n.base.Millis, id.Seq
	if millis == 0 {
		seq -= n.base.Seq
	}
	n.weight += intWeight(0) + intWeight(int64(millis)) + intWeight(int64(id.Seq-n.base.Seq)) + intWeight(int64(elements))

	b := append(s.extend(n, 1+numberSize(millis)+numberSize(seq)+numberSize(uint64(body))+body), flags)
	b = binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(b, millis), seq), uint64(body))
	if flags != sameNames {
		b = binary.AppendUvarint(b, uint64(fields))
	}
	for i := first; i < len(pairs); i += step {
		b = appendString(b, pairs[i])
	}
	n.last = id
	n.live++
	s.length++
}

// header decodes the entry at an offset in the node's bytes, as far as its body.
func (n *node) header(b []byte, at int) (id ID, body []byte, next int) {
	millis, rest := cutNumber(b[at+1:])
	seq, rest := cutNumber(rest)
	if millis == 0 {
		seq += n.base.Seq
	}
	body, rest = cutString(rest)
	return ID{n.base.Millis + millis, seq}, body, len(b) - len(rest)
}

func (n *node) entry(b []byte, at int) Entry {
	id, body, _ := n.header(b, at)
	if b[at]&sameNames != 0 {
		fields, names := cutNumber(b)
		return Entry{ID: id, Fields: int(fields), names: names, body: body}
	}
	fields, body := cutNumber(body)
	return Entry{ID: id, Fields: int(fields), body: body}
}

// scan visits the live entries of a node's bytes until visit returns false.
func (n *node) scan(b []byte, visit func(id ID, at int) bool) {
	for at := n.start; at < len(b); {
		id, _, next := n.header(b, at)
		if b[at]&deleted == 0 && !visit(id, at) {
			return
		}
		at = next
	}
}

// bury marks an entry as deleted. Its bytes stay until the whole node goes.
func (s *Stream) bury(n *node, at int) {
	if s.undo != nil {
		s.undo.nodes.Add(nodeChange{kind: buried, node: *n, at: at})
	}
	s.bytes(n)[at] |= deleted
	n.live--
	n.dead++
	s.length--
}
