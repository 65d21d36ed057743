package topology

import (
	"fmt"
	"slices"
)

const (
	// MaxNodes is the largest cluster.
	MaxNodes = 2000
	// maxForgotten bounds Forgotten, and Emptied too. An older node is still a
	// stranger, but is no longer told so.
	maxForgotten = 1024
)

// remember appends to one of those lists, and drops the oldest that no longer fit.
func remember[T any](list []T, departed T) []T {
	return append(list[max(0, len(list)+1-maxForgotten):], departed)
}

// Forgotten is a node that was removed, with the Origin that it had.
type Forgotten struct {
	ID     NodeID    `json:"id"`
	Origin ClusterID `json:"origin"`
}

// IsForgotten reports whether a node was removed and has not been readmitted.
func (t *Topology) IsForgotten(id NodeID) bool {
	return slices.ContainsFunc(t.Forgotten, func(f Forgotten) bool { return f.ID == id })
}

// Join admits a lone node, with its shard as it stands in its cluster of one.
type Join struct {
	Node  Node  `json:"node"`
	Shard Shard `json:"shard"`
}

func (c Join) apply(t *Topology) error {
	known := t.Node(c.Node.ID)
	switch {
	case known != nil && known.Origin == c.Node.Origin:
		return nil
	case slices.Contains(t.Forgotten, Forgotten{c.Node.ID, c.Node.Origin}):
		return ErrStale
	case c.Node.Level < t.Level:
		return errOldNode
	case known != nil:
		return c.readmit(t, known)
	case len(t.Nodes) >= MaxNodes:
		return Refusal(fmt.Sprintf("The cluster is at its limit of %d nodes", MaxNodes))
	}
	return c.admit(t)
}

func (c Join) admit(t *Topology) error {
	at, taken := t.shardIndex(c.Node.Shard)
	if taken {
		return ErrStale
	}
	shard := newShard(c.Node, c.Shard.Epoch)
	shard.MasterIncarnation, shard.SetVersion = c.Shard.MasterIncarnation, c.Shard.SetVersion
	if !c.Shard.IsInSync(c.Node.Member()) {
		shard.InSync = nil
	}
	shard.ConfigEpoch, shard.Async = c.Shard.ConfigEpoch, c.Shard.Async
	if slices.ContainsFunc(t.Shards, func(s Shard) bool { return s.ConfigEpoch == shard.ConfigEpoch }) {
		shard.ConfigEpoch = t.CurrentEpoch() + 1
	}
	t.Shards = slices.Insert(t.Shards, at, shard)
	t.LastEpoch = max(t.LastEpoch, shard.Epoch)

	i, _ := t.nodeIndex(c.Node.ID)
	t.Nodes = slices.Insert(t.Nodes, i, c.Node)
	t.Forgotten = slices.DeleteFunc(t.Forgotten, func(f Forgotten) bool { return f.ID == c.Node.ID })
	return t.grant(&t.Shards[at], c.Shard.Slots)
}

// readmit takes back a node that was reset but never forgotten. It has lost its
// raft log and its data, so it returns as a newcomer.
func (c Join) readmit(t *Topology, known *Node) error {
	if c.Node.Incarnation <= known.Incarnation {
		return ErrStale
	}
	if err := t.removeNode(c.Node.ID); err != nil {
		return err
	}
	return c.admit(t)
}

// Forget removes a node, and its vote.
type Forget struct {
	Node NodeID `json:"node"`
}

func (c Forget) apply(t *Topology) error {
	node := t.Node(c.Node)
	if node == nil {
		if t.IsForgotten(c.Node) {
			return nil
		}
		return UnknownNode(c.Node)
	}
	t.Forgotten = remember(t.Forgotten, Forgotten{node.ID, node.Origin})
	return t.removeNode(c.Node)
}

// removeNode takes a node out of the cluster. If it was a master, a member of
// the in-sync set succeeds it. Failing that, the shard loses its slots, and any
// replica heads what is left.
func (t *Topology) removeNode(id NodeID) error {
	if err := (Dismiss{id}).apply(t); err != nil {
		return err
	}
	shard := t.ShardOf(id)
	shard.dropMember(id)
	i, _ := t.nodeIndex(id)
	t.Nodes = slices.Delete(t.Nodes, i, i+1)
	if shard.Master != id {
		return nil
	}
	switch replicas := t.Replicas(shard); {
	case len(shard.InSync) > 0:
		t.beginEpoch(shard, shard.InSync[0])
	case len(replicas) > 0:
		shard.release(shard.Slots)
		t.beginEpoch(shard, replicas[0].Member())
	default:
		t.removeShard(shard.ID)
	}
	return nil
}

func (t *Topology) removeShard(id ShardID) {
	if s := t.Shard(id); s.EmptyEpoch != 0 && s.EmptyEpoch == s.Epoch {
		t.Emptied = remember(t.Emptied, id)
	}
	t.Shards = slices.DeleteFunc(t.Shards, func(s Shard) bool { return s.ID == id })
	for i := range t.Shards {
		t.Shards[i].dropMarks(func(m Mark) bool { return m.Peer == id })
	}
}

// Dissolve ends a cluster that has no slots, so that its nodes can join the
// cluster at the bus address Into.
type Dissolve struct {
	Into string `json:"into"`
}

func (c Dissolve) apply(t *Topology) error {
	if t.Anchored() {
		return Refusal("A cluster with slots or a Sentinel name cannot join another")
	}
	t.DissolvedInto = c.Into
	return nil
}
