package engine

import "shoal/internal/engine/admission"

const errNotServing Error = "MASTERDOWN This node is not the master, or has lost touch with the others; ask a sentinel again"

// Sharded reports whether clients see a node of a cluster, and not a standalone server.
func (c *Call) Sharded() bool {
	return c.State().OneSlot() && !c.worker.port.sentinel && c.worker.spanning == nil
}

// Mode is the kind of server that the client sees, as HELLO and INFO name it.
func (c *Call) Mode() string {
	switch {
	case c.worker.port.sentinel:
		return "sentinel"
	case c.Sharded():
		return "cluster"
	}
	return "standalone"
}

// routeStandalone is route for a cluster that passes for a standalone server. All
// its slots are alike, so the first stands for the others.
func (w *Worker) routeStandalone(c *Session, routes *admission.Routes) (held bool, refusal Error) {
	p := &w.plan
	writes := p.flags&Write != 0
	switch status := routes.Slots[p.slots[0]].Status; {
	case status == admission.Replicated:
		// A client that came while this was the master counts on fresh reads, and so does a proxy.
		misled := c.Created.Before(routes.Deposed) || c.Shared && !c.ReadOnly
		if writes {
			c.Leaving = c.Leaving || misled
			return false, errReadOnly
		}
		if !misled {
			return false, ""
		}
	case routes.Down && !p.onlyChannels() && (writes || !w.call.Settings.ClusterAllowReadsWhenDown):
	case status == admission.Served, status == admission.Held:
		return status == admission.Held, ""
	}
	return false, c.turnAway()
}

// turnAway refuses a client and hangs up on it, since Sentinel clients ask for the
// master only when they connect.
func (c *Session) turnAway() Error {
	c.Leaving = true
	return errNotServing
}
