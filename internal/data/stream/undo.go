package stream

import (
	"sync"

	"shoal/internal/data/journal"
)

// undo is the state of a stream that is recording. Its nodes and the rest change
// independently, so each has a log with records of its own size.
type undo struct {
	nodes  *journal.Log[nodeChange]
	others *journal.Log[change]

	// These are saved once, as recording begins.
	lastID, maxDeleted           ID
	added, receipts, duplicates  int64
	length, groupBytes, released int
	producers                    *Producers
}

type nodeChange struct {
	kind nodeChangeKind
	// nodes and node are as they were.
	nodes []node
	node  node
	// at is the number of a node that was dropped, or the offset of an entry that was buried.
	at int
}

type nodeChangeKind uint8

const (
	opened nodeChangeKind = iota
	pushed
	buried
	// dropped keeps the node's block.
	dropped
)

// change is a change to a group or to the producers.
type change struct {
	kind     changeKind
	group    *Group
	consumer *Consumer
	// delivery is the one that there was, and is nil if there was none.
	delivery *Delivery
	id       ID
	numbers  [2]int64

	producers *Producers
	// next is the receipt that came after it.
	receipt, next *Receipt
}

type changeKind uint8

const (
	addedGroup changeKind = iota
	removedGroup
	moved
	addedConsumer
	removedConsumer
	touched
	changedPending
	addedReceipt
	removedReceipt
)

var (
	nodeLogs  journal.Pool[nodeChange]
	otherLogs journal.Pool[change]
	undos     = sync.Pool{New: func() any { return new(undo) }}
)

// KeepUndo implements value.Object.
func (s *Stream) KeepUndo(size *int) {
	if s.undo != nil {
		return
	}
	s.undo, _ = undos.Get().(*undo)
	*s.undo = undo{
		nodes: nodeLogs.Open(s.heap, size), others: otherLogs.Open(s.heap, size),
		lastID: s.LastID, maxDeleted: s.MaxDeleted, added: s.Added,
		length: s.length, groupBytes: s.groupBytes, released: s.released, producers: s.producers,
	}
	if p := s.producers; p != nil {
		s.undo.receipts, s.undo.duplicates = p.Added, p.Duplicates
	}
}

// save does nothing if u is nil.
func (u *undo) save(c change) {
	if u != nil {
		u.others.Add(c)
	}
}

// DropUndo implements value.Object.
func (s *Stream) DropUndo() {
	u := s.undo
	if u == nil {
		return
	}
	s.undo = nil
	for i := range u.nodes.Records {
		if c := &u.nodes.Records[i]; c.kind == dropped {
			s.heap.Free(c.node.ref)
		}
	}
	u.close()
}

// Undo implements value.Object.
func (s *Stream) Undo() {
	u := s.undo
	if u == nil {
		return
	}
	s.undo = nil
	for _, c := range u.nodes.Backward() {
		s.revertNode(&c)
	}
	for _, c := range u.others.Backward() {
		s.revert(&c)
	}
	s.LastID, s.MaxDeleted, s.Added = u.lastID, u.maxDeleted, u.added
	s.length, s.groupBytes, s.released = u.length, u.groupBytes, u.released
	if s.producers = u.producers; s.producers != nil {
		s.producers.Added, s.producers.Duplicates = u.receipts, u.duplicates
	}
	u.close()
}

func (u *undo) close() {
	nodeLogs.Close(u.nodes)
	otherLogs.Close(u.others)
	*u = undo{}
	undos.Put(u)
}

// revertNode leaves s.nodes in the very array that it was in before the change, so that
// putting a node back costs no more than dropping it did.
func (s *Stream) revertNode(c *nodeChange) {
	switch c.kind {
	case opened:
		s.release(&s.nodes[len(c.nodes)])
		if len(c.nodes) == cap(c.nodes) { // so they were copied
			copy(c.nodes, s.nodes)
		}
		s.nodes = c.nodes
	case pushed:
		n := &s.nodes[len(s.nodes)-1]
		n.last, n.used, n.live, n.weight = c.node.last, c.node.used, c.node.live, c.node.weight
	case buried:
		n := &s.nodes[s.nodeOf(c.node.base)]
		s.bytes(n)[c.at] &^= deleted
		n.live, n.dead = c.node.live, c.node.dead
	case dropped:
		if s.nodes = c.nodes; closesFromFront(c.at, len(s.nodes)) {
			copy(s.nodes, s.nodes[1:c.at+1])
		} else {
			copy(s.nodes[c.at+1:], s.nodes[c.at:])
		}
		s.nodes[c.at] = c.node
		s.owned += c.node.capacity
	}
}

func (s *Stream) revert(c *change) {
	switch g := c.group; c.kind {
	case addedGroup:
		s.groups.Delete(g.Name)
	case removedGroup:
		s.groups.Set(g.Name, g)
	case moved:
		g.MoveTo(c.id, c.numbers[0])
	case addedConsumer:
		g.consumers.Delete(c.consumer.Name)
	case removedConsumer:
		g.consumers.Set(c.consumer.Name, c.consumer)
	case touched:
		c.consumer.Seen, c.consumer.Active = c.numbers[0], c.numbers[1]
	case changedPending:
		if c.delivery != nil {
			g.put(c.delivery)
		} else {
			g.Acknowledge(c.id)
		}
	case addedReceipt:
		c.producers.remove(c.receipt, nil)
	case removedReceipt:
		c.producers.insert(c.receipt, c.next)
	}
}
