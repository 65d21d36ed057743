package server

import (
	"context"
	"sync/atomic"
	"time"

	"shoal/internal/engine"
	"shoal/internal/wire/resp"
	"shoal/internal/wire/transport"
	"shoal/storage"
)

// conn is one connection. Only its loop touches it, but for charge.
type conn struct {
	fd      int
	session *transport.Session // nil without TLS
	client  *engine.Client
	parser  resp.Parser
	input   transport.Input
	output  output
	// arena buffer holds the input while that is an unfinished large request.
	arenaBuffer *storage.ArenaBuffer
	// task is the command that the connection is parked on.
	task *engine.Task
	// parked is the size of its request.
	parked int
	// evict ends the goroutine that has taken the connection over.
	evict context.CancelFunc

	// retained is the size of its transaction and watches, as of its last command.
	retained int
	charge   charge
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

// charge is what a connection counts for under maxmemory-clients.
type charge struct {
	// own is its part of the total. weight adds the messages that it shares.
	own    int
	weight atomic.Int64
	// evicted means that it waits for its loop to close it.
	evicted atomic.Bool
}

func (l *loop) runnable(c *conn) bool {
	return !c.starved && c.task == nil && !c.leaving && !c.released && !l.backedUp(c)
}

// backedUp reports whether a connection's requests must wait until it reads.
func (l *loop) backedUp(c *conn) bool { return c.output.backlog() >= l.maxBacklog }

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
