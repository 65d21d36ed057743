package topology

import (
	"fmt"

	"shoal/slots"
)

const (
	errBadSlots        Refusal = "Invalid or out of range slot"
	errTargetIsReplica Refusal = "Target node is not a master"
)

// AddSlots gives slots that have no other owner to the shard of a master.
type AddSlots struct {
	Node  NodeID  `json:"node"`
	Slots SlotSet `json:"slots"`
}

func (c AddSlots) apply(t *Topology) error {
	shard, err := t.mastered(c.Node, "Only a master can be assigned slots")
	if err != nil {
		return err
	}
	return t.grant(shard, c.Slots)
}

// DeleteSlots leaves slots without an owner.
type DeleteSlots struct {
	Slots SlotSet `json:"slots"`
}

func (c DeleteSlots) apply(t *Topology) error {
	if !c.Slots.valid() {
		return errBadSlots
	}
	for i := range t.Shards {
		t.Shards[i].release(c.Slots)
	}
	return nil
}

// FlushSlots leaves all the slots of a master without an owner.
type FlushSlots struct {
	Node NodeID `json:"node"`
}

func (c FlushSlots) apply(t *Topology) error {
	if shard := t.ShardOf(c.Node); shard != nil && shard.Master == c.Node {
		shard.release(shard.Slots)
	}
	return nil
}

// Tenure is the hold of one master on its slots, as it stood when the master
// consented to give one up. A change that names it applies at most once.
type Tenure struct {
	Shard        ShardID `json:"shard"`
	Epoch        uint64  `json:"epoch"`
	SlotsVersion uint64  `json:"slotsVersion"`
}

// Tenure returns the shard's present tenure.
func (s *Shard) Tenure() Tenure { return Tenure{s.ID, s.Epoch, s.SlotsVersion} }

// AssignSlot gives a slot to a shard and ends its migration. From is the tenure
// of the present owner, or zero if there is none.
type AssignSlot struct {
	Slot slots.Slot `json:"slot"`
	To   ShardID    `json:"to"`
	From Tenure     `json:"from,omitzero"`
}

func (c AssignSlot) apply(t *Topology) error {
	target, owner := t.Shard(c.To), t.Owner(c.Slot)
	switch {
	case target == nil:
		return ErrStale
	case owner == nil && c.From != Tenure{}:
		return ErrStale
	case owner != nil && owner != target:
		if m := t.migrationOf(c.Slot); m != nil {
			return m.refusal(c.To)
		}
		if owner.Tenure() != c.From {
			return ErrStale
		}
		owner.release(OneSlot(c.Slot))
	}
	return t.grant(target, OneSlot(c.Slot))
}

// SlotTarget returns the shard to which the node asker would give a slot by
// naming the node to. Both must be masters.
func (t *Topology) SlotTarget(asker, to NodeID) (*Shard, error) {
	if _, err := t.mastered(asker, ErrSetSlotOnReplica); err != nil {
		return nil, err
	}
	return t.mastered(to, errTargetIsReplica)
}

// mastered returns the shard of which a node is the master.
func (t *Topology) mastered(id NodeID, otherwise Refusal) (*Shard, error) {
	shard := t.ShardOf(id)
	if shard == nil {
		return nil, UnknownNode(id)
	}
	if shard.Master != id {
		return nil, otherwise
	}
	return shard, nil
}

// grant adds slots to a shard, which thereby stops importing them.
func (t *Topology) grant(shard *Shard, set SlotSet) error {
	if !set.valid() {
		return errBadSlots
	}
	for i := range t.Shards {
		if other := &t.Shards[i]; other != shard {
			if busy := other.Slots.Intersect(set); len(busy) > 0 {
				return Refusal(fmt.Sprintf("Slot %d is already busy", busy[0].First))
			}
		}
	}
	if len(shard.Leftover.Intersect(set)) > 0 {
		return ErrLeftover
	}
	shard.Slots = shard.Slots.Union(set)
	shard.dropMarks(func(m Mark) bool { return m.Importing && set.Has(m.Slot) })
	return nil
}

// release takes slots from a shard, which thereby stops migrating them.
func (s *Shard) release(set SlotSet) {
	if rest := s.Slots.Minus(set); rest.Len() != s.Slots.Len() {
		s.Slots = rest
		s.SlotsVersion++
		s.dropMarks(func(m Mark) bool { return !m.Importing && set.Has(m.Slot) })
	}
}

// SetConfigEpoch sets the configuration epoch of a lone node.
type SetConfigEpoch struct {
	Epoch uint64 `json:"epoch"`
}

func (c SetConfigEpoch) apply(t *Topology) error {
	if len(t.Nodes) > 1 {
		return Refusal("The user can assign a config epoch only when the node does not know any other node.")
	}
	if shard := &t.Shards[0]; shard.ConfigEpoch == 0 {
		shard.ConfigEpoch = c.Epoch
	} else if shard.ConfigEpoch != c.Epoch {
		return Refusal("Node config epoch is already non-zero")
	}
	return nil
}

// BumpEpoch gives a node's shard the highest configuration epoch.
type BumpEpoch struct {
	Node NodeID `json:"node"`
}

func (c BumpEpoch) apply(t *Topology) error {
	shard := t.ShardOf(c.Node)
	if shard == nil {
		return UnknownNode(c.Node)
	}
	if highest := t.CurrentEpoch(); shard.ConfigEpoch == 0 || shard.ConfigEpoch < highest {
		shard.ConfigEpoch = highest + 1
	}
	return nil
}
