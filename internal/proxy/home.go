package proxy

import (
	"slices"
	"time"

	"shoal/internal/engine"
)

// A request on several slots goes to one master, its home, which runs it across the shards.
// That parks its connection for a round trip or more, so it has a link to itself.

const (
	// maxSpanning bounds the requests that a loop has under way at one home, and so
	// their links. Those that block or watch do not count, since they may stay for any time.
	maxSpanning = maxSpareLeases
	// A script that a node has referred goes straight to a home for referralMemory,
	// if it is among the loop's first maxReferrals.
	referralMemory = time.Minute
	maxReferrals   = 4096
)

// home has the permits for a loop's requests at one master.
type home struct {
	address string
	taken   int
	// line has those that wait for a permit, in their order.
	line []*request
}

// leased reports whether a request needs a link to itself.
func (r *request) leased() bool {
	return r.traits&patient != 0 || r.traits&spans != 0 && !r.client.loop.routes.Standalone
}

// takePermit reports whether a leased request may go. If not, its client is activated when it may.
func (r *request) takePermit() bool {
	if r.traits&(spans|blocks|watches) != spans || r.ifLost != nil {
		return true
	}
	l, address := r.client.loop, r.address()
	if r.home != nil && r.home.address != address {
		r.release()
	}
	if r.home != nil {
		return r.permitted
	}
	h := l.homes[address]
	if h == nil {
		h = &home{address: address}
		l.homes[address] = h
	}
	if r.home, r.permitted = h, h.taken < maxSpanning; r.permitted {
		h.taken++
	} else {
		h.line = append(h.line, r)
	}
	return r.permitted
}

// returnPermit hands a request's permit to the first in line, or takes it out of the line.
func (r *request) returnPermit() {
	switch h := r.home; {
	case h == nil:
	case !r.permitted:
		h.line = slices.DeleteFunc(h.line, func(other *request) bool { return other == r })
	case len(h.line) == 0:
		h.taken--
	default:
		next := h.line[0]
		h.line[0], h.line, next.permitted = nil, h.line[1:], true
		next.client.activate()
	}
	r.home, r.permitted = nil, false
}

// reach returns the traits of a call that may use more than the keys that it names.
func (c *client) reach(call call) traits {
	switch l := c.loop; {
	case !l.routes.Spans:
	case call.spec.Flags&engine.Script == 0:
		if call.spec.FlagsOf(call.args)&engine.WholeKeyspace != 0 {
			return spans | roams
		}
	case l.routes.Standalone, len(l.referrals) > 0 && l.referrals[l.scriptID(call.args[1])] != 0:
		return spans | roams
	}
	return 0
}

// refer sends to a home what a node has undone because it needs several slots.
func (c *client) refer(r *request) {
	l := c.loop
	l.stats.referred++
	r.traits |= spans | roams
	for spec, args := range c.commandsOf(r.data) {
		if spec.Flags&engine.Script != 0 && len(l.referrals) < maxReferrals {
			l.referrals[l.scriptID(args[1])] = l.Now
		}
	}
	c.retry(r, "it uses several slots")
}
