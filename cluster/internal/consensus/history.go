package consensus

import "shoal/internal/topology"

// Voters that all start from old copies, while no node that knows better is in
// reach, commit a second history within one generation. The ticket of a version's
// last change tells the two apart, for as long as Snapshot.Recent holds it.

// ticket returns that of the snapshot's last change, or 0.
func (s *Snapshot) ticket() Ticket {
	if len(s.Recent) == 0 {
		return 0
	}
	return s.Recent[len(s.Recent)-1]
}

// contradicts reports whether the snapshot came to a version by another change.
func (s *Snapshot) contradicts(version uint64, ticket Ticket) bool {
	if ticket == 0 || version > s.Topology.Version {
		return false
	}
	since, kept := s.Topology.Version-version, uint64(len(s.Recent))
	return since < kept && s.Recent[kept-1-since] != ticket
}

// diverged reports whether two snapshots of one generation belong to different histories.
func diverged(a, b Snapshot) bool {
	if a.Topology.Version > b.Topology.Version {
		a, b = b, a
	}
	return b.contradicts(a.Topology.Version, a.ticket()) || a.Topology.Version < b.Topology.Version && a.Index >= b.Index
}

// neverJoined reports whether t is a node's first cluster of one.
func neverJoined(t *topology.Topology) bool { return len(t.Nodes) == 1 && len(t.Forgotten) == 0 }

// onSnapshot adopts a committed topology that builds on this node's.
func (c *Core) onSnapshot(from topology.NodeID, s Snapshot) {
	if err := s.validate(); err != nil {
		if s.Topology != nil && s.Topology.Cluster == c.topology().Cluster && s.Topology.Readable() != nil {
			c.halt(err)
		}
		return
	}
	t, theirs := c.topology(), s.Topology
	switch {
	case theirs.Cluster != t.Cluster:
		c.onWelcome(s)
	case neverJoined(t) && len(theirs.Nodes) > 1:
		c.log.Warn("The cluster-config-file is a copy from before others joined this node; rejoining them", "nodes", len(theirs.Nodes))
		c.startOver()
		c.install(s)
	case theirs.Generation.ID == t.Generation.ID && diverged(c.state.Snapshot, s):
		if c.show(from); !neverJoined(theirs) {
			c.reportSplit("voters that started from old copies of their files have changed the topology", theirs)
		}
	case t.Lineage().Includes(theirs.Lineage()):
	case !theirs.Lineage().Includes(t.Lineage()):
		if !neverJoined(theirs) {
			c.reportSplit("both sides of a takeover have changed the topology", theirs)
		}
	default:
		c.adopt(s)
	}
	c.standsBy(from, s)
}

// adopt installs a committed snapshot that raft did not deliver.
func (c *Core) adopt(s Snapshot) {
	v, seat := c.voter, c.state.Seat.RaftID
	c.voter, c.leader = nil, nil
	c.state.Seat = c.state.Seat.after(s)
	if c.install(s); v != nil && c.state.Seat.RaftID == seat && c.voter == nil && c.comparison == nil {
		c.startRaft(v.elders)
		c.voter.current, c.voter.retiring = v.current, v.retiring
	}
}

// show sends this node's topology to one of another history.
func (c *Core) show(id topology.NodeID) {
	if c.mayInquire(id) {
		c.send(id, Message{Snapshot: new(c.state.Snapshot)})
	}
}

func (c *Core) reportSplit(cause string, theirs *topology.Topology) {
	if t := c.topology(); !c.stream.split {
		c.log.Error("The cluster has split: "+cause+". Choose one side; CLUSTER RESET the nodes of the other, and MEET them again",
			"generation", t.Generation.ID, "version", t.Version, "otherGeneration", theirs.Generation.ID, "otherVersion", theirs.Version)
	}
	c.stream.split, c.stream.splitHeard = true, c.now
}

// recall asks after one silent node. It may have started from a copy of its file
// from before it joined, and then only a call to its address reaches it.
func (c *Core) recall() {
	t, l := c.topology(), c.leader
	if c.now < l.nextRecall {
		return
	}
	for range t.Nodes {
		l.recalled = (l.recalled + 1) % len(t.Nodes)
		if node := &t.Nodes[l.recalled]; c.now-c.follower(node.ID).heard > 3*c.beatInterval() && node.ID != c.state.Self {
			l.nextRecall = c.now + inquiryInterval
			c.sendTo(node.BusAddress(), c.inquiry(node))
			return
		}
	}
}
