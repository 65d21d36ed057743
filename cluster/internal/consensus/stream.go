package consensus

import (
	"time"

	"shoal/internal/topology"
)

const (
	// inquiryInterval is the least time between the inquiries of a node that hears no leader.
	inquiryInterval = 200 * time.Millisecond
	// maxSearchRate is how many such inquiries a second a whole cluster makes. Each
	// opens connections, and a leader is often lost because the hosts are overloaded.
	maxSearchRate = 30
)

// stream is a node's end of the leader's beats.
type stream struct {
	leader     topology.NodeID
	term       uint64
	lastBeat   time.Duration
	lastQuorum time.Duration
	offsets    map[topology.NodeID]int64

	// The search for news is paced apart from the inquiry of a node that has shown
	// some, which it would otherwise crowd out.
	nextSearch, nextInquiry time.Duration
	// searched is the index of the node that was asked last.
	searched int
	// split is set while another side is heard that has diverged from this one.
	split      bool
	splitHeard time.Duration
}

func (s *stream) restart(now time.Duration) { *s = stream{lastBeat: now, lastQuorum: now} }

// Offsets returns the nodes' replication offsets as of the last proposal of no
// changes. The map must not be changed.
func (c *Core) Offsets() map[topology.NodeID]int64 { return c.stream.offsets }

// Split reports whether some nodes follow voters that have diverged from this
// node's.
func (c *Core) Split() bool { return c.stream.split }

func (c *Core) onBeat(from topology.NodeID, beat Beat) {
	s := &c.stream
	if beat.Term < s.term && s.leader != "" || beat.Term > maxCount {
		return
	}
	elected := from != s.leader || beat.Term != s.term
	s.leader, s.term, s.lastBeat, s.nextSearch = from, beat.Term, c.now, 0
	s.lastQuorum = max(s.lastQuorum, c.now-beat.QuorumAge)
	c.acknowledge()
	if elected {
		for _, p := range c.proposals {
			c.forward(p)
		}
	}
}

func (c *Core) acknowledge() {
	ack := &Ack{Version: c.topology().Version, Offset: c.offset, MigrationBarrier: c.settings.MigrationBarrier, CannotSave: c.saveErr != nil}
	if c.voter != nil {
		ack.RaftID = c.state.Seat.RaftID
	}
	c.send(c.stream.leader, Message{Ack: ack})
}

func (c *Core) onStep(step Step) {
	if c.voter != nil || step.Base != c.topology().Version || step.Index <= c.state.Snapshot.Index || !isEntry(step.Term, step.Index) {
		return
	}
	next, err := c.state.Snapshot.with(step.Proposal)
	switch next.Index, next.Term = step.Index, step.Term; {
	case err != nil:
	case c.state.Seat.RaftID == 0:
		c.advance(next)
	default:
		c.adopt(next)
	}
}

// tickStream makes a node that hears no leader ask the others in turn. It may
// have been forgotten, or know none of the present voters.
func (c *Core) tickStream() {
	s, t := &c.stream, c.topology()
	if s.split && c.now-s.splitHeard > deadAfter*max(c.settings.NodeTimeout, inquiryInterval) {
		s.split = false
	}
	if c.now-s.lastBeat < 2*electionTimeout+c.beatInterval() {
		return
	}
	s.leader = ""
	pace := max(inquiryInterval, time.Duration(len(t.Nodes))*time.Second/maxSearchRate)
	if s.nextSearch == 0 { // so that not all ask the same node, or at the same time
		s.searched = c.rand.IntN(len(t.Nodes))
		s.nextSearch = c.now + time.Duration(c.rand.Int64N(int64(pace-inquiryInterval)+1))
	}
	if c.now < s.nextSearch {
		return
	}
	s.searched = (s.searched + 1) % len(t.Nodes)
	if t.Nodes[s.searched].ID != c.state.Self {
		s.nextSearch = c.now + pace
		c.sendInquiry(&t.Nodes[s.searched])
	}
}

// inquire asks a node that has shown that it has another topology.
func (c *Core) inquire(id topology.NodeID) {
	if c.mayInquire(id) {
		c.send(id, c.inquiry(nil))
	}
}

func (c *Core) mayInquire(id topology.NodeID) bool {
	if c.now < c.stream.nextInquiry || id == c.state.Self {
		return false
	}
	c.stream.nextInquiry = c.now + max(inquiryInterval, 2*c.beatInterval())
	return true
}

// inquiry returns one for a node, which may be nil.
func (c *Core) inquiry(to *topology.Node) Message {
	inquiry := &Inquiry{ReplyTo: c.settings.Profile.BusAddress(), Lineage: c.topology().Lineage()}
	if to != nil {
		inquiry.Origin = to.Origin
	}
	return Message{Inquiry: inquiry}
}

// sendInquiry goes both ways: the bus knows the node's latest address, but
// carries nothing from a node that has been left behind.
func (c *Core) sendInquiry(node *topology.Node) {
	c.send(node.ID, c.inquiry(node))
	c.sendTo(node.BusAddress(), c.inquiry(node))
}

func (c *Core) onInquiry(from topology.NodeID, m Message) {
	t, inquiry := c.topology(), m.Inquiry
	for _, s := range append([]Snapshot{c.state.Snapshot}, c.state.Dissolved...) {
		if s.Topology.Cluster == inquiry.Lineage.Cluster && !inquiry.Lineage.Includes(s.Topology.Lineage()) {
			c.sendTo(inquiry.ReplyTo, Message{Snapshot: &s})
		}
	}
	switch {
	case inquiry.Origin == t.Cluster && len(t.Nodes) == 1 && !t.IsForgotten(from) && c.mayInquire(from):
		// The asker's cluster has admitted this node, whose file does not say so.
		back := c.inquiry(nil)
		back.Inquiry.Lineage = topology.Lineage{Cluster: m.Cluster}
		c.sendTo(inquiry.ReplyTo, back)
	case m.Cluster != t.Cluster || t.IsForgotten(from):
	case m.Generation == t.Generation.ID && c.state.Snapshot.contradicts(m.Version, m.Ticket):
		c.show(from)
	case inquiry.Nonce != 0:
		c.send(from, Message{Standing: c.standing(from, inquiry.Nonce)})
	}
}
