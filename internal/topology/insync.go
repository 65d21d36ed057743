package topology

import "slices"

// Basis is the state of a shard that a change builds on. The change is refused
// with ErrStale if the shard has moved on.
type Basis struct {
	Shard      ShardID `json:"shard"`
	Epoch      uint64  `json:"epoch"`
	SetVersion uint64  `json:"setVersion"`
}

// Basis returns the shard's present state, for a change to build on.
func (s *Shard) Basis() Basis { return Basis{s.ID, s.Epoch, s.SetVersion} }

// shardAt returns the shard if it is still as basis says, and every one of
// members is the latest incarnation of one of its nodes.
func (t *Topology) shardAt(basis Basis, members ...Member) (*Shard, error) {
	shard := t.Shard(basis.Shard)
	if shard == nil || shard.Basis() != basis {
		return nil, ErrStale
	}
	for _, m := range members {
		if node := t.Node(m.ID); node == nil || node.Shard != shard.ID || node.Member() != m {
			return nil, ErrStale
		}
	}
	return shard, nil
}

// Promote makes a node the master of its shard, in a new epoch.
type Promote struct {
	Basis     Basis  `json:"basis"`
	Candidate Member `json:"candidate"`
	// Force admits a candidate from outside the in-sync set.
	Force bool `json:"force,omitempty"`
	// Handover says that the master has drained its gate and given up its lease,
	// so the members stay in the set.
	Handover bool `json:"handover,omitempty"`
}

func (c Promote) apply(t *Topology) error {
	shard, err := t.shardAt(c.Basis, c.Candidate)
	if err != nil {
		return err
	}
	if !c.Force && !shard.IsInSync(c.Candidate) {
		return Refusal("The node is not in the in-sync set")
	}
	var kept []Member
	if c.Handover {
		kept = slices.DeleteFunc(shard.InSync, func(m Member) bool { return m.ID == c.Candidate.ID })
	}
	t.beginEpoch(shard, c.Candidate, kept...)
	shard.HandedOver = c.Handover
	return nil
}

// AddMember puts a replica into the in-sync set.
type AddMember struct {
	Basis   Basis  `json:"basis"`
	Master  Member `json:"master"`
	Replica Member `json:"replica"`
}

func (c AddMember) apply(t *Topology) error {
	shard, err := t.shardAt(c.Basis, c.Master, c.Replica)
	if err != nil {
		return err
	}
	if shard.Holder() != c.Master {
		return ErrStale
	}
	if !shard.IsInSync(c.Replica) {
		shard.setInSync(append(shard.InSync, c.Replica)...)
	}
	return nil
}

// DropMember takes a replica out of the in-sync set.
type DropMember struct {
	Basis   Basis  `json:"basis"`
	Master  Member `json:"master"`
	Replica Member `json:"replica"`
}

func (c DropMember) apply(t *Topology) error {
	shard, err := t.shardAt(c.Basis, c.Master, c.Replica)
	if err != nil {
		return err
	}
	if shard.Holder() != c.Master || c.Replica.ID == shard.Master {
		return ErrStale
	}
	shard.dropMember(c.Replica.ID)
	return nil
}

// Reincarnate reports a node's new incarnation, which takes it out of the
// in-sync set.
type Reincarnate struct {
	Node Member `json:"node"`
}

func (c Reincarnate) apply(t *Topology) error {
	node := t.Node(c.Node.ID)
	if node == nil {
		return UnknownNode(c.Node.ID)
	}
	if c.Node.Incarnation > node.Incarnation {
		node.Incarnation = c.Node.Incarnation
		t.Shard(node.Shard).dropMember(node.ID)
	}
	return nil
}
