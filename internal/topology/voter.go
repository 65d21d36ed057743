package topology

import "slices"

// Voter is a node's seat in raft. A node that is appointed again gets a fresh
// RaftID, so that nothing said in its earlier seat counts.
type Voter struct {
	Node   NodeID `json:"node"`
	RaftID uint64 `json:"raftId"`
}

// RaftID returns the raft id of a node, or 0 if it is not a voter.
func (t *Topology) RaftID(id NodeID) uint64 {
	for _, voter := range t.Voters {
		if voter.Node == id {
			return voter.RaftID
		}
	}
	return 0
}

// Majority returns how many voters make a majority.
func (t *Topology) Majority() int { return len(t.Voters)/2 + 1 }

// ErrLastVoter refuses a change that would leave the cluster without voters.
const ErrLastVoter Refusal = "The node is the cluster's only voter"

// Appoint makes a node a voter.
type Appoint struct {
	Node NodeID `json:"node"`
}

func (c Appoint) apply(t *Topology) error {
	if t.Node(c.Node) == nil {
		return UnknownNode(c.Node)
	}
	if t.RaftID(c.Node) == 0 {
		t.LastRaftID++
		t.Voters = append(t.Voters, Voter{c.Node, t.LastRaftID})
	}
	return nil
}

// Dismiss takes a node's vote away.
type Dismiss struct {
	Node NodeID `json:"node"`
}

func (c Dismiss) apply(t *Topology) error {
	t.Voters = slices.DeleteFunc(t.Voters, func(v Voter) bool { return v.Node == c.Node })
	if len(t.Voters) == 0 {
		return ErrLastVoter
	}
	return nil
}
