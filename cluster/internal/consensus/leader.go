package consensus

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"go.etcd.io/raft/v3"

	"shoal/internal/topology"
)

// leader is the state of the raft leader, from the time that it has applied
// all that was committed before its term.
type leader struct {
	term      uint64
	followers map[topology.NodeID]*follower
	nextBeat  time.Duration
	// appended holds when each proposal that is not applied yet entered the log.
	appended map[Ticket]time.Duration

	nextReview time.Duration
	// settleUntil keeps the review from undoing a change of voters that a
	// proposal needs.
	settleUntil time.Duration
	// unprotected holds since when each shard has had no live replica.
	unprotected map[topology.ShardID]time.Duration
	// recalled is the index of the silent node that was asked after last.
	recalled   int
	nextRecall time.Duration
}

// follower is what the leader knows of a node, itself included.
type follower struct {
	ack Ack
	// heard is the time of the last Ack, or of the election.
	heard    time.Duration
	answered bool
	// fit is the time of the last Ack that told of no bad disk, or of the election.
	fit time.Duration
	// confirmed is when a voter last answered a heartbeat of raft. Those are
	// frequent however rare the beats are.
	confirmed time.Duration
	// version is that of the topology that the node has or has been sent, or 0.
	version uint64
	// nextCatchUp is when the node may be caught up again.
	nextCatchUp time.Duration
	// replayedFrom is the version from which it was last sent the steps that it missed.
	replayedFrom uint64
}

func (c *Core) follower(id topology.NodeID) *follower {
	f := c.leader.followers[id]
	if f == nil {
		f = &follower{heard: c.now, fit: c.now}
		c.leader.followers[id] = f
	}
	return f
}

func (c *Core) assumeLeadership() {
	status := c.voter.raft.BasicStatus()
	if c.leader != nil || status.RaftState != raft.StateLeader || c.state.Snapshot.Term != status.GetTerm() {
		return
	}
	c.voter.current = true
	c.leader = &leader{
		term:      status.GetTerm(),
		followers: map[topology.NodeID]*follower{},
		appended:  map[Ticket]time.Duration{},
	}
	if len(c.topology().Nodes) > 1 {
		c.log.Info("This node now leads the voters", "term", status.GetTerm())
	}
	c.beat()
}

func (c *Core) tickLeader() {
	if c.leader != nil && c.now >= c.leader.nextBeat {
		c.beat()
	}
	if c.leader != nil && c.now >= c.leader.nextReview {
		c.review()
	}
}

const (
	usualBeatInterval = 100 * time.Millisecond
	// maxBeatRate is how many beats a second the leader sends in all, if the node timeout allows.
	maxBeatRate = 400
)

// beatInterval is the time between beats. It grows with a large cluster, to
// bound the leader's work, but stays well under a quarter of the node timeout: a
// master with older news of the voters will not hand over.
func (c *Core) beatInterval() time.Duration {
	wanted := max(usualBeatInterval, time.Duration(len(c.topology().Nodes))*time.Second/maxBeatRate)
	return max(TickInterval, min(wanted, c.settings.NodeTimeout/6))
}

func (c *Core) beat() {
	t := c.topology()
	c.leader.nextBeat = c.now + c.beatInterval()
	c.follower(c.state.Self).heard = c.now
	ages := make([]time.Duration, len(t.Voters))
	for i, voter := range t.Voters {
		f := c.follower(voter.Node)
		ages[i] = c.now - max(f.heard, f.confirmed)
	}
	slices.Sort(ages)
	beat := &Beat{Term: c.leader.term, QuorumAge: ages[t.Majority()-1]}
	for i := range t.Nodes {
		c.send(t.Nodes[i].ID, Message{Beat: beat})
	}
}

func (c *Core) onAck(from topology.NodeID, ack Ack) {
	t := c.topology()
	if c.leader == nil || t.Node(from) == nil {
		return
	}
	f := c.follower(from)
	if !f.answered {
		c.leader.nextReview = c.now
	}
	if !ack.CannotSave {
		f.fit = c.now
	}
	if ack.Version > t.Version {
		c.inquire(from)
	}
	// An Ack may have crossed a Step. Only one that shows no progress proves a loss.
	lost := ack.Version < f.version && ack.Version == f.ack.Version && c.now >= f.nextCatchUp
	if !lost {
		c.sendSteps(from, t)
	}
	stuck := ack.Version < t.Version && (lost || f.version < t.Version)
	f.ack, f.heard, f.answered, f.version = ack, c.now, true, max(f.version, ack.Version)
	if hasRaft := ack.RaftID != 0 && ack.RaftID == t.RaftID(from); stuck && !hasRaft {
		c.catchUp(from, ack)
		f.version, f.nextCatchUp = t.Version, c.now+c.beatInterval()
	}
}

