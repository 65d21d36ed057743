package topology

import (
	"cmp"
	"fmt"
	"slices"

	"shoal/slots"
)

// Mark says that a shard is migrating a slot to Peer, key by key, or importing
// it from there.
type Mark struct {
	Slot      slots.Slot `json:"slot"`
	Importing bool       `json:"importing,omitempty"`
	Peer      ShardID    `json:"peer"`
}

// ErrSetSlotOnReplica refuses CLUSTER SETSLOT on a replica.
const ErrSetSlotOnReplica Refusal = "Please use SETSLOT only with masters."

// MarkSlot sets a mark on the shard of a master.
type MarkSlot struct {
	Node      NodeID     `json:"node"`
	Slot      slots.Slot `json:"slot"`
	Importing bool       `json:"importing,omitempty"`
	Peer      NodeID     `json:"peer"`
}

func (c MarkSlot) apply(t *Topology) error {
	shard, err := t.mastered(c.Node, ErrSetSlotOnReplica)
	if err != nil {
		return err
	}
	peer, owns := t.ShardOf(c.Peer), shard.Slots.Has(c.Slot)
	switch {
	case c.Slot >= slots.Count:
		return errBadSlots
	case t.migrationOf(c.Slot) != nil:
		return t.migrationOf(c.Slot).refusal(shard.ID)
	case c.Importing && shard.Leftover.Has(c.Slot):
		return ErrLeftover
	case c.Importing && owns:
		return Refusal(fmt.Sprintf("I'm already the owner of hash slot %d", c.Slot))
	case !c.Importing && !owns:
		return Refusal(fmt.Sprintf("I'm not the owner of hash slot %d", c.Slot))
	case peer == nil:
		return Refusal("I don't know about node " + c.Peer)
	case peer.Master != c.Peer:
		return errTargetIsReplica
	case peer == shard:
		return Refusal("Target node is myself")
	}
	mark := Mark{Slot: c.Slot, Importing: c.Importing, Peer: peer.ID}
	i, found := slices.BinarySearchFunc(shard.Marks, c.Slot, func(m Mark, slot slots.Slot) int { return cmp.Compare(m.Slot, slot) })
	if found {
		shard.Marks[i] = mark
	} else {
		shard.Marks = slices.Insert(shard.Marks, i, mark)
	}
	return nil
}

// ClearMark removes a slot's mark from the shard of a master.
type ClearMark struct {
	Node NodeID     `json:"node"`
	Slot slots.Slot `json:"slot"`
}

func (c ClearMark) apply(t *Topology) error {
	shard, err := t.mastered(c.Node, ErrSetSlotOnReplica)
	if err != nil {
		return err
	}
	shard.dropMarks(func(m Mark) bool { return m.Slot == c.Slot })
	return nil
}

func (s *Shard) dropMarks(drop func(Mark) bool) {
	if s.Marks = slices.DeleteFunc(s.Marks, drop); len(s.Marks) == 0 {
		s.Marks = nil
	}
}
