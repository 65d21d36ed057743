package clients

import "shoal/internal/engine/tracking"

// modes are what a client's commands have said about its later ones.
type modes uint8

const (
	repliesOff modes = 1 << iota
	skipNextReply
	skipThisReply
	// cachingSaid means that CLIENT CACHING covers the present request.
	cachingSaid
	// borrowsTracker means that TrackFor does.
	borrowsTracker
)

// SetReplies turns the client's replies off or on, starting with this one.
func (c *Client) SetReplies(on bool) {
	if c.modes &^= repliesOff | skipThisReply; !on {
		c.modes |= repliesOff
	}
}

// SkipReply drops the reply to the client's next request.
func (c *Client) SkipReply() { c.modes |= skipNextReply }

// SayCaching makes an exception to the client's OPTIN or OPTOUT for its next
// command or transaction other than CLIENT and ASKING, or takes it back.
func (c *Client) SayCaching(said bool) {
	if c.modes &^= cachingSaid; said {
		c.modes |= cachingSaid
	}
}

// TrackFor lets a proxy's next command or transaction count for a named tracker, as if that had said CLIENT CACHING or not.
func (c *Client) TrackFor(table *tracking.Table, name uint64, cachingSaid bool) {
	c.modes, c.trackedFor, c.Tracker = c.modes|borrowsTracker, name, table.Named(name)
	c.SayCaching(cachingSaid)
}

// TrackedFor returns the name that TrackFor gave for the present command, or 0.
func (c *Client) TrackedFor() uint64 { return c.trackedFor }

// EndExceptions ends what SayCaching and TrackFor said.
func (c *Client) EndExceptions() {
	if c.modes&borrowsTracker != 0 {
		c.trackedFor, c.Tracker = 0, nil
	}
	c.modes &^= cachingSaid | borrowsTracker
}

// CachingSaid reports whether SayCaching covers the present command.
func (c *Client) CachingSaid() bool { return c.modes&cachingSaid != 0 }

// HasModes reports whether any of the above is in force.
func (c *Client) HasModes() bool { return c.modes != 0 }

// Muted reports whether the reply to the present request is dropped.
func (c *Client) Muted() bool { return c.modes&(repliesOff|skipThisReply) != 0 }

// NextRequest makes a SkipReply apply to the request that begins.
func (c *Client) NextRequest() {
	skip := c.modes&skipNextReply != 0
	if c.modes &^= skipNextReply | skipThisReply; skip {
		c.modes |= skipThisReply
	}
}
