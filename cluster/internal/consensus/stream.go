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
	// ahead is a snapshot newer than this voter's, which it leaves to raft to
	// deliver. A takeover builds on it.
	ahead *Snapshot
	// split is set while another side is heard that has diverged from this one.
	split      bool
	splitHeard time.Duration
}

func (s *stream) restart(now time.Duration) { *s = stream{lastBeat: now, lastQuorum: now} }

// Offsets returns the nodes' replication offsets as of the last proposal of no
// changes. The map must not be changed.
func (c *Core) Offsets() map[topology.NodeID]int64 { return c.stream.offsets }

// Split reports whether some nodes follow voters that have diverged from this
// node's since a takeover.
func (c *Core) Split() bool { return c.stream.split }

func (c *Core) onBeat(from topology.NodeID, beat Beat) {
	s := &c.stream
	if beat.Term < s.term {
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
	c.send(c.stream.leader, Message{Ack: &Ack{
		Version:          c.topology().Version,
		RaftID:           c.state.Seat.RaftID,
		Offset:           c.offset,
		MigrationBarrier: c.settings.MigrationBarrier,
	}})
}

func (c *Core) onStep(step Step) {
	if c.voter != nil || step.Base != c.topology().Version {
		return
	}
	if next, err := c.state.Snapshot.with(step.Proposal); err == nil {
		next.Index, next.Term = step.Index, step.Term
		c.install(next)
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

// inquire asks a node that has been heard from in another generation.
func (c *Core) inquire(id topology.NodeID) {
	if c.now >= c.stream.nextInquiry && id != c.state.Self {
		c.stream.nextInquiry = c.now + max(inquiryInterval, 2*c.beatInterval())
		c.send(id, c.inquiry())
	}
}

func (c *Core) inquiry() Message {
	return Message{Inquiry: &Inquiry{ReplyTo: c.settings.Profile.BusAddress(), Lineage: c.topology().Lineage()}}
}

// sendInquiry goes both ways: the bus knows the node's latest address, but
// carries nothing from a node that has been left behind.
func (c *Core) sendInquiry(node *topology.Node) {
	c.send(node.ID, c.inquiry())
	c.sendTo(node.BusAddress(), c.inquiry())
}

func (c *Core) onInquiry(inquiry Inquiry) {
	for _, s := range append([]Snapshot{c.state.Snapshot}, c.state.Dissolved...) {
		if s.Topology.Cluster == inquiry.Lineage.Cluster && !inquiry.Lineage.Includes(s.Topology.Lineage()) {
			c.sendTo(inquiry.ReplyTo, Message{Snapshot: &s})
		}
	}
}

// onSnapshot adopts a committed topology that builds on this node's.
func (c *Core) onSnapshot(s Snapshot) {
	if err := s.Topology.Validate(); err != nil {
		if s.Topology != nil && s.Topology.Cluster == c.topology().Cluster && s.Topology.Readable() != nil {
			c.halt(err)
		}
		return
	}
	t, theirs := c.topology(), s.Topology
	switch {
	case theirs.Cluster != t.Cluster:
		c.onWelcome(s)
	case t.Lineage().Includes(theirs.Lineage()):
	case !theirs.Lineage().Includes(t.Lineage()):
		if !c.stream.split {
			c.log.Error("The cluster has split: both sides of a takeover have changed the topology. "+
				"Choose one side; CLUSTER RESET the nodes of the other, and MEET them again",
				"generation", t.Generation.ID, "version", t.Version, "otherGeneration", theirs.Generation.ID, "otherVersion", theirs.Version)
		}
		c.stream.split, c.stream.splitHeard = true, c.now
	case c.voter != nil && theirs.Generation.ID == t.Generation.ID && theirs.RaftID(c.state.Self) == c.state.Seat.RaftID && theirs.DissolvedInto == "":
		if ahead := c.stream.ahead; ahead == nil || theirs.Version > ahead.Topology.Version {
			c.stream.ahead = &s
		}
	default:
		c.install(s)
	}
}
