package admission

import (
	"slices"

	"shoal/internal/topology"
	"shoal/slots"
)

// Having returns the slots with any of some statuses.
func (r *Routes) Having(statuses ...Status) topology.SlotSet {
	return slots.Ranges(func(slot slots.Slot) bool { return slices.Contains(statuses, r.Slots[slot].Status) })
}
