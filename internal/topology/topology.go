// Package topology is the value that the voters of a cluster agree on: its
// nodes, shards, slot owners, migrations and voters, and the changes that lead
// from one value to the next. It is pure: no clock, network, disk or randomness.
// It imports only slots.
package topology

import (
	"cmp"
	"slices"

	"shoal/slots"
)

// ClusterID tells clusters apart. Every lone node has its own.
type ClusterID string

// Topology is one committed state of a cluster. It is immutable, and so is all
// that its fields and methods lead to: Apply returns a new one.
type Topology struct {
	Cluster    ClusterID  `json:"cluster"`
	Generation Generation `json:"generation"`
	// Version counts the changes applied so far.
	Version uint64 `json:"version"`
	// Level is the newest of any change applied so far. Every node speaks it.
	Level Level `json:"dialect,omitempty"`
	// LastEpoch is the highest epoch that any shard has had.
	LastEpoch uint64 `json:"lastEpoch"`
	// Sentinel is the name that NameSentinel gave, if any.
	Sentinel string `json:"sentinel,omitempty"`

	Nodes  []Node  `json:"nodes"`  // sorted by id
	Shards []Shard `json:"shards"` // sorted by id

	Voters     []Voter `json:"voters"` // in order of appointment
	LastRaftID uint64  `json:"lastRaftId"`

	Migrations []Migration      `json:"migrations,omitempty"` // the open ones, oldest first
	Ended      []EndedMigration `json:"ended,omitempty"`      // in order of ending
	Events     []Event          `json:"events,omitempty"`     // oldest first

	Losses []Loss `json:"losses,omitempty"` // oldest first

	Shared  Shared  `json:"shared,omitzero"`
	Standby Standby `json:"standby,omitzero"`

	Forgotten []Forgotten `json:"forgotten,omitempty"` // oldest first
	// Emptied has the shards that were removed, or joined another, after DeclareEmpty, oldest first. They kept
	// no outcome of a transaction across shards, so any of theirs that is still in doubt was aborted.
	Emptied []ShardID `json:"emptied,omitempty"`
	// DissolvedInto is the bus address that every node is to join on its own,
	// once the cluster has dissolved.
	DissolvedInto string `json:"dissolvedInto,omitempty"`
}

// Lone returns the topology of a cluster of one: node is its only voter, and
// the master of the shard node.Shard, which has no slots. The shard's epoch is
// one above lastEpoch, the highest that the node's data may carry.
func Lone(cluster ClusterID, node Node, lastEpoch uint64) *Topology {
	node.Origin = cluster
	return &Topology{
		Cluster:    cluster,
		Version:    1,
		LastEpoch:  lastEpoch + 1,
		Nodes:      []Node{node},
		Shards:     []Shard{newShard(node, lastEpoch+1)},
		Voters:     []Voter{{Node: node.ID, RaftID: 1}},
		LastRaftID: 1,
	}
}

// Node returns the node with the given id, or nil.
func (t *Topology) Node(id NodeID) *Node {
	if i, found := t.nodeIndex(id); found {
		return &t.Nodes[i]
	}
	return nil
}

// Shard returns the shard with the given id, or nil.
func (t *Topology) Shard(id ShardID) *Shard {
	if i, found := t.shardIndex(id); found {
		return &t.Shards[i]
	}
	return nil
}

// ShardOf returns the shard of a node, or nil if the node is unknown.
func (t *Topology) ShardOf(id NodeID) *Shard {
	if node := t.Node(id); node != nil {
		return t.Shard(node.Shard)
	}
	return nil
}

// IsMaster reports whether the node is the master of its shard.
func (t *Topology) IsMaster(id NodeID) bool {
	shard := t.ShardOf(id)
	return shard != nil && shard.Master == id
}

// Replicas returns the nodes of a shard other than its master, sorted by id.
func (t *Topology) Replicas(shard *Shard) []*Node {
	var replicas []*Node
	for i := range t.Nodes {
		if node := &t.Nodes[i]; node.Shard == shard.ID && node.ID != shard.Master {
			replicas = append(replicas, node)
		}
	}
	return replicas
}

// Owner returns the shard that owns a slot, or nil.
func (t *Topology) Owner(slot slots.Slot) *Shard {
	for i := range t.Shards {
		if t.Shards[i].Slots.Has(slot) {
			return &t.Shards[i]
		}
	}
	return nil
}

// AssignedSlots returns how many slots have an owner.
func (t *Topology) AssignedSlots() int {
	count := 0
	for i := range t.Shards {
		count += t.Shards[i].Slots.Len()
	}
	return count
}

// Anchored reports whether the cluster has slots or a Sentinel name, which it
// would lose if it dissolved into another.
func (t *Topology) Anchored() bool { return t.AssignedSlots() > 0 || t.Sentinel != "" }

// CurrentEpoch returns the highest configuration epoch.
func (t *Topology) CurrentEpoch() uint64 {
	var highest uint64
	for i := range t.Shards {
		highest = max(highest, t.Shards[i].ConfigEpoch)
	}
	return highest
}

func (t *Topology) nodeIndex(id NodeID) (int, bool) {
	return slices.BinarySearchFunc(t.Nodes, id, func(n Node, id NodeID) int { return cmp.Compare(n.ID, id) })
}

func (t *Topology) shardIndex(id ShardID) (int, bool) {
	return slices.BinarySearchFunc(t.Shards, id, func(s Shard, id ShardID) int { return cmp.Compare(s.ID, id) })
}

// clone returns a copy that shares nothing that a change may edit. Slot sets
// stay shared, because they are replaced and never edited.
func (t *Topology) clone() *Topology {
	next := *t
	next.Nodes = slices.Clone(t.Nodes)
	next.Shards = slices.Clone(t.Shards)
	next.Voters = slices.Clone(t.Voters)
	next.Migrations = slices.Clone(t.Migrations)
	next.Ended = slices.Clone(t.Ended)
	next.Losses = slices.Clone(t.Losses)
	next.Forgotten = slices.Clone(t.Forgotten)
	next.Emptied = slices.Clone(t.Emptied)
	for i := range next.Shards {
		shard := &next.Shards[i]
		shard.InSync = slices.Clone(shard.InSync)
		shard.Marks = slices.Clone(shard.Marks)
	}
	return &next
}
