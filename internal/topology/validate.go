package topology

import (
	"errors"
	"fmt"
	"slices"

	"shoal/slots"
)

// Validate checks what Apply always preserves. It is for a topology that was
// read from a file or from another node.
func (t *Topology) Validate() error {
	if t == nil || t.Cluster == "" || len(t.Nodes) == 0 || len(t.Voters) == 0 {
		return errors.New("the topology lacks an id, nodes or voters")
	}
	if err := t.Readable(); err != nil {
		return err
	}
	for i, shard := range t.Shards {
		if i > 0 && t.Shards[i-1].ID >= shard.ID {
			return errors.New("the shards are out of order")
		}
	}
	for i, node := range t.Nodes {
		if i > 0 && t.Nodes[i-1].ID >= node.ID || t.Shard(node.Shard) == nil {
			return fmt.Errorf("node %s is out of order or has no shard", node.ID)
		}
	}
	for i, voter := range t.Voters {
		if t.Node(voter.Node) == nil || voter.RaftID == 0 || voter.RaftID > t.LastRaftID || i > 0 && t.Voters[i-1].RaftID >= voter.RaftID {
			return fmt.Errorf("voter %s is unknown or has a bad raft id", voter.Node)
		}
	}
	var owned []slots.Range
	for i := range t.Shards {
		if err := t.validateShard(&t.Shards[i]); err != nil {
			return fmt.Errorf("shard %s: %w", t.Shards[i].ID, err)
		}
		owned = append(owned, t.Shards[i].Slots...)
	}
	if NewSlotSet(owned...).Len() != t.AssignedSlots() {
		return errors.New("a slot has two owners")
	}
	for i := range t.Migrations {
		if err := t.admitsMigration(&t.Migrations[i], t.Migrations[:i]); err != nil {
			return fmt.Errorf("migration %s cannot be open: %w", t.Migrations[i].ID, err)
		}
	}
	return t.checkOneShard()
}

func (t *Topology) validateShard(s *Shard) error {
	switch {
	case t.ShardOf(s.Master) != s:
		return errors.New("its master is not one of its nodes")
	case !s.Slots.valid():
		return errors.New("its slots are out of range or order")
	case !s.Leftover.valid() || len(s.Leftover.Intersect(s.Slots)) > 0:
		return errors.New("it is to drop slots that it owns, or that are out of range or order")
	case slices.ContainsFunc(s.InSync, func(m Member) bool { return t.ShardOf(m.ID) != s }):
		return errors.New("its in-sync set names a stranger")
	case slices.ContainsFunc(s.Marks, func(m Mark) bool {
		return m.Slot >= slots.Count || t.Shard(m.Peer) == nil || m.Importing == s.Slots.Has(m.Slot)
	}):
		return errors.New("it marks a slot that it cannot be moving")
	}
	return nil
}
