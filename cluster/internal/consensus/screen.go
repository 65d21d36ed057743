package consensus

import (
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"shoal/internal/topology"
)

// maxCount bounds terms and indexes, so that adding to one cannot wrap around.
const maxCount = 1 << 62

// screen reports whether raft may have a message. Raft trusts its peers, and panics
// at what a sound one would not send.
func (c *Core) screen(from topology.NodeID, m *pb.Message) bool {
	if m.GetTo() != c.state.Seat.RaftID || m.GetFrom() == 0 || m.GetFrom() == m.GetTo() ||
		m.GetTerm() == 0 || max(m.GetFrom(), m.GetTerm(), m.GetIndex()) > maxCount {
		return false
	}
	if c.voter.shunned == m.GetTerm() {
		c.inquire(from)
		return false
	}
	switch m.GetType() {
	case pb.MsgVote, pb.MsgPreVote:
		return c.mayElect(EntryID{m.GetLogTerm(), m.GetIndex()})
	case pb.MsgTimeoutNow:
		return !c.voter.retiring && c.mayElect(c.state.lastEntry())
	case pb.MsgVoteResp, pb.MsgPreVoteResp:
		return true
	case pb.MsgApp:
		return isSequence(m)
	case pb.MsgAppResp:
		return m.GetIndex() <= c.state.lastEntry().Index
	case pb.MsgHeartbeat:
		return c.screenHeartbeat(m)
	case pb.MsgHeartbeatResp:
		return len(m.GetContext()) == 0
	case pb.MsgSnap:
		return c.screenSnapshot(from, m)
	default:
		return false
	}
}

// isSequence reports whether the entries of a message follow on from its index and term.
func isSequence(m *pb.Message) bool {
	last := EntryID{m.GetLogTerm(), m.GetIndex()}
	for _, e := range m.GetEntries() {
		if e.GetIndex() != last.Index+1 || e.GetTerm() < last.Term || e.GetTerm() > m.GetTerm() ||
			e.GetType() != pb.EntryNormal && e.GetType() != pb.EntryConfChange {
			return false
		}
		last = EntryID{e.GetTerm(), e.GetIndex()}
	}
	return true
}

// screenHeartbeat checks the one claim that raft takes unchecked: that this voter has
// the leader's log up to the commit, because it once said so. A leader that is wrong
// in that would never send those entries again, so it is ignored: if it needs this
// voter, it loses its majority, and the next leader counts afresh.
func (c *Core) screenHeartbeat(m *pb.Message) bool {
	last := c.state.lastEntry()
	if m.GetTerm() < c.state.Seat.Term || m.GetCommit() <= c.state.Snapshot.Index || m.GetCommit() <= last.Index && last.Term == m.GetTerm() {
		return true
	}
	c.voter.shunned = m.GetTerm()
	c.resign()
	return false
}

func (c *Core) screenSnapshot(from topology.NodeID, m *pb.Message) bool {
	s, err := readSnapshot(m.GetSnapshot().GetData())
	if err != nil {
		c.halt(err)
		return false
	}
	t, claimed := c.topology(), m.GetSnapshot().GetMetadata()
	if s.Topology.Cluster != t.Cluster || s.Topology.Generation.ID != t.Generation.ID || s.Term > m.GetTerm() ||
		claimed.GetIndex() != s.Index || claimed.GetTerm() != s.Term {
		return false
	}
	if diverged(c.state.Snapshot, s) {
		c.onSnapshot(from, s)
		return false
	}
	m.Snapshot.Metadata = s.metadata()
	return true
}

// decodeRaft returns nil for bytes that are no message.
func decodeRaft(data []byte) *pb.Message {
	if m := new(pb.Message); proto.Unmarshal(data, m) == nil {
		return m
	}
	return nil
}