// catchUp sends a node the steps that it has missed. It gets the whole topology if
// they are gone, or if it takes none: it holds a stale vote, or cannot read them.
func (c *Core) catchUp(id topology.NodeID, ack Ack) {
	f, steps := c.follower(id), c.voter.steps
	first := slices.IndexFunc(steps, func(step *Step) bool { return step.Base == ack.Version })
	if first < 0 || ack.RaftID != 0 || f.replayedFrom == ack.Version {
		c.send(id, Message{Snapshot: new(c.state.Snapshot)})
		return
	}
	f.replayedFrom = ack.Version
	for _, step := range steps[first:] {
		c.send(id, Message{Step: step})
	}
}

// sendSteps sends a node without a vote the steps that follow those it has been sent, which lead to t.
func (c *Core) sendSteps(id topology.NodeID, t *topology.Topology) {
	f, steps := c.follower(id), c.voter.steps
	if f.version == 0 || f.version >= t.Version || c.topology().RaftID(id) != 0 {
		return
	}
	for first, step := range slices.Backward(steps) {
		if step.Base == f.version {
			for _, step := range steps[first:] {
				c.send(id, Message{Step: step})
			}
			f.version, f.nextCatchUp = t.Version, c.now+c.beatInterval()
			return
		}
	}
}

// publish passes an applied proposal to the nodes that raft does not reach. In a large cluster,
// one that has no use for it yet gets it with others, when it next answers a beat or proposes.
func (c *Core) publish(before *topology.Topology, after Snapshot) {
	t := after.Topology
	urgent := func(topology.NodeID) bool { return true }
	if c.beatInterval() > usualBeatInterval && !t.Reroutes(before) {
		urgent = t.Concerned(before)
	}
	c.leader.nextReview = c.now
	for i := range before.Nodes {
		node := &before.Nodes[i]
		f := c.follower(node.ID)
		switch seat := before.RaftID(node.ID); {
		case node.ID == c.state.Self:
		case t.Node(node.ID) == nil || t.DissolvedInto != "":
			// The bus carries nothing between nodes that are not in one cluster.
			c.sendTo(node.BusAddress(), Message{Snapshot: &after})
			delete(c.leader.followers, node.ID)
		case seat != 0 && seat == t.RaftID(node.ID):
		case seat != 0:
			c.send(node.ID, Message{Snapshot: &after})
			f.version = t.Version
		case urgent(node.ID), f.version+maxSteps/2 <= t.Version: // The steps that wait must still be kept.
			c.sendSteps(node.ID, t)
		}
	}
}

// onProposal answers a proposal that would change nothing, and appends any other.
func (c *Core) onProposal(from topology.NodeID, p Proposal) {
	if c.leader == nil || c.state.Joining.Address != "" && len(p.Changes) > 0 {
		return
	}
	if at, ok := c.leader.appended[p.Ticket]; ok && c.now < at+electionTimeout {
		return
	}
	p.Origin, p.At = from, c.date()
	t := c.topology()
	after, refusal := c.state.Snapshot.with(p)
	switch {
	case errors.Is(refusal, topology.ErrLastVoter) && c.appointSuccessor(from):
	case after.Topology == t:
		c.answer(p, refusal)
	default:
		c.appendProposal(p, after.Topology)
	}
}

func (c *Core) appendProposal(p Proposal, after *topology.Topology) {
	data, err := json.Marshal(p)
	must(err)
	if change := confChange(c.topology(), after); change == nil {
		err = c.voter.raft.Propose(data)
	} else if !c.prepareVoters(after) {
		return
	} else {
		change.Context = data
		err = c.voter.raft.ProposeConfChange(change)
	}
	if err == nil { // Otherwise raft is busy, and the origin will send it again.
		c.leader.appended[p.Ticket] = c.now
	}
}

func (c *Core) answer(p Proposal, err error) {
	delete(c.leader.appended, p.Ticket)
	if c.topology().Node(p.Origin) != nil {
		c.sendSteps(p.Origin, c.topology())
	}
	outcome := &Outcome{Ticket: p.Ticket, Version: c.topology().Version}
	errors.As(err, &outcome.Refusal)
	if len(p.Changes) == 0 {
		outcome.Offsets = make(map[topology.NodeID]int64, len(c.leader.followers))
		for id, f := range c.leader.followers {
			outcome.Offsets[id] = f.ack.Offset
		}
	}
	c.send(p.Origin, Message{Outcome: outcome})
}

// excuseSilence keeps a node that was itself stalled from blaming the others.
func (c *Core) excuseSilence(stalled time.Duration) {
	if c.comparison != nil {
		c.comparison.began += stalled
	}
	if c.leader == nil {
		return
	}
	for id, f := range c.leader.followers {
		if node := c.topology().Node(id); node != nil && !node.Failed {
			f.heard, f.fit = f.heard+stalled, f.fit+stalled
		}
	}
}
