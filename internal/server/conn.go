package server

import (
	"context"
	"time"

	"shoal/internal/command"
	"shoal/internal/replog"
	"shoal/internal/resp"
	"shoal/internal/server/transport"
	"shoal/storage"
)

// conn is one connection. Only its loop touches it.
type conn struct {
	fd      int
	session *transport.Session // nil without TLS
	client  *command.Client
	parser  resp.Parser
	input   transport.Input
	output  output
	// parcel holds the input while that is an unfinished large request.
	parcel *storage.Parcel
	// task is the command that the connection is parked on.
	task *command.Task
	// parked is the size of its request.
	parked int
	// evict ends the goroutine that has taken the connection over.
	evict context.CancelFunc

	// charged is what it counts for under maxmemory-clients.
	charged int
	// unfinished is the size of the unfinished request when it was last active.
	unfinished int
	// pushed counts the bytes pushed since the output was last empty.
	pushed int

	active    time.Time
	overSince time.Time // when the output passed the soft limit
	watching  transport.Interest

	// starved means that the input holds no whole request.
	starved bool
	// ended means that the client will send no more, and leaving that no more is run.
	ended, leaving bool
	// released means that the descriptor is no longer the loop's.
	released bool
	// The lists of the loop that it is on.
	inRound, inHeld bool
}

// maxUnsent is how much output makes a connection's requests wait. It keeps a
// client that does not read from turning small requests into unbounded memory.
const maxUnsent = 64 << 20

func (c *conn) runnable() bool {
	return !c.starved && c.task == nil && !c.leaving && !c.released && c.output.unsent() < maxUnsent
}

// leastProgress is how much of an unfinished request counts as activity.
const leastProgress = 1 << 10

// trickling reports whether the round brought only a little more of a request.
func (c *conn) trickling(replying bool) bool {
	size := len(c.input.Pending)
	if !replying && c.starved && size > 0 && size-c.unfinished < leastProgress {
		return true
	}
	c.unfinished = size
	return false
}

// output is the replies that have not been sent. Those before cleared have
// passed the gate.
type output struct {
	resp.Writer
	sent, cleared int
	// chargeAt is the size at which a round next asks the budget.
	chargeAt int
	held     []heldReplies
}

// heldReplies are those up to end that follow the ones before.
type heldReplies struct {
	end    int
	ticket replog.Ticket
	// since is when the gate first held them, after epoch, or 0 if it has not.
	since time.Duration
}

func (o *output) unsent() int { return len(o.Buf) - o.sent }

// seal gives the replies written since the last call their ticket.
func (o *output) seal(ticket replog.Ticket) {
	switch n := len(o.held); {
	case ticket.After != 0:
		o.held = append(o.held, heldReplies{end: len(o.Buf), ticket: ticket})
	case n > 0:
		o.held[n-1].end = len(o.Buf)
	default:
		o.cleared = len(o.Buf)
	}
}

// pass clears what the gate lets through. It reports false if the next reply is abandoned.
func (o *output) pass(gate *replog.Gate, now time.Time, waits *Waits) bool {
	passed, verdict := 0, replog.Passed
	for ; passed < len(o.held); passed++ {
		if verdict = gate.Check(o.held[passed].ticket); verdict != replog.Passed {
			break
		}
		o.cleared = o.held[passed].end
		if since := o.held[passed].since; since != 0 {
			waits.add(now.Sub(epoch) - since)
		}
	}
	if passed > 0 {
		o.held = o.held[:copy(o.held, o.held[passed:])]
	}
	return verdict != replog.Abandoned
}

// advance records that n more bytes were sent, and drops them once they are most of the buffer.
func (o *output) advance(n int) {
	if o.sent += n; o.sent < o.unsent() {
		return
	}
	for i := range o.held {
		o.held[i].end -= o.sent
	}
	o.Buf = o.Buf[:copy(o.Buf, o.Buf[o.sent:])]
	o.cleared, o.sent = o.cleared-o.sent, 0
}
