package topology

import (
	"cmp"
	"slices"
)

// ShardID names a shard: 40 hexadecimal digits.
type ShardID string

// Member is one incarnation of a node.
type Member struct {
	ID          NodeID      `json:"id"`
	Incarnation Incarnation `json:"incarnation"`
}

// Shard is a master, its replicas and its slots. Node.Shard says which nodes
// belong to it.
type Shard struct {
	ID     ShardID `json:"id"`
	Master NodeID  `json:"master"`
	// MasterIncarnation is the incarnation to which the epoch was granted.
	MasterIncarnation Incarnation `json:"masterIncarnation"`
	// Epoch rises with every promotion.
	Epoch uint64 `json:"epoch"`
	// SetVersion rises with every change of InSync.
	SetVersion uint64 `json:"setVersion"`
	// InSync holds the members that have every acknowledged write, sorted by id.
	// It includes the master, until that reports a new incarnation.
	InSync []Member `json:"inSync,omitempty"`
	// HandedOver says that the previous master gave up its lease before this
	// epoch began.
	HandedOver bool `json:"handedOver,omitempty"`
	// Async says that the master acknowledges writes without waiting for a
	// replica, so any replica that holds data may be promoted.
	Async bool `json:"async,omitempty"`

	// ConfigEpoch is the epoch that Redis's commands show and set. Nothing is
	// decided by it.
	ConfigEpoch uint64  `json:"configEpoch"`
	Slots       SlotSet `json:"slots,omitempty"`
	// SlotsVersion rises whenever the shard loses a slot or opens a migration of one.
	SlotsVersion uint64 `json:"slotsVersion"`
	Marks        []Mark `json:"marks,omitempty"` // sorted by slot

	// Leftover holds the slots of which an ended migration left the shard a copy
	// to drop. The shard neither owns nor imports any of them.
	Leftover SlotSet `json:"leftover,omitempty"`
	// LeftoverVersion rises with every change of Leftover.
	LeftoverVersion uint64 `json:"leftoverVersion,omitempty"`

	// EmptyEpoch is Epoch while a DeclareEmpty stands, and otherwise 0.
	EmptyEpoch uint64 `json:"emptyEpoch,omitempty"`
}

func newShard(master Node, epoch uint64) Shard {
	return Shard{
		ID:                master.Shard,
		Master:            master.ID,
		MasterIncarnation: master.Incarnation,
		Epoch:             epoch,
		SetVersion:        1,
		InSync:            []Member{master.Member()},
	}
}

// Holder returns the incarnation of the master that holds the epoch.
func (s *Shard) Holder() Member { return Member{s.Master, s.MasterIncarnation} }

// IsInSync reports whether the in-sync set names this very incarnation.
func (s *Shard) IsInSync(m Member) bool { return slices.Contains(s.InSync, m) }

// IsLiveCopy reports whether a replica has not failed, and is in sync unless the shard is asynchronous.
func (s *Shard) IsLiveCopy(n *Node) bool { return !n.Failed && (s.Async || s.IsInSync(n.Member())) }

// setInSync replaces the in-sync set.
func (s *Shard) setInSync(members ...Member) {
	s.InSync = slices.SortedFunc(slices.Values(members), func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	s.InSync = slices.Compact(s.InSync)
	s.SetVersion++
}

// dropMember takes every incarnation of a node out of the in-sync set.
func (s *Shard) dropMember(id NodeID) {
	if i := slices.IndexFunc(s.InSync, func(m Member) bool { return m.ID == id }); i >= 0 {
		s.setInSync(slices.Delete(s.InSync, i, i+1)...)
	}
}

// beginEpoch makes master the master of the shard, in a new epoch, with an
// in-sync set of itself and others.
func (t *Topology) beginEpoch(s *Shard, master Member, others ...Member) {
	t.LastEpoch++
	s.Epoch = t.LastEpoch
	s.Master, s.MasterIncarnation = master.ID, master.Incarnation
	s.HandedOver = false
	s.setInSync(append([]Member{master}, others...)...)
	if len(t.Nodes) > 1 {
		s.ConfigEpoch = t.CurrentEpoch() + 1
	}
}
