package consensus

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"

	"shoal/internal/topology"
)

// electionTimeout is how long a voter trusts a silent leader. It campaigns at a
// random time between one and two of these.
const electionTimeout = 200 * time.Millisecond

const heartbeatTicks = 3

// maxSteps bounds the changes that a voter keeps for nodes that have missed them.
const maxSteps = 512

// voter is a node's seat in raft.
//
// Raft draws its election timeouts from a global source that no seed governs.
// So only a leader's raft is ticked, and followers are timed here.
type voter struct {
	raft *raft.RawNode
	log  *raftLog
	// steps holds the latest changes, oldest first.
	steps []*Step
	// senders maps the raft ids of voters too new for this node's topology.
	senders    map[uint64]topology.NodeID
	forgetAt   time.Duration
	campaignAt time.Duration
	// The last messages of a dead leader may arrive after the news of its death.
	dead      topology.NodeID
	deadUntil time.Duration
	// retiring keeps a node that is about to stop from becoming the leader.
	retiring bool
	// slowTimeout stands in for electionTimeout until slowUntil.
	slowTimeout, slowUntil time.Duration
	// ticks counts raft's ticks, and heardAt has their count at each voter's last message.
	ticks    int
	heardAt  map[uint64]int
	tickedAt time.Duration

	elders elders
	// current says that it has caught up with a leader since it took the seat.
	current bool
	// shunned is the term of a leader that counts on entries which this voter has lost.
	shunned uint64
}

// takeSeat stops raft, and prepares to start it again if the topology gives this
// node a vote. A new voter starts from the snapshot that appointed it.
func (c *Core) takeSeat() {
	c.comparison, c.voter, c.leader = nil, nil, nil
	id := c.topology().RaftID(c.state.Self)
	if id == 0 {
		c.state.Seat = Seat{}
		return
	}
	if id != c.state.Seat.RaftID {
		c.state.Seat = Seat{RaftID: id, Term: c.state.Snapshot.Term}
	}
	if c.saveErr == nil {
		c.beginComparison()
	}
}

func (c *Core) tickSeat() {
	if c.state.Seat.RaftID != 0 && c.voter == nil && c.comparison == nil {
		c.takeSeat() // It has sat out for its disk.
	}
	c.tickComparison()
	c.tickVoter()
	c.tickResignation()
}

func (c *Core) startRaft(elders elders) {
	log := newRaftLog(&c.state)
	node, err := raft.NewRawNode(&raft.Config{
		ID:                        c.state.Seat.RaftID,
		Storage:                   log,
		Applied:                   c.state.Snapshot.Index,
		HeartbeatTick:             heartbeatTicks,
		ElectionTick:              int(2 * electionTimeout / TickInterval),
		PreVote:                   true,
		CheckQuorum:               true,
		DisableProposalForwarding: true,
		StepDownOnRemoval:         true,
		MaxSizePerMsg:             1 << 20,
		MaxUncommittedEntriesSize: 4 << 20,
		MaxInflightMsgs:           64,
		Logger:                    raftLogger{c.log},
	})
	must(err)
	c.comparison = nil
	c.voter = &voter{raft: node, log: log, elders: elders, senders: map[uint64]topology.NodeID{}, heardAt: map[uint64]int{}}
	c.postponeElection()
	if len(c.topology().Voters) == 1 {
		_ = node.Campaign()
	}
}

func (c *Core) postponeElection() {
	timeout := c.voter.timeout(c.now)
	c.voter.forgetAt = c.now + timeout
	c.voter.campaignAt = c.voter.forgetAt + time.Duration(c.rand.Int64N(int64(timeout)))
}

func (c *Core) tickVoter() {
	switch v := c.voter; {
	case v == nil:
	case v.raft.BasicStatus().RaftState == raft.StateLeader:
		c.tickRaft()
		c.postponeElection()
	case c.now >= v.campaignAt && !v.retiring && c.mayElect(c.state.lastEntry()):
		_ = v.raft.Campaign()
		c.postponeElection()
	case c.now >= v.forgetAt:
		_ = v.raft.ForgetLeader()
	}
}

// Refused reports that a node's process is gone. If it was the leader, the
// voters campaign at once, two ticks apart so that they do not split the vote.
func (c *Core) Refused(now time.Duration, node topology.NodeID) {
	c.step(now, func() {
		if c.leader != nil {
			c.follower(node).version = 0
		}
		if c.comparison != nil {
			c.comparison.gone[node] = true
		}
		if c.voter != nil {
			delete(c.voter.elders.answers, node)
		}
		if node != c.stream.leader {
			return
		}
		c.stream.leader = ""
		if c.voter == nil {
			return
		}
		_ = c.voter.raft.ForgetLeader()
		c.voter.dead, c.voter.deadUntil = node, now+electionTimeout/2
		t := c.topology()
		turns := slices.DeleteFunc(slices.Clone(t.Voters), func(v topology.Voter) bool { return v.Node == node || t.Node(v.Node).Failed })
		turn := slices.IndexFunc(turns, func(v topology.Voter) bool { return v.Node == c.state.Self })
		c.voter.campaignAt = now + TickInterval/2 + time.Duration(turn)*2*TickInterval
	})
}

