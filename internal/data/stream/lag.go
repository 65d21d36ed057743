package stream

// Unknown stands for a count or a time that there is none of.
const Unknown = -1

// Place returns how many entries were ever added up to an ID, or Unknown where
// deletions hide that.
func (s *Stream) Place(id ID) int64 {
	switch {
	case s.Added == 0:
		return 0
	case s.LastID.Less(id):
		return Unknown
	case id == s.LastID || s.length == 0:
		return s.Added
	case !id.IsZero() && id.Less(s.MaxDeleted):
		return Unknown
	}
	if first, _ := s.First(); s.MaxDeleted.Less(first.ID) {
		if gone := s.Added - int64(s.length); id.Less(first.ID) {
			return gone
		} else if id == first.ID {
			return gone + 1
		}
	}
	return Unknown
}

// counted reports whether Read is known, and Delete has removed no entry from there on.
func (g *Group) counted() bool {
	s := g.stream
	return g.Read != Unknown && (s.length == 0 || s.MaxDeleted.IsZero() || s.MaxDeleted.Less(g.LastID))
}

// overtaken reports whether the group is behind the first entry that is left.
func (g *Group) overtaken() bool {
	if nodes := g.stream.nodes; len(nodes) > 1 && !g.LastID.Less(nodes[1].base) {
		return false
	}
	first, _ := g.stream.First()
	return g.LastID.Less(first.ID)
}

// Advance records the delivery of the entry after LastID.
func (g *Group) Advance(id ID) {
	if g.counted() && !g.overtaken() {
		g.MoveTo(id, g.Read+1)
	} else {
		g.MoveTo(id, g.stream.Place(id))
	}
}

// Lag returns how many entries the group has yet to read, if that can be told.
func (g *Group) Lag() (lag int64, known bool) {
	read := g.Read
	if g.stream.Added == 0 || !g.counted() {
		read = g.stream.Place(g.LastID)
	}
	return g.stream.Added - read, read != Unknown
}
