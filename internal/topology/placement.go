package topology

import "slices"

// MaxVoters is the most voters that a cluster keeps.
const MaxVoters = 5

// VotersOf returns how many voters a cluster of a size keeps.
func VotersOf(nodes int) int { return min(MaxVoters, nodes-1+nodes%2) }

// CanAddVoter reports whether live nodes without a vote suffice for the next odd
// number of voters. An even number tolerates no more failures than the one below it.
func CanAddVoter(voters, candidates int) bool { return candidates > voters%2 }

// Health is what the raft leader knows of a node.
type Health uint8

// The states of a node, from worst to best.
const (
	// Dead has been silent for so long that it is not expected back.
	Dead Health = iota
	// Absent is silent or behind.
	Absent
	// Present has answered lately, and has the topology.
	Present
)

// NextVoterChange returns the one appointment or dismissal that brings the
// voters closer to an odd number of live nodes, spread over zones, then hosts,
// then shards. It returns nil when there is nothing to improve. Among equals it
// prefers replicas as voters, but that alone never moves a vote.
func (t *Topology) NextVoterChange(leader NodeID, health func(NodeID) Health) Change {
	var voters, candidates []*Node
	for i := range t.Nodes {
		if node := &t.Nodes[i]; t.RaftID(node.ID) != 0 {
			voters = append(voters, node)
		} else if health(node.ID) == Present {
			candidates = append(candidates, node)
		}
	}
	want := VotersOf(len(t.Nodes))
	worst := func(among []*Node) *Node {
		return slices.MinFunc(among, func(a, b *Node) int {
			return slices.Compare(t.worth(a, among, leader, health), t.worth(b, among, leader, health))
		})
	}
	switch {
	case len(voters) > want:
		return Dismiss{worst(voters).ID}
	case len(candidates) == 0:
		return nil
	case health(worst(voters).ID) == Dead:
		return Dismiss{worst(voters).ID}
	case len(voters) < want:
		if !CanAddVoter(len(voters), len(candidates)) {
			return nil
		}
		return Appoint{t.bestCandidate(candidates, voters).ID}
	case health(worst(voters).ID) != Present:
		return nil
	}
	for i, voter := range voters {
		rest := slices.Delete(slices.Clone(voters), i, i+1)
		if best := t.bestCandidate(candidates, rest); slices.Compare(crowding(best, rest), crowding(voter, rest)) < 0 {
			return Appoint{best.ID}
		}
	}
	return nil
}

// crowding counts the other voters in a node's zone, on its host and in its shard.
func crowding(node *Node, voters []*Node) []int {
	counts := make([]int, 3, 4)
	for _, other := range voters {
		if other != node {
			counts[0] += count(other.Zone == node.Zone)
			counts[1] += count(other.IP == node.IP)
			counts[2] += count(other.Shard == node.Shard)
		}
	}
	return counts
}

func (t *Topology) bestCandidate(candidates, voters []*Node) *Node {
	cost := func(n *Node) []int { return append(crowding(n, voters), count(t.IsMaster(n.ID))) }
	return slices.MinFunc(candidates, func(a, b *Node) int { return slices.Compare(cost(a), cost(b)) })
}

// worth ranks a voter: the lowest is the first to be dismissed.
func (t *Topology) worth(voter *Node, voters []*Node, leader NodeID, health func(NodeID) Health) []int {
	crowd := crowding(voter, voters)
	return []int{int(health(voter.ID)), -crowd[0], -crowd[1], -crowd[2], count(voter.ID == leader), count(!t.IsMaster(voter.ID))}
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// Unprotected returns the shards that serve slots from a live master with no live replica.
func (t *Topology) Unprotected() (shards []*Shard) {
	live := t.liveReplicas()
	for i := range t.Shards {
		if shard := &t.Shards[i]; len(shard.Slots) > 0 && len(live[shard.ID]) == 0 && !t.Node(shard.Master).Failed {
			shards = append(shards, shard)
		}
	}
	return shards
}

// SpareFor returns the change that gives a shard a replica from the shard that
// has most, or nil. keeps says how many live replicas must stay behind if the
// given one leaves, and whether it may leave at all.
func (t *Topology) SpareFor(shard *Shard, keeps func(*Node) (int, bool)) Change {
	var change Change
	most, live := 0, t.liveReplicas()
	for i := range t.Shards {
		donor := &t.Shards[i]
		replicas := live[donor.ID]
		if len(replicas) <= most || t.Node(donor.Master).Failed {
			continue
		}
		// A replica outside the in-sync set is missed least.
		slices.SortStableFunc(replicas, func(a, b *Node) int {
			return count(donor.IsInSync(a.Member())) - count(donor.IsInSync(b.Member()))
		})
		for _, replica := range replicas {
			// A donor left with none would only ask for the replica back.
			if barrier, willing := keeps(replica); willing && len(replicas) > max(barrier, count(len(donor.Slots) > 0)) {
				change, most = AdoptSpare{donor.Basis(), replica.Member(), shard.ID}, len(replicas)
				break
			}
		}
	}
	return change
}
