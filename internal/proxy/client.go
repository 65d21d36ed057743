package proxy

import (
	"cmp"
	"net/netip"
	"sync/atomic"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/engine"
	"shoal/internal/engine/clients"
	"shoal/internal/server/eventloop"
	"shoal/internal/wire/resp"
	"shoal/internal/wire/transport"
)

const (
	// A client's further requests wait while it has maxQueued unanswered, or while
	// those and the replies that it has not read take maxBuffered.
	maxQueued   = 1024
	maxBuffered = 16 << 20
	// scarceBuffered replaces that once clients have used half of their default budget.
	scarceBuffered = 256 << 10
	// firstReplySize is what a client's replies are taken to be until some have come.
	firstReplySize = 256 << 10
	// maxOutput closes a client unless client-output-buffer-limit gives a limit. Links
	// are shared, so the replies to what has been sent must be taken, whatever their size.
	maxOutput = 1 << 30
	// readAhead is how much input may wait for its turn before reading pauses.
	readAhead = 1 << 20
	// maxUnauthenticatedBuffers bounds the input and the output of a client that must still log in.
	maxUnauthenticatedBuffers = 1 << 20
)

// client is a connection from an application. Only its loop touches it.
type client struct {
	socket
	parser resp.Parser
	id     int64
	remote netip.AddrPort
	local  netip.AddrPort
	labels labels
	// identity is whom its requests run as. With parser.Unauthenticated, it may only log in.
	identity *identity
	db       database.ID

	// queue has the requests whose replies have not been written. They take
	// buffered bytes, and the replies that wait for their turn take early bytes.
	queue           queue
	buffered, early int
	// How many of the requests are held, are sent and do not block, are sent by another lane than the master's, and are unfinished writes.
	held, sent, aside, writing int
	turns
	// batch is when the first request whose reply is unsent was read, and batchAnswered when that came.
	batch, batchAnswered time.Duration
	// expired is when a request last ran out of time.
	expired time.Duration
	// replySize is about the size of its recent replies, at the larger end.
	replySize int
	// barrier stops further requests until the queue is empty.
	barrier bool

	transaction *transaction
	// sequel is set while the reply to EXEC is being put together.
	sequel     *sequel
	watch      *watch
	subscriber *subscriber
	tracker    *tracker
	monitor    *feed
	modes      modes
	written    written
	// last is its latest command, if that is known.
	last    *engine.Spec
	traffic clients.Traffic
	noEvict atomic.Bool

	created time.Duration
	// starved means that the input holds no whole request, and leaving that no more is run.
	starved, leaving, closed bool
	// cut means that no request is sent any more: see hangUp.
	cut bool
	// paused means that its next command waits for the end of CLIENT PAUSE.
	paused bool
	// The lists of the loop that it is on.
	inActive, inHolding bool
}

func (l *loop) admit(id int64, a transport.Arrival) {
	c := &client{socket: socket{loop: l}, id: id, remote: a.Remote, local: a.Local, created: l.Now, replySize: firstReplySize}
	c.parser.MaxBulk = l.proxy.settings().ProtoMaxBulkLen
	c.logOut()
	l.clients++
	l.proxy.clients.Store(id, c)
	if err := c.Attach(l.Loop, a, c); err != nil {
		l.proxy.options.Logger.Warn("cannot watch a client's connection", "client", a.Remote, "error", err)
		c.Close()
	}
	c.activate()
}

func (c *client) activate() {
	if !c.inActive {
		c.inActive, c.loop.active = true, append(c.loop.active, c)
	}
}

// revisit has the client activated within retryEvery.
func (c *client) revisit() {
	if !c.inHolding {
		c.inHolding, c.loop.holding = true, append(c.loop.holding, c)
	}
}

// hangUp closes the client after the replies that it can still be given in their order. That is
// how a server tells of an unknown outcome or a missed message, and clients know what to do then.
func (c *client) hangUp() {
	c.cut, c.leaving = true, true
	c.activate()
}

func (c *client) Handle(e eventloop.Event) {
	if e.Broken {
		c.Close()
		return
	}
	if c.activate(); !e.Readable {
		return
	}
	n, err := c.receive()
	if err != nil {
		c.Close()
		return
	}
	c.loop.stats.bytesIn += int64(n)
	c.starved, c.Active = false, c.loop.Now
	c.run()
	c.In.Keep()
}

func (c *client) runnable() bool {
	return !c.starved && !c.leaving && !c.paused && c.sequel == nil && !(c.barrier && c.queue.size > 0) && c.queue.size < maxQueued &&
		c.unread()+c.buffered+c.queue.size*c.replySize < c.loop.maxBuffered
}

// unread returns the size of the replies that the proxy holds for the client.
func (c *client) unread() int { return c.Out.Unsent() + c.early }

// run starts the requests in the input, for as long as there is room.
func (c *client) run() {
	for l := c.loop; c.runnable(); {
		c.barrier = false
		args, n, err := c.parser.Parse(c.In.Pending, l.args[:0])
		l.args = args
		switch {
		case err != nil:
			c.refuse(err)
			c.leaving = true
		case n == 0:
			c.starved = true
		case len(args) == 0 || c.begin(args, c.In.Pending[:n]):
			if !c.closed {
				c.In.Pending = c.In.Pending[n:]
				c.starved = len(c.In.Pending) == 0
			}
		default:
			c.barrier = true
		}
	}
}

