package stream

import "slices"

// Delete removes an entry, and reports whether it was there.
func (s *Stream) Delete(id ID) (found bool) {
	i := s.nodeOf(id)
	if i < 0 {
		return false
	}
	n := &s.nodes[i]
	n.scan(s.bytes(n), func(other ID, at int) bool {
		if found = other == id; found {
			s.bury(n, at)
		}
		return other.Less(id)
	})
	if n.live == 0 {
		s.dropNode(i)
	}
	if found && s.MaxDeleted.Less(id) {
		s.MaxDeleted = id
	}
	return found
}

// dropNode closes the gap from the nearer end, so that a queue's deletions are cheap.
func (s *Stream) dropNode(i int) {
	s.length -= s.nodes[i].live
	if s.undo != nil {
		s.undo.nodes.Add(nodeChange{kind: dropped, nodes: s.nodes, node: s.nodes[i], at: i})
		s.owned -= s.nodes[i].capacity
	} else {
		s.release(&s.nodes[i])
	}
	switch {
	case len(s.nodes) == 1:
		s.nodes = nil
	case closesFromFront(i, len(s.nodes)):
		copy(s.nodes[1:], s.nodes[:i])
		s.nodes = s.nodes[1:]
	default:
		s.nodes = slices.Delete(s.nodes, i, i+1)
	}
}

func closesFromFront(i, nodes int) bool { return i < nodes/2 }

// Trim says which of the oldest entries to remove: those past MaxLen, and those below MinID.
type Trim struct {
	MaxLen int
	MinID  ID
	// WholeNodes stops at the first node that has an entry to keep.
	WholeNodes bool
	// Limit, unless it is 0, stops at the node that would remove more than so many.
	Limit int
	// Allow, if set, is asked before each entry is removed, and may change the groups. WholeNodes
	// then has no effect, as in Redis.
	Allow func(ID) bool
	// OnlyRead stops at the first entry that some group has yet to read. It needs Allow.
	OnlyRead bool
}

// Trim removes entries, and returns how many.
func (s *Stream) Trim(t Trim) int {
	before := s.length
	for i := 0; i < len(s.nodes); {
		n := &s.nodes[i]
		if t.Limit > 0 && before-s.length+n.live > t.Limit || t.OnlyRead && s.unread(n.base) {
			break
		}
		whole := s.length-n.live >= t.MaxLen || n.last.Less(t.MinID)
		if t.Allow == nil && whole {
			s.dropNode(i)
			continue
		} else if t.Allow == nil && t.WholeNodes {
			break
		}
		n.scan(s.bytes(n), func(id ID, at int) bool {
			unwanted := s.length > t.MaxLen || id.Less(t.MinID)
			if unwanted && (t.Allow == nil || t.Allow(id)) {
				s.bury(n, at)
			}
			return unwanted
		})
		if n.live == 0 {
			s.dropNode(i)
		} else if i++; !whole {
			break
		}
	}
	return before - s.length
}
