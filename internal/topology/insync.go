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
	// Force admits a candidate from outside the in-sync set, which otherwise
	// only an asynchronous shard or an empty set does.
	Force bool `json:"force,omitempty"`
	// Handover says that the master has drained its gate and given up its lease,
	// so the members stay in the set.
	Handover bool `json:"handover,omitempty"`
	// Reason is for the record of events.
	Reason string `json:"reason,omitempty"`
}

func (c Promote) apply(t *Topology) error {
	shard, err := t.shardAt(c.Basis, c.Candidate)
	if err != nil {
		return err
	}
	if !c.Force && !shard.Async && len(shard.InSync) > 0 && !shard.IsInSync(c.Candidate) {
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

// SetInSync is a master's change of its in-sync set. It raises the set version
// even if the members stay the same, so that nothing proposed before it can
// commit after it.
type SetInSync struct {
	Basis    Basis    `json:"basis"`
	Master   Member   `json:"master"`
	Replicas []Member `json:"replicas,omitempty"`
	// Async says that the master no longer waits for replicas.
	Async bool `json:"async,omitempty"`
}

func (c SetInSync) apply(t *Topology) error {
	members := append([]Member{c.Master}, c.Replicas...)
	shard, err := t.shardAt(c.Basis, members...)
	if err != nil {
		return err
	}
	if shard.Holder() != c.Master {
		return ErrStale
	}
	shard.setInSync(members...)
	shard.Async = c.Async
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
