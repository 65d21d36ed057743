package crossshard

import (
	"shoal/internal/engine/admission"
	"shoal/slots"
)

// Routes returns those by which the attempt sends its steps.
func (a *Attempt) Routes() *admission.Routes { return a.routes }

// IsLocal reports whether a step on a slot runs at the home, and so needs no round trip.
func (a *Attempt) IsLocal(slot slots.Slot) bool {
	shard, found := a.routes.OwnerOf(slot)
	return found && shard.ID == a.id.Home
}
