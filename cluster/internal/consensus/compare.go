package consensus

import (
	"cmp"
	"time"

	"shoal/internal/topology"
)

// longWait is how many node timeouts a voter waits for nodes without which one old
// copy could hide a commit.
const longWait = 10

// comparison comes before a node uses a seat. Raft trusts a voter to remember what
// it has acknowledged and whom it has voted for, but a node cannot tell whether its
// file is an older copy of itself. So it first learns from the others how far it may
// have come, and meanwhile follows the leader as a node without a vote does.
type comparison struct {
	nonce uint64
	// held is the last index that the node had at the beginning.
	held        uint64
	began       time.Duration
	next, retry time.Duration
	answers     map[topology.NodeID]*answer
	gone        map[topology.NodeID]bool
	warned      bool
}

type answer struct {
	Standing
	version uint64
	// heard is when its sender last showed a sign of life.
	heard time.Duration
}

// EntryID names an entry of the raft log.
type EntryID struct {
	Term  uint64 `json:"term"`
	Index uint64 `json:"index"`
}

// before reports whether a log that ends in e is less up to date than one that ends in other.
func (e EntryID) before(other EntryID) bool {
	return cmp.Or(cmp.Compare(e.Term, other.Term), cmp.Compare(e.Index, other.Index)) < 0
}

// lastEntry names the end of the node's log.
func (s *State) lastEntry() EntryID {
	if log := s.Seat.Log; len(log) > 0 {
		return EntryID{log[len(log)-1].Term, log[len(log)-1].Index}
	}
	return EntryID{s.Snapshot.Term, s.Snapshot.Index}
}

func (c *Core) beginComparison() {
	c.comparison = &comparison{
		nonce: c.rand.Uint64() | 1, held: c.state.lastEntry().Index, began: c.now,
		answers: map[topology.NodeID]*answer{}, gone: map[topology.NodeID]bool{},
	}
	c.tickComparison()
}

func (c *Core) tickComparison() {
	c.concludeComparison()
	p, t := c.comparison, c.topology()
	if p == nil || c.now < p.next {
		return
	}
	first := p.retry == 0
	p.retry = min(max(2*p.retry, firstRetry), max(inquiryInterval, 2*c.beatInterval()))
	p.next = c.now + p.retry
	for i := range t.Nodes {
		node := &t.Nodes[i]
		// The voters mostly settle it, which spares a large cluster.
		votes, a := t.RaftID(node.ID) != 0, p.answers[node.ID]
		decides := votes || len(t.Voters) == 1
		if node.ID == c.state.Self || first && !decides || a != nil && a.version <= t.Version && (a.Current || !votes) {
			continue
		}
		m := c.inquiry(node)
		if m.Inquiry.Nonce = p.nonce; node.Level < topology.LevelSafeguards {
			m.Inquiry.Lineage.Version = 0 // Its release answers only with a topology that is news.
		}
		if c.send(node.ID, m); decides && !first {
			c.sendTo(node.BusAddress(), m)
		}
	}
}

// standing describes this node to one that compares.
func (c *Core) standing(asker topology.NodeID, nonce uint64) *Standing {
	s := &Standing{Nonce: nonce, Term: max(c.state.Seat.Term, c.stream.term)}
	if c.state.Seat.RaftID != 0 {
		s.Last = c.state.lastEntry()
	}
	if v := c.voter; v != nil {
		s.Current, s.Acknowledged = v.current, v.matched()[c.topology().RaftID(asker)]
	}
	return s
}

func (c *Core) onStanding(from topology.NodeID, version uint64, s Standing) {
	p := c.comparison
	if p == nil || s.Nonce != p.nonce || s.Term > maxCount {
		return
	}
	if s.Acknowledged > p.held {
		c.resign()
	}
	p.answers[from] = &answer{s, version, c.now}
	c.concludeComparison()
}

// standsBy takes a topology as the answer of a node whose release gives no other.
func (c *Core) standsBy(from topology.NodeID, s Snapshot) {
	t := c.topology()
	if node := t.Node(from); c.comparison != nil && node != nil && node.Level < topology.LevelSafeguards && t.Lineage().Includes(s.Topology.Lineage()) {
		c.onStanding(from, 0, Standing{Nonce: c.comparison.nonce, Current: true})
	}
}

// concludeComparison starts raft if the wait is over.
func (c *Core) concludeComparison() {
	p := c.comparison
	if p == nil {
		return
	}
	waited := c.now - p.began
	if timeouts := c.timeoutsToWait(); waited < time.Duration(timeouts)*c.nodeTimeout() {
		if !p.warned && waited >= c.nodeTimeout() {
			p.warned = true
			c.log.Warn("Not voting yet: nodes that do not answer may have a newer topology than this node's file. "+
				"Start them, or wait; CLUSTER FAILOVER TAKEOVER does without them", "wait", longWait*c.nodeTimeout()-waited)
		}
		return
	}
	seat := &c.state.Seat
	for _, a := range p.answers {
		if a.Term > seat.Term {
			seat.Term, seat.Vote = a.Term, 0
		}
	}
	// It may have voted in this term already. A vote for itself, never cast, rules out a second.
	seat.Vote, c.unsaved = cmp.Or(seat.Vote, seat.RaftID), true
	c.startRaft(elders{p.answers, c.now + longWait*c.nodeTimeout()})
}

// timeoutsToWait returns how many node timeouts the comparison is to take in all,
// given the answers so far.
func (c *Core) timeoutsToWait() int {
	p, t := c.comparison, c.topology()
	var answered, voters, current int
	var silent, missed bool
	for i := range t.Nodes {
		node := &t.Nodes[i]
		votes := t.RaftID(node.ID) != 0
		switch a := p.answers[node.ID]; {
		case node.ID == c.state.Self:
		case a == nil:
			silent = silent || !p.gone[node.ID]
			missed = missed || !node.Failed && (votes || len(t.Voters) == 1)
		case a.version > t.Version:
			return longWait // Its topology is on the way.
		default:
			answered++
			if votes {
				voters++
			}
			if votes && a.Current {
				current++
			}
		}
	}
	// Every majority includes one of so many voters.
	enough := len(t.Voters) - t.Majority() + 1
	switch {
	case current >= enough:
		return 0
	case missed && current == 0 && voters < enough && (len(t.Voters) > 1 || answered == 0):
		return longWait
	case silent:
		return 1
	}
	return 0
}

// elders are the answers that a voter had when it took its seat. It may have helped
// to commit whatever their logs hold, so while they live it elects nobody who has less.
type elders struct {
	answers map[topology.NodeID]*answer
	// until keeps one that can be heard but not elected from barring the others for ever.
	until time.Duration
}

// mayElect reports whether this voter may help to elect one whose log ends in last.
func (c *Core) mayElect(last EntryID) bool {
	for _, a := range c.voter.elders.answers {
		if last.before(a.Last) && c.now < min(a.heard+c.nodeTimeout(), c.voter.elders.until) {
			return false
		}
	}
	return true
}

// resign notes that this node has lost entries that it acknowledged in its seat.
// It serves on until it is dismissed, since that may need its vote.
func (c *Core) resign() {
	if id := c.state.Seat.RaftID; c.resigned != id {
		c.resigned = id
		c.log.Warn("The cluster-config-file lacks entries that this voter acknowledged, so it is an older copy; giving up the seat", "raftId", id)
	}
}

func (c *Core) tickResignation() {
	if c.resigned != 0 && c.resigned == c.state.Seat.RaftID && len(c.topology().Voters) > 1 {
		c.pursue("resign", nil, topology.Dismiss{Node: c.state.Self})
	}
}
