package server

import (
	"time"

	"shoal/internal/replication/replog"
)

// heldReplies are those up to the place end that follow the ones before.
type heldReplies struct {
	end    int
	ticket replog.Ticket
	// since is the round in which the gate first held them, or 0 if it has not.
	since time.Duration
}

const heldRepliesSize = 32

// seal gives the replies written since the last call their ticket.
func (c *conn) seal(ticket replog.Ticket) {
	switch n := len(c.held); {
	case ticket.After != 0:
		c.held = append(c.held, heldReplies{end: c.Out.End(), ticket: ticket})
	case n > 0:
		c.held[n-1].end = c.Out.End()
	default:
		c.cleared = c.Out.End()
	}
}

// pass clears what the gate lets through. It reports false if the next reply is abandoned.
func (l *loop) pass(c *conn) bool {
	passed, verdict := 0, replog.Passed
	for ; passed < len(c.held); passed++ {
		if verdict = l.server.engine.Gate.Check(c.held[passed].ticket); verdict != replog.Passed {
			break
		}
		c.cleared = c.held[passed].end
		if since := c.held[passed].since; since != 0 {
			l.waits.add(l.Now - since)
		}
	}
	if passed > 0 {
		c.held = c.held[:copy(c.held, c.held[passed:])]
	}
	return verdict != replog.Abandoned
}

// awaitGate has a connection looked at again when the gate changes.
func (l *loop) awaitGate(c *conn) {
	for i := len(c.held) - 1; i >= 0 && c.held[i].since == 0; i-- {
		c.held[i].since = l.Now
	}
	if !c.inHeld {
		c.inHeld, l.held = true, append(l.held, c)
	}
	// A new hold has lowered the gate, so its return to seen must count as a change.
	if c.held[0].ticket.After <= l.seen.After {
		l.seen.After = -1
	}
}