// advance does all that can be done for the client at the end of a round.
func (c *client) advance() {
	if c.stopBlocking(); c.held > 0 && c.sent == 0 && !c.cut {
		c.resume()
	}
	c.proceed()
	c.runSequel()
	if c.tracker != nil {
		c.tracker.flush(false)
	}
	for again := !c.closed; again; again = !c.closed && c.runnable() {
		c.run()
		if c.closed {
			break
		}
		c.stopBlocking()
		var n int
		var err error
		if !c.corked() {
			n, err = c.flush()
		}
		if err == nil {
			err = c.Watch(!c.mustPause(), c.Full)
		}
		if c.loop.stats.bytesOut += int64(n); err != nil || c.finished() || c.overflows() {
			c.Close()
		}
	}
	c.inActive = false
	c.charge()
}

// mustPause reports whether further input should wait in the socket until nodes have answered.
func (c *client) mustPause() bool {
	switch {
	case c.queue.size == 0:
		return false
	case c.parser.Unauthenticated:
		// What follows a login may be of any size, which is known only once a node has answered.
		return len(c.In.Pending) >= leastRead
	}
	// One with unsent replies may read none until it has written all its requests.
	// One that is blocked must be seen to hang up.
	return len(c.In.Pending) > readAhead && !c.starved && !c.runnable() && !c.Full && !c.blocked()
}

// blocked reports whether its last request waits on a node for something to happen. It must have one.
func (c *client) blocked() bool {
	last := c.queue.at(c.queue.size - 1)
	return last.traits&blocks != 0 && last.state == sent
}

// stopBlocking ends the wait of a client that is going, which would take an element that nobody
// reads. Only the node knows whether it has taken one already, so that answers or closes the link.
func (c *client) stopBlocking() {
	if !c.leaving && !c.Ended || c.sequel != nil { // In a transaction nothing waits.
		return
	}
	for i := c.queue.size - 1; i >= 0 && c.queue.at(i).traits&blocks != 0; i-- {
		switch r := c.queue.at(i); {
		case r.state == sent:
			r.lease.closeWrite()
		case r.state == held && !c.cut && (r.setback.tries > 0 || c.loop.outages[r.address()] != nil):
			c.hangUp()
		}
	}
}

// finished reports whether a client that is going has nothing more to hear.
func (c *client) finished() bool {
	switch {
	case !c.leaving && !c.Ended:
		return false
	case c.queue.size > 0 && (!c.cut || c.queue.at(0).state == sent):
		return false
	}
	return c.Out.Unsent() == 0 && (c.leaving || c.starved)
}

func (c *client) overflows() bool {
	settings := c.loop.proxy.settings()
	input, output := len(c.In.Pending), int64(c.unread())
	limit := settings.ClientOutputBufferLimit.Normal
	if c.subscriber != nil || c.monitor != nil {
		limit = settings.ClientOutputBufferLimit.PubSub
	}
	limit.Hard = cmp.Or(limit.Hard, maxOutput)
	var reason string
	switch {
	case c.parser.Unauthenticated && input+c.unread() > maxUnauthenticatedBuffers:
		reason = "it has not logged in"
	case input > settings.ClientQueryBufferLimit:
		reason = "client-query-buffer-limit"
	case c.Exceeds(limit, output):
		reason = "client-output-buffer-limit"
	default:
		return false
	}
	c.loop.stats.overflows++
	c.loop.proxy.options.Logger.Warn("closing a client whose buffers are too large", "client", c.remote, "reason", reason, "input", input, "output", output)
	return true
}

func (c *client) Sweep() {
	idle := c.Idle()
	timeout := c.loop.proxy.settings().Timeout
	switch {
	case timeout > 0 && idle > timeout && c.queue.size == 0 && c.subscriber == nil && c.monitor == nil && !c.paused, c.overflows():
		c.Close()
	case idle >= eventloop.SweepEvery && c.queue.size == 0:
		c.Trim(0)
		c.queue, c.turns = queue{}, turns{}
	default:
		c.Trim(sharedInput)
	}
	if c.charge(); c.runnable() {
		c.activate() // it waited while memory was scarce
	}
}

// Close leaves the requests that are on shared links there, and their replies are dropped.
func (c *client) Close() {
	if c.closed {
		return
	}
	c.closed, c.leaving, c.cut, c.waiting = true, true, true, queue{}
	for c.queue.size > 0 {
		r := c.queue.pop()
		if r.returnPermit(); r.lease != nil {
			r.lease.Close()
		}
	}
	c.forgetWatch()
	c.forgetFeeds()
	c.identity.leave()
	c.Disconnect()
	c.loop.clients--
	c.loop.proxy.clients.Delete(c.id)
	c.loop.proxy.countClients(-1)
}

// compose returns an empty writer in the client's protocol, for answer or emit.
func (c *client) compose() *resp.Writer {
	w := &c.loop.writer
	w.Buf, w.RESP3 = w.Buf[:0], c.identity.resp3
	return w
}

// answer gives a reply of the proxy's own its turn.
func (c *client) answer(reply []byte) {
	if c.queue.size == 0 {
		c.noteBatch(c.loop.Now)
		c.emit(reply)
		return
	}
	r := c.newRequest(0, keyless)
	r.state, r.reply = done, append(r.reply, reply...)
	c.early += len(reply)
	c.queue.push(r)
}

// refuse answers with an error.
func (c *client) refuse(err error) { c.answer(errorReply(engine.ErrorText(err))) }

func errorReply(text string) []byte {
	var w resp.Writer
	w.Error(text)
	return w.Buf
}

// emit writes a reply whose turn has come.
func (c *client) emit(reply []byte) {
	if s := c.sequel; s != nil {
		s.reply = append(s.reply, reply...)
		return
	}
	if len(reply) > 0 && reply[0] == '-' {
		c.loop.stats.errors++
	}
	if c.modes&muted == 0 {
		c.Put(reply)
	}
}

var (
	replyOK     = []byte("+OK\r\n")
	replyQueued = []byte("+QUEUED\r\n")
)
