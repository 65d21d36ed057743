package server

import (
	"shoal/internal/engine"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/transport"
)

const (
	// readSize bounds one read into the shared buffer. It is also about how much
	// of one connection's input is run in a round, which keeps rounds fair.
	readSize    = 64 << 10
	leastRead   = 4 << 10
	sharedInput = 16 * readSize
	// batchSize is how many requests have their keys prefetched together.
	batchSize = 32
	// flushSize is how much of the log is flushed within a round, while it is in the processor's cache.
	flushSize = 256 << 10
	// unauthenticatedBuffers bounds the input and the replies that wait for a client that has yet to log in.
	unauthenticatedBuffers = 1 << 20
)

// batch is a run of requests, from one connection or several.
type batch struct {
	requests []engine.Request
	from     []*conn
	args     [][]byte
}

// receive reads once. A parked connection is read too, to notice when it closes.
func (l *loop) receive(c *conn) {
	in := &c.In
	if l.runnable(c) {
		return // it has a round's work already, so let TCP hold the rest back
	}
	if c.arenaBuffer != nil && len(in.Pending) == cap(in.Pending) {
		l.dropArenaBuffer(c) // more arguments follow than it has room for
	}
	room := l.shared[len(l.shared):cap(l.shared)]
	shared := len(in.Pending) == 0 && len(room) >= readSize && cap(in.Own) <= readSize
	switch {
	case shared:
		room = room[:readSize]
	case c.arenaBuffer != nil:
		room = in.Pending[len(in.Pending):cap(in.Pending)]
	case c.Session != nil:
		room = in.Room(leastRead+transport.MaxRecord, l.wantedInput(c))
	case len(in.Pending) == 0: // the rest of a large request is left for an arena buffer
		room = in.Room(leastRead, 0)
		room = room[:min(len(room), readSize)]
	default:
		room = in.Room(leastRead, l.wantedInput(c))
	}
	n, err := c.Receive(room, shared)
	switch {
	case err != nil:
		c.Close()
	case n == 0:
		if c.Ended && c.task != nil {
			c.task.Cancel()
		}
	case c.leaving:
		in.Pending = in.Pending[:len(in.Pending)-n]
	case len(in.Pending) > l.settings.ClientQueryBufferLimit:
		l.server.port.Stats.InputCutoff.Add(1)
		l.server.logger.Warn("closing a client whose input passed client-query-buffer-limit", "client", c.client.Remote)
		c.Close()
	case c.parser.Unauthenticated && len(in.Pending)+c.Out.Unsent() > unauthenticatedBuffers && l.server.isUnauthenticated(c):
		c.Close()
	default:
		if l.reads, l.bytesIn, c.starved = l.reads+1, l.bytesIn+n, false; shared {
			l.shared = l.shared[:len(l.shared)+n]
		}
	}
}

// wantedInput returns how much a connection's input should grow by, once it is full: no
// more than its request is known to lack, or the budget has left.
func (l *loop) wantedInput(c *conn) int {
	left := int(l.clientLimit-l.governor.Clients.Load()) / 2
	if c.starved && len(c.In.Pending) >= readSize {
		if lacking := c.parser.Lacking(c.In.Pending); lacking > 0 {
			return min(left, lacking+readSize)
		}
	}
	return left
}

// runRequests runs what the round's connections have received.
func (l *loop) runRequests() {
	for _, c := range l.round {
		c.parser.MaxBulk = l.settings.ProtoMaxBulkLen
		if c.arenaBuffer != nil && l.runnable(c) {
			l.runArenaBuffer(c)
		}
		// ahead is how much of the input is in the batch, and not yet run.
		for ahead, budget := 0, readSize; l.runnable(c) && budget > 0; {
			if ahead == 0 { // a refusal for size is final only here, where any AUTH before it has run
				c.parser.Unauthenticated = l.server.isUnauthenticated(c)
			}
			length, err := l.parse(c, ahead)
			switch {
			case length > 0:
				ahead, budget = ahead+length, budget-length
				if len(l.batch.requests) == batchSize {
					l.runBatch()
					ahead = 0
				}
			case err == nil:
				if c.starved = true; ahead == 0 {
					l.beginArenaBuffer(c)
				}
			case ahead > 0: // the requests before the bad one come first
				l.runBatch()
				ahead, c.parser = 0, c.parser.Restarted()
			default:
				c.Borrow().Error("ERR " + err.Error())
				c.seal(replog.Ticket{})
				c.leaving = true
			}
		}
	}
	l.runBatch()
	for _, c := range l.round {
		c.In.Keep()
	}
	l.shared = l.shared[:0]
}

// parse adds a connection's next request to the batch.
func (l *loop) parse(c *conn, ahead int) (length int, err error) {
	b, bytes := &l.batch, c.In.Pending[ahead:]
	start := len(b.args)
	if b.args, length, err = c.parser.Parse(bytes, b.args); length > 0 {
		b.requests = append(b.requests, engine.Request{Args: b.args[start:], Raw: bytes[:length], DB: c.client.DB})
		b.from = append(b.from, c)
	}
	return length, err
}

func (l *loop) runBatch() {
	b := &l.batch
	l.worker.Prepare(b.requests)
	for i, c := range b.from {
		if c.task != nil || c.leaving || c.released || l.backedUp(c) {
			c.reparse()
			continue
		}
		r, out := &b.requests[i], c.Borrow()
		c.In.Pending = c.In.Pending[len(r.Raw):]
		l.takePushes(c)
		start := len(out.Buf)
		if c.client.Traffic.In += int64(len(r.Raw)); len(r.Args) > 0 {
			c.client.Traffic.Commands++
			c.task = l.worker.Run(c.client, r, &out.Writer)
		}
		if c.task != nil {
			c.seal(c.task.Earlier)
			c.parked = len(r.Raw)
			l.park(c)
			continue
		}
		c.leaving = c.client.Leaving
		last := i+1 == len(b.from) || b.from[i+1] != c
		if lent := l.worker.TakeLent(); lent != nil {
			l.sendLent(c, lent)
		} else if len(out.Buf) >= largeOutput || last && out.Unsent() >= largeOutput || out.Overflowed {
			l.afterLarge(c, len(out.Buf)-start, last || out.Unsent() >= 2*largeOutput)
		} else if c.leaving || last || l.backedUp(c) {
			c.seal(l.worker.Ticket(c.client))
		}
	}
	b.requests, b.from, b.args = b.requests[:0], b.from[:0], b.args[:0]
	if l.worker.LogGroup(); l.server.engine.Log.Unflushed() >= flushSize {
		l.worker.FlushLog()
	}
}

// reparse forgets what was parsed beyond the requests that have run.
func (c *conn) reparse() { c.parser, c.starved = c.parser.Restarted(), false }
