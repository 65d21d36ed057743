package topology

import (
	"fmt"
	"slices"
)

// busy says why a shard may hold or receive keys, or "" if it can do neither.
func (t *Topology) busy(s *Shard) string {
	switch {
	case len(s.Slots) > 0:
		return "has slots"
	case t.takesWholeSlots(s):
		return "is receiving slots"
	case len(s.Marks) > 0:
		return "is importing a slot key by key"
	}
	return ""
}

func (t *Topology) takesWholeSlots(s *Shard) bool {
	return slices.ContainsFunc(t.Migrations, func(m Migration) bool { return m.Target.Shard == s.ID })
}

// DeclareEmpty is a master's word that it has no keys. It gave that word under the
// topology of Version, in which no key could reach it, so it is refused under any
// other. It stands until the epoch ends, or until keys could reach the shard.
type DeclareEmpty struct {
	Shard   ShardID `json:"shard"`
	Epoch   uint64  `json:"epoch"`
	Version uint64  `json:"version"`
}

func (DeclareEmpty) level() Level { return LevelSafeguards }

func (c DeclareEmpty) apply(t *Topology) error {
	shard := t.Shard(c.Shard)
	if shard == nil || shard.Epoch != c.Epoch || t.Version != c.Version {
		return ErrStale
	}
	if why := t.busy(shard); why != "" {
		return Refusal(fmt.Sprintf("The master %s %s", t.masterAddress(shard), why))
	}
	shard.EmptyEpoch = shard.Epoch
	return nil
}

// lapseDeclarations follows every change, so that no way to a shard is overlooked.
func (t *Topology) lapseDeclarations() {
	for i := range t.Shards {
		if s := &t.Shards[i]; s.EmptyEpoch != 0 && (s.EmptyEpoch != s.Epoch || t.busy(s) != "") {
			s.EmptyEpoch = 0
		}
	}
}

// RequireRemovable refuses the changes that follow it unless a node's shard can do
// without that node. It changes nothing itself.
type RequireRemovable struct {
	Node NodeID `json:"node"`
	// MinReplicas is how many live replicas must stay in sync, if the node is one.
	MinReplicas int `json:"minReplicas,omitempty"`
	// MinNodes is how many nodes the cluster must have besides, if the node is live.
	MinNodes int `json:"minNodes,omitempty"`
	// Force requires only that the node is not a master that has or is receiving whole slots.
	Force bool `json:"force,omitempty"`
}

func (RequireRemovable) level() Level { return LevelSafeguards }

func (c RequireRemovable) apply(t *Topology) error { return c.Check(t) }

// Check returns the refusal that the condition meets in t, whatever t's level.
func (c RequireRemovable) Check(t *Topology) error {
	node := t.Node(c.Node)
	if node == nil {
		return nil // what follows says what that means
	}
	shard, why := t.Shard(node.Shard), ""
	if shard.Master == node.ID {
		why = c.neededAsMaster(t, shard, node)
	} else if !c.Force {
		why = c.neededAsReplica(t, shard, node)
	}
	if why == "" && !c.Force && !node.Failed && len(t.Nodes) <= c.MinNodes {
		why = fmt.Sprintf("would leave fewer than %d nodes", c.MinNodes)
	}
	if why != "" {
		return Refusal(fmt.Sprintf("Node %s %s", node.Address(), why))
	}
	return nil
}

func (c RequireRemovable) neededAsMaster(t *Topology, shard *Shard, node *Node) string {
	switch why := t.busy(shard); {
	case c.Force && len(shard.Slots) == 0 && !t.takesWholeSlots(shard):
	case why != "":
		return "is a master that " + why
	case !node.Failed && shard.EmptyEpoch != shard.Epoch:
		return "is a live master, and has not declared that it holds no keys"
	}
	return ""
}

func (c RequireRemovable) neededAsReplica(t *Topology, shard *Shard, node *Node) string {
	if t.busy(shard) == "" {
		return ""
	}
	if t.mayBeLastCopy(node.ID) {
		return "may hold the last copy of its shard's keys, since no other node that has them all is up"
	}
	others := slices.DeleteFunc(t.Replicas(shard), func(n *Node) bool { return n == node || !shard.IsLiveCopy(n) })
	if shard.IsLiveCopy(node) && len(others) < c.MinReplicas {
		return "is a replica that min-replicas-to-write needs"
	}
	return ""
}

// mayBeLastCopy reports whether a node's shard has keys to keep, and no other live
// member of its in-sync set to keep them.
func (t *Topology) mayBeLastCopy(id NodeID) bool {
	shard := t.ShardOf(id)
	return t.busy(shard) != "" && !slices.ContainsFunc(shard.InSync, func(m Member) bool { return m.ID != id && !t.Node(m.ID).Failed })
}

// Keeps returns the slots whose keys a shard may be the only one to have: its own,
// and those that are on their way to it.
func (t *Topology) Keeps(s *Shard) SlotSet {
	set := s.Slots
	for _, m := range t.Migrations {
		if m.Target.Shard == s.ID {
			set = set.Union(m.Slots)
		}
	}
	for _, mark := range s.Marks {
		set = set.Union(OneSlot(mark.Slot))
	}
	return set
}
