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
	s.release(&s.nodes[i])
	switch {
	case len(s.nodes) == 1:
		s.nodes = nil
	case i < len(s.nodes)/2:
		copy(s.nodes[1:], s.nodes[:i])
		s.nodes = s.nodes[1:]
	default:
		s.nodes = slices.Delete(s.nodes, i, i+1)
	}
}

// Trim says which of the oldest entries to remove: those past MaxLen, and those below MinID.
type Trim struct {
	MaxLen int
	MinID  ID
	// WholeNodes stops at the first node that has an entry to keep.
	WholeNodes bool
	// Limit, unless it is 0, stops at the node that would remove more than so many.
	Limit int
}

// Trim removes entries, and returns how many.
func (s *Stream) Trim(t Trim) int {
	before := s.length
	for len(s.nodes) > 0 {
		n := &s.nodes[0]
		if t.Limit > 0 && before-s.length+n.live > t.Limit {
			break
		}
		if s.length-n.live >= t.MaxLen || n.last.Less(t.MinID) {
			s.dropNode(0)
			continue
		}
		if t.WholeNodes {
			break
		}
		n.scan(s.bytes(n), func(id ID, at int) bool {
			unwanted := s.length > t.MaxLen || id.Less(t.MinID)
			if unwanted {
				s.bury(n, at)
			}
			return unwanted
		})
		if n.live > 0 {
			break
		}
		s.dropNode(0)
	}
	return before - s.length
}
