package server

import (
	"context"

	"shoal/internal/engine"
	"shoal/internal/server/eventloop"
	"shoal/internal/wire/resp"
	"shoal/storage"
)

// conn is a client's connection. Only its loop touches it.
type conn struct {
	eventloop.Socket
	loop   *loop
	client *engine.Session
	parser resp.Parser
	// The output before the place cleared has passed the gate, and held is the rest.
	cleared int
	held    []heldReplies
	// arenaBuffer holds the input while that is an unfinished large request.
	arenaBuffer *storage.ArenaBuffer
	// task is the command that the connection is parked on.
	task *engine.Task
	// deferred means that it has no goroutine yet.
	deferred bool
	// parked is the size of its request.
	parked int
	// endSuccessor ends the goroutine that has taken the connection over.
	endSuccessor context.CancelFunc

	// retained is the size of its transaction and watches, as of its last command.
	retained int
	// unfinished is the size of the unfinished request when it was last active.
	unfinished int
	// pushed counts the bytes pushed since the output was last empty.
	pushed int
	// sent counts all the bytes that it has been sent.
	sent int64

	// starved means that the input holds no whole request, and leaving that no more is run.
	starved, leaving bool
	// released means that the descriptor is no longer the loop's.
	released bool
	// The lists of the loop that it is on.
	inRound, inHeld bool
}

func (c *conn) Handle(e eventloop.Event) {
	if c.loop.enlist(c); e.Broken {
		c.Close()
	} else if e.Readable {
		c.loop.receive(c)
	}
}

func (c *conn) Sweep() {
	l, idle := c.loop, c.Idle()
	if idle >= eventloop.SweepEvery && len(c.In.Pending) == 0 {
		c.In = eventloop.Input{}
	} else if c.arenaBuffer == nil {
		c.In.Shrink(2 * readSize)
	}
	if l.charge(c); c.released {
		return
	}
	if l.runnable(c) {
		l.enlist(c) // it waited while memory was scarce
	}
	if timeout := l.settings.Timeout; timeout > 0 && idle > timeout && c.task == nil && !c.client.Subscriber.Any() && len(c.held) == 0 && !c.client.Status().Monitor {
		c.Close()
	} else {
		l.limitOutput(c)
	}
}

// Close may be called more than once, but not while a batch is being gathered.
func (c *conn) Close() {
	if c.endSuccessor != nil {
		c.endSuccessor()
	}
	if c.released {
		return
	}
	if c.task != nil {
		c.task.Cancel()
	}
	if c.deferred { // The loop may have had its last round.
		c.deferred = false
		c.loop.startTask(c)
	}
	c.loop.release(c)
	c.loop.server.forget(c)
	c.Session.Close(c.FD)
}

func (l *loop) runnable(c *conn) bool {
	return !c.starved && c.task == nil && !c.leaving && !c.released && !l.backedUp(c)
}

// backedUp reports whether a connection's requests must wait until it reads.
func (l *loop) backedUp(c *conn) bool { return c.Out.Backlog() >= l.maxBacklog }

// leastProgress is how much of an unfinished request counts as activity.
const leastProgress = 1 << 10

// trickling reports whether the round brought only a little more of a request.
func (c *conn) trickling(replying bool) bool {
	size := len(c.In.Pending)
	if !replying && c.starved && size > 0 && size-c.unfinished < leastProgress {
		return true
	}
	c.unfinished = size
	return false
}
