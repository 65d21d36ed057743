package consensus

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"shoal/internal/topology"
)

// State is all that a node must remember across a restart. It is immutable.
type State struct {
	Self     topology.NodeID `json:"self"`
	Snapshot Snapshot        `json:"snapshot"`
	Seat     Seat            `json:"seat,omitzero"`
	// Joining is set from the moment that this lone node asks another to admit
	// it. From then on it admits nobody and changes nothing.
	Joining Sponsor `json:"joining,omitzero"`
	// Dissolved holds the last topologies of this node's latest clusters to have
	// dissolved, for members that missed the news.
	Dissolved []Snapshot `json:"dissolved,omitempty"`
	// Leftover says that the node was a replica when it lost its cluster, so
	// that its keys are only a copy.
	Leftover bool `json:"leftover,omitempty"`
}

// Sponsor is the node that a lone node has asked to admit it.
type Sponsor struct {
	Address string          `json:"address"`
	ID      topology.NodeID `json:"id,omitempty"`
}

// Snapshot is the result of the raft log up to one entry.
type Snapshot struct {
	Topology *topology.Topology `json:"topology,omitempty"`
	Index    uint64             `json:"index"`
	Term     uint64             `json:"term"`
	// Recent holds the tickets of the latest proposals that changed the topology,
	// so that one that was sent twice applies once.
	Recent []Ticket `json:"recent,omitempty"`
}

const (
	maxRecent    = 128
	maxDissolved = 8
)

// appendBounded returns a new list of the latest items, limit at most.
func appendBounded[T any](list []T, item T, limit int) []T {
	return slices.Concat(list[max(0, len(list)+1-limit):], []T{item})
}

// Seat is a voter's raft state.
type Seat struct {
	RaftID uint64 `json:"raftId"`
	Term   uint64 `json:"term"`
	Vote   uint64 `json:"vote"`
	// Log holds the entries after the snapshot.
	Log []Entry `json:"log,omitempty"`
}

// after returns the seat once a committed snapshot has replaced the start of its log.
func (s Seat) after(snapshot Snapshot) Seat {
	if s.RaftID == 0 {
		return s
	}
	if snapshot.Term > s.Term {
		s.Term, s.Vote = snapshot.Term, s.RaftID
	}
	// Entries that do not follow on from the snapshot can never commit.
	if i := slices.IndexFunc(s.Log, func(e Entry) bool { return e.Index == snapshot.Index && e.Term == snapshot.Term }); i >= 0 {
		s.Log = s.Log[i+1:]
	} else {
		s.Log = nil
	}
	return s
}

// Entry is one entry of the raft log.
type Entry struct {
	Index      uint64 `json:"index"`
	Term       uint64 `json:"term"`
	ConfChange bool   `json:"confChange,omitempty"`
	Data       []byte `json:"data,omitempty"`
}

// NewState returns the state of a node that has never run: a cluster of one.
func NewState(rng *rand.Rand, profile topology.Profile) State {
	return loneState(rng, topology.Node{ID: topology.NodeID(newID(rng)), Incarnation: 1, Profile: profile}, 0)
}

func loneState(rng *rand.Rand, node topology.Node, lastEpoch uint64) State {
	node.Shard = topology.ShardID(newID(rng))
	lone := topology.Lone(topology.ClusterID(newID(rng)), node, lastEpoch)
	return State{Self: node.ID, Snapshot: Snapshot{Topology: lone, Index: 1, Term: 1}}
}

// newID returns 40 hexadecimal digits.
func newID(rng *rand.Rand) string {
	return fmt.Sprintf("%016x%016x%08x", rng.Uint64(), rng.Uint64(), rng.Uint32())
}

// with returns the snapshot after a proposal.
func (s Snapshot) with(p Proposal) (Snapshot, error) {
	if slices.Contains(s.Recent, p.Ticket) {
		return s, nil
	}
	next, err := s.Topology.Apply(p.Changes...)
	if err != nil || next == s.Topology {
		return s, err
	}
	s.Topology = next.Recorded(s.Topology, p.At, p.Changes...)
	s.Recent = appendBounded(s.Recent, p.Ticket, maxRecent)
	return s, nil
}

// install makes s the node's snapshot, and draws the consequences.
func (c *Core) install(s Snapshot) {
	old, t := c.topology(), s.Topology
	c.state.Snapshot, c.unsaved = s, true
	if t == old {
		return
	}
	switch shard := t.ShardOf(c.state.Self); {
	case shard == nil:
		c.log.Warn("This node has been forgotten by its cluster, and is now alone; CLUSTER MEET readmits it")
		c.leave(old, c.state.Self)
		c.former = t
		if was := t.Shard(old.Node(c.state.Self).Shard); was == nil || t.Node(was.Master).Failed {
			c.state.Leftover = false // With its master gone, a replica's keys may be the only copy.
		}
		return
	case t.DissolvedInto != "":
		c.log.Info("The cluster has no slots and dissolves into another", "address", t.DissolvedInto)
		dissolved := appendBounded(c.state.Dissolved, s, maxDissolved)
		c.leave(t, c.state.Self)
		c.state.Joining, c.state.Dissolved = Sponsor{Address: t.DissolvedInto}, dissolved
		return
	case shard.Master != c.state.Self || len(shard.Slots) > 0:
		c.state.Leftover = false
	}
	if len(t.Nodes) > 1 || len(t.Shards[0].Slots) > 0 {
		c.former = nil
	}
	c.endMeetingsWithNewcomers(old)
	if t.Cluster != old.Cluster || t.Generation.ID != old.Generation.ID {
		c.startOver()
	}
	if t.RaftID(c.state.Self) != c.state.Seat.RaftID {
		c.takeSeat()
	}
}

// startOver drops all that belonged to the previous line of voters.
func (c *Core) startOver() {
	c.state.Seat, c.comparison, c.voter, c.leader, c.resigned = Seat{}, nil, nil, nil, 0
	c.stream.restart(c.now)
	for _, p := range c.proposals {
		p.outcome = nil
	}
}
