package topology

// ErrNotEmpty refuses to turn a master that has slots or keys into a replica.
const ErrNotEmpty Refusal = "To set a master the node must be empty and without assigned slots."

// Replicate moves a node to the shard of Master. If the node is itself a
// master, its replicas go with it.
type Replicate struct {
	Node   NodeID `json:"node"`
	Master NodeID `json:"master"`
}

func (c Replicate) apply(t *Topology) error {
	from, to := t.ShardOf(c.Node), t.ShardOf(c.Master)
	switch {
	case from == nil:
		return UnknownNode(c.Node)
	case to == nil:
		return UnknownNode(c.Master)
	case c.Node == c.Master:
		return Refusal("Can't replicate myself")
	case to.Master != c.Master:
		return Refusal("I can only replicate a master, not a replica.")
	case from == to:
		return nil
	case from.Master == c.Node && len(from.Slots) > 0:
		return ErrNotEmpty
	}
	t.Node(c.Node).Shard = to.ID
	if from.Master != c.Node {
		from.leave(c.Node)
		return nil
	}
	for _, replica := range t.Replicas(from) {
		replica.Shard = to.ID
	}
	t.removeShard(from.ID)
	return nil
}

// leave takes a replica out of the in-sync set. The set version rises even if it
// was no member, so that a master that is proposing to add it stops waiting.
func (s *Shard) leave(id NodeID) {
	s.SetVersion++
	s.dropMember(id)
}

// AdoptSpare moves a replica to a shard that has none in working order. It is
// refused if the shard that the replica leaves has changed since Basis.
type AdoptSpare struct {
	Basis Basis   `json:"basis"`
	Spare Member  `json:"spare"`
	To    ShardID `json:"to"`
}

func (c AdoptSpare) apply(t *Topology) error {
	from, err := t.shardAt(c.Basis, c.Spare)
	if err != nil {
		return err
	}
	to := t.Shard(c.To)
	if to == nil || from.Master == c.Spare.ID || len(t.liveReplicas()[to.ID]) > 0 {
		return ErrStale
	}
	t.Node(c.Spare.ID).Shard = to.ID
	from.leave(c.Spare.ID)
	return nil
}

// liveReplicas returns those of every shard, sorted by id.
func (t *Topology) liveReplicas() map[ShardID][]*Node {
	live := make(map[ShardID][]*Node, len(t.Shards))
	for i := range t.Nodes {
		if node := &t.Nodes[i]; !node.Failed && t.Shard(node.Shard).Master != node.ID {
			live[node.Shard] = append(live[node.Shard], node)
		}
	}
	return live
}
