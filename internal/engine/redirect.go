package engine

import (
	"strconv"

	"shoal/internal/engine/admission"
)

// masterFor returns the address to which a replica with no shards sends the plan of a
// client that has said CLIENT CAPA REDIRECT, or "" if the plan is to be admitted as usual.
func (w *Worker) masterFor(c *Session) string {
	p, routes := &w.plan, w.state.Routes
	switch {
	case w.call.inScript, w.state.OneSlot():
		return ""
	case p.flags&Write == 0 && (p.flags&ReadOnly == 0 || c.ReadOnly):
		return ""
	case routes == nil:
		if master := w.call.Settings.ReplicaOf; master.Host != "" {
			return master.Host + ":" + strconv.Itoa(master.Port)
		}
	case routes.Slots[0].Status == admission.Replicated:
		return c.endpoint(0, routes)
	}
	return ""
}