func (c *Core) onRaft(from topology.NodeID, data []byte) {
	v, m := c.voter, decodeRaft(data)
	if v == nil || m == nil || from == v.dead && c.now < v.deadUntil {
		return
	}
	if elder := v.elders.answers[from]; elder != nil {
		elder.heard = c.now
	}
	if !c.screen(from, m) {
		return
	}
	if m.GetFrom() > c.topology().LastRaftID {
		v.senders[m.GetFrom()] = from
	}
	v.heardAt[m.GetFrom()] = v.ticks
	_ = v.raft.Step(m) // It refuses answers from dismissed voters.
	if c.leader != nil && m.GetType() == pb.MsgHeartbeatResp && m.GetTerm() == c.leader.term && c.topology().RaftID(from) != 0 {
		c.follower(from).confirmed = c.now
	}
	status := v.raft.BasicStatus()
	fromLeader := status.Lead == m.GetFrom() && status.GetTerm() == m.GetTerm()
	if fromLeader || m.GetType() == pb.MsgVote && status.GetVote() == m.GetFrom() {
		c.postponeElection()
	}
	v.current = v.current || fromLeader && c.state.Snapshot.Term == m.GetTerm() && c.mayElect(c.state.lastEntry())
}

// matched returns the last index that each voter has acknowledged, if this one leads.
func (v *voter) matched() map[uint64]uint64 {
	matched := map[uint64]uint64{}
	if v.raft.BasicStatus().RaftState == raft.StateLeader {
		v.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) { matched[id] = p.Match })
	}
	return matched
}

// driveRaft does one round of raft's pending work, and reports whether there
// was any. It may count entries as stored, because settle lets nothing
// that depends on that out before they are.
func (c *Core) driveRaft() bool {
	v := c.voter
	if v == nil || !v.raft.HasReady() {
		return false
	}
	ready := v.raft.Ready()
	if !raft.IsEmptyHardState(ready.HardState) && ready.MustSync {
		c.state.Seat.Term, c.state.Seat.Vote, c.unsaved = ready.GetTerm(), ready.GetVote(), true
	}
	if c.leader != nil && c.leader.term != v.raft.BasicStatus().GetTerm() || ready.SoftState != nil && ready.RaftState != raft.StateLeader {
		c.leader = nil
	}
	if !raft.IsEmptySnap(ready.Snapshot) {
		snapshot, err := readSnapshot(ready.Snapshot.GetData())
		if err != nil {
			c.halt(err)
			return false
		}
		must(v.log.ApplySnapshot(ready.Snapshot))
		v.steps = nil
		c.install(snapshot)
	}
	must(v.log.Append(ready.Entries))
	c.unsaved = c.unsaved || len(ready.Entries) > 0
	for _, m := range ready.Messages {
		c.sendRaft(v, m)
	}
	for _, entry := range ready.CommittedEntries {
		if c.voter == v {
			c.applyEntry(entry)
		}
	}
	if c.voter != v {
		return true // The node has lost this seat.
	}
	if c.unsaved || c.saveBy != 0 {
		c.state.Seat.Log = v.log.trim()
	}
	v.raft.Advance(ready)
	for _, m := range ready.Messages {
		if m.GetType() == pb.MsgSnap {
			v.raft.ReportSnapshot(m.GetTo(), raft.SnapshotFinish)
		}
	}
	c.assumeLeadership()
	return true
}

func (c *Core) sendRaft(v *voter, m *pb.Message) {
	to := v.senders[m.GetTo()]
	for _, voter := range c.topology().Voters {
		if voter.RaftID == m.GetTo() {
			to = voter.Node
		}
	}
	if to != "" && to != c.state.Self {
		data, err := proto.Marshal(m)
		must(err)
		c.send(to, Message{Raft: data})
	}
}

// applyEntry applies a committed entry. Every voter comes to the same result.
func (c *Core) applyEntry(entry *pb.Entry) {
	before := c.state.Snapshot
	before.Index, before.Term = entry.GetIndex(), entry.GetTerm()
	p, announced, err := readEntry(entry)
	if err != nil {
		c.halt(err)
		return
	}
	if p == nil {
		c.advance(before)
		return
	}
	after, refusal := before.with(*p)
	if change := confChange(before.Topology, after.Topology); change != nil {
		if announced.GetNodeId() != change.GetNodeId() || announced.GetType() != change.GetType() || movedVotes(before.Topology, after.Topology) > 1 {
			// The voters changed under the proposal, and raft was not told that
			// this entry would move one. Its origin will send it again.
			c.advance(before)
			return
		}
		c.voter.raft.ApplyConfChange(change)
	}
	if after.Topology != before.Topology {
		step := &Step{Base: before.Topology.Version, Index: after.Index, Term: after.Term, Proposal: *p}
		c.voter.steps = appendBounded(c.voter.steps, step, maxSteps)
		if c.leader != nil {
			c.publish(before.Topology, after)
		}
	}
	c.advance(after)
	if c.leader != nil {
		c.answer(*p, refusal)
	}
}
