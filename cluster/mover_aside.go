package cluster

import (
	"context"
	"time"

	"shoal/cluster/internal/move"
	"shoal/internal/base/pulse"
	"shoal/internal/topology"
	"shoal/slots"
)

// asideRetry is the pause after an attempt to set keys aside has failed. Each reads them all.
const asideRetry = 5 * time.Second

// empty deletes the keys of slots that the shard does not own.
func (m *mover) empty(ctx context.Context, set topology.SlotSet) error {
	if err := m.preserve(ctx, set, "a move of their slots ended in doubt, and the source may have dropped its copy"); err != nil {
		_ = pulse.Sleep(ctx, asideRetry)
		return err
	}
	return m.migrator.Drop(ctx, set)
}

// preserve sets aside those keys of slots, about to be emptied, that may exist nowhere else.
func (m *mover) preserve(ctx context.Context, set topology.SlotSet, reason string) error {
	v := m.c.View()
	var occupied []slots.Range
	for _, span := range move.Irreplaceable(v.Topology, v.Topology.Node(v.Self).Shard, set) {
		for slot := range span.All() {
			if m.c.keys.Occupied(slot) {
				occupied = append(occupied, slots.Range{First: slot, Last: slot})
			}
		}
	}
	_, err := m.c.setAside.Save(ctx, reason, topology.NewSlotSet(occupied...))
	return err
}
