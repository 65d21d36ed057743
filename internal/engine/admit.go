package engine

import (
	"errors"
	"slices"
	"strconv"

	"shoal/internal/engine/admission"
	"shoal/slots"
	"shoal/storage"
)

// redirection is a refusal that comes from the slot routes. EXEC passes it on
// as it is, so that a cluster client can act on it.
type redirection struct{ reply Error }

func (r redirection) Error() string { return string(r.reply) }
func (r redirection) Unwrap() error { return r.reply }

func isRedirection(err error) bool {
	_, ok := errors.AsType[redirection](err)
	return ok || errors.Is(err, ErrCrossSlot)
}

// admit decides, with the plan's slots locked, whether it runs now, waits (false
// and no error) or is refused. The order of the refusals is Redis's.
func (w *Worker) admit() (bool, error) {
	p, c, state, settings := &w.plan, w.call.session, w.state, w.call.Settings
	if state.ClientPause != admission.NoPause && w.pausedBy(c, state) {
		return false, nil
	}
	if state.Replica && c.Redirects {
		if master := w.masterFor(c); master != "" && state.WritesPaused() {
			return false, nil // a FAILOVER may yet be undone
		} else if master != "" {
			return false, redirection{Error("REDIRECT " + master)}
		}
	}
	if state.Routes != nil {
		if now, err := w.admitByRoutes(); !now {
			return false, err
		}
		if state.Routes.Term|c.Term != 0 {
			if err := w.standbyRefusal(state.Routes); err != nil {
				return false, err
			}
		}
	}
	if p.flags&Write != 0 {
		switch {
		case !state.Replica:
			if text := state.WriteRefusal(); text != "" {
				return false, Error(text)
			}
		case w.call.Woken():
			return false, errNowReplica
		case settings.ReplicaReadOnly || state.Routes != nil:
			return false, errReadOnly
		}
	}
	switch {
	case state.Stale && !settings.ReplicaServeStaleData && p.flags&Stale == 0:
		return false, errMasterDown
	case state.Loading && p.flags&Loading == 0:
		return false, errLoading
	case p.writes() && state.WritesPaused():
		return false, nil
	case state.Replica || w.engine.Control.Leased(w.now) || !p.needsLease():
		return true, nil
	case state.Routes != nil && state.Routes.Down && state.Routes.Standalone:
		return false, c.turnAway()
	case state.Routes != nil && state.Routes.Down:
		return false, errDown
	}
	return false, nil
}

// admitByRoutes is the part of admit for a node of a cluster.
func (w *Worker) admitByRoutes() (bool, error) {
	p, c, state, routes := &w.plan, w.call.session, w.state, w.state.Routes
	held, refusal := routes.Held && p.usesData(), Error("")
	if len(p.slots) > 0 {
		held, refusal = w.route(c, routes)
		// A transaction may flush the paused slots beside a key that is served.
		held = held || routes.Held && p.flags&WholeKeyspace != 0
	} else if routes.Unverified && p.needsLease() && !state.Loading {
		if refusal = errDown; routes.Standalone {
			refusal = c.turnAway()
		}
	}
	switch {
	case refusal != "":
		return false, redirection{refusal}
	case held && state.Loading:
		return false, errLoading
	}
	return !held, nil
}

// pausedBy reports whether CLIENT PAUSE holds the plan back. It lets replicas
// connect, since one that cannot would start a failover.
func (w *Worker) pausedBy(c *Session, state *admission.State) bool {
	p := &w.plan
	if routes := state.Routes; routes != nil && len(p.slots) > 0 {
		if _, refusal := w.route(c, routes); refusal != "" {
			return false
		}
	}
	switch {
	case c.User() == nil: // it can only log in, and its input is bounded only while it is not parked
		return false
	case p.queueing, state.Replica && p.flags&Write != 0 && w.call.Settings.ReplicaReadOnly:
		return false
	case state.ClientPause == admission.PauseOfWrites:
		return p.writes()
	}
	switch c.last.fullName {
	case "auth", "replconf", "psync", "client|unpause":
		return false
	}
	return true
}

// route applies the routes to the plan's one slot.
func (w *Worker) route(c *Session, routes *admission.Routes) (held bool, refusal Error) {
	if routes.Standalone {
		return w.routeStandalone(c, routes)
	}
	p := &w.plan
	slot := p.slots[0]
	if routes.IsServed(slot) {
		return false, ""
	}
	route := routes.Slots[slot]
	switch {
	case route.Status == admission.Unassigned:
		return false, errUnassigned
	case route.Status == admission.Down, routes.Down && !w.call.Settings.ClusterAllowReadsWhenDown && !p.onlyChannels():
		return false, errDown
	case routes.Down && p.flags&Write != 0:
		return false, errDownWrite
	case route.Status == admission.Served:
		return false, ""
	case route.Status == admission.Held:
		return true, ""
	case route.Status == admission.Replicated && (c.ReadOnly || p.onlyChannels()) && p.flags&Write == 0:
		return false, ""
	case p.flags&MovesKeys != 0 && (route.Status == admission.Migrating || route.Status == admission.Importing):
		return false, ""
	case p.flags&CrossesDatabases != 0 && (route.Status == admission.Migrating || route.Status == admission.Importing && c.asking):
		return false, errTryAgain // the key may have left the one database and not the other
	case route.Status == admission.Migrating:
		switch w.missingKeys(c) {
		case 0:
			return false, ""
		case len(p.keys):
			return false, c.redirect("ASK", slot, routes)
		}
		return false, errTryAgain
	case route.Status == admission.Importing && (c.asking || p.flags&Asking != 0):
		if p.severalKeys() && w.missingKeys(c) > 0 {
			return false, errTryAgain
		}
		return false, ""
	}
	return false, c.redirect("MOVED", slot, routes)
}

func (w *Worker) missingKeys(c *Session) (missing int) {
	w.tx.Expiry = storage.Hide
	for key := range w.plan.eachKey(w.tx) {
		// A key that expires on its way to the target could overwrite what a client is sent to write there.
		if _, found := w.tx.Stat(key); !found && !w.tx.IsReserved(key) {
			missing++
		}
	}
	// A redirection tells that a key is gone, so it too passes the gate.
	c.after = max(c.after, w.tx.Written())
	return missing
}

func (p *plan) severalKeys() bool {
	return slices.ContainsFunc(p.keys, func(key []byte) bool { return string(key) != string(p.keys[0]) })
}

func (c *Session) redirect(code string, slot slots.Slot, routes *admission.Routes) Error {
	return Error(code + " " + strconv.Itoa(int(slot)) + " " + c.endpoint(slot, routes))
}

// endpoint returns where the client is to go for a slot.
func (c *Session) endpoint(slot slots.Slot, routes *admission.Routes) string {
	endpoints := routes.Endpoints
	if c.TLS && routes.TLSEndpoints != nil {
		endpoints = routes.TLSEndpoints
	}
	return endpoints[routes.Slots[slot].Endpoint]
}
