package proxy

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"shoal/internal/engine"
	"shoal/internal/server/eventloop"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/resp"
	"shoal/internal/wire/transport"
)

const (
	// connectTimeout covers the dial and the greeting.
	connectTimeout = 2 * time.Second
	redialAfter    = 50 * time.Millisecond
	// outageMemory is how long a failure to connect counts, if no other follows it.
	outageMemory = 2 * connectTimeout
	// A node that owes a reply and has been silent for suspectAfter makes the proxy
	// look for a new map. If that takes its place away, it has deposedGrace to answer.
	suspectAfter = 200 * time.Millisecond
	deposedGrace = 500 * time.Millisecond
	// maxLinkOutput is how much a node may leave unread before requests for it are held.
	maxLinkOutput = 16 << 20
	// A link that is not in use is closed after linkIdle.
	linkIdle = time.Minute
)

// lane is what a link is for.
type lane uint8

const (
	masterLane lane = iota
	// replicaLane has sent READONLY, and cacheLane has tracking on.
	replicaLane
	cacheLane
	// loginLane carries only AUTH, so it does not matter whom it is logged in as.
	loginLane
	// selectLane carries only SELECT, so it does not matter which database it is in.
	selectLane
	// nodeLane carries commands about a node itself, which may be a replica.
	nodeLane
	// leaseLane carries one request at a time, and so does spanLane, for those on several slots.
	leaseLane
	spanLane
	// feedLane is for the links of a feed.
	feedLane
)

// aside reports whether the lane carries reads that have no order with a client's writes.
func (n lane) aside() bool { return n == replicaLane || n == cacheLane }

// link is a connection to a node.
type link struct {
	socket
	linkKey
	identity *identity
	// feed is set on the feedLane. relied means that its client must be told if the link ends.
	feed   *feed
	relied bool
	// id is the node's for the connection. retired means that it is not lent again.
	id      int64
	retired bool
	// shut means that nothing more is written: see closeWrite.
	shut     bool
	scanner  resp.Scanner
	inFlight queue
	// greetings counts the replies that must come before it is ready. No request
	// is sent until then, since a failed login would let it run as the default user.
	greetings int
	// The stream has this many bytes, of which the node may have read those up to exposed.
	written, exposed int64
	// mode holds from the byte modeFrom on. The node runs no request that is in flight and ends by fencedTo.
	mode               mode
	modeFrom, fencedTo int64
	waryUntil          time.Duration
	// heard is when the node last made progress, or began to owe a reply.
	heard time.Duration
	// deposed is when the map first ceased to have a use for it.
	deposed time.Duration
	// spare means that it waits among its identity's leases.
	ready, closed, spare, inUnsent bool
}

// outage is a run of failures to connect to a node. That of the address "" is of the slots that no node has.
type outage struct {
	since, last time.Duration
	cause       string
}

// noteOutage reports whether the failure is the first of its run.
func (l *loop) noteOutage(address string, since time.Duration, cause string) (first bool) {
	o := l.outages[address]
	if first = o == nil; first {
		o = &outage{since: since}
		l.outages[address] = o
	}
	o.last, o.cause = l.Now, cause
	return first
}

// dial returns a link that is connecting, or nil if it is too soon to try again.
func (id *identity) dial(key linkKey) *link {
	l, address := id.loop, key.address
	if o := l.outages[address]; o != nil {
		if l.proxy.watcher.Nudge(""); l.Now-o.last < redialAfter {
			return nil
		}
		o.last = l.Now
	}
	if id.refusedBy(address, key.db) != nil || l.stopAt != 0 {
		return nil
	}
	k := &link{socket: socket{loop: l}, identity: id, linkKey: key, heard: l.Now}
	l.links[k] = struct{}{}
	l.proxy.running.Go(func() {
		ctx, cancel := context.WithTimeout(l.proxy.closing, connectTimeout)
		defer cancel()
		arrival, err := transport.Dial(ctx, address, l.proxy.linkTLS())
		if !l.Post(func() { k.connected(arrival, err) }) && err == nil {
			arrival.Session.Close(arrival.FD)
		}
	})
	return k
}

func (k *link) connected(arrival transport.Arrival, err error) {
	if err == nil && k.closed {
		arrival.Session.Close(arrival.FD)
		return
	}
	if err == nil {
		err = k.Attach(k.loop.Loop, arrival, k)
	}
	if err != nil {
		k.fail(remote.Explain(k.address, err).Error())
		return
	}
	options := []string{"SETNAME", "shoal-proxy"}
	if k.identity.named {
		options = append(options, "AUTH", k.identity.user, k.identity.password)
	}
	k.greet(k.hello(options...)...)
	switch k.lane { //nolint:exhaustive // the others need no more
	case replicaLane:
		k.greet("READONLY")
	case cacheLane:
		k.greet("CLIENT", "TRACKING", "ON")
	}
	if k.feed != nil && k.feed.opening != nil {
		k.greet(k.feed.opening...)
	} else if k.identity.noTouch && k.feed == nil {
		k.greet("CLIENT", "NO-TOUCH", "ON")
	}
	if k.db != 0 {
		k.greet("SELECT", k.db.String())
	}
}

func (k *link) greet(args ...string) {
	k.greetings++
	k.write(resp.AppendCommand(nil, args...))
}

func (k *link) greeted(frame resp.Frame) {
	l := k.loop
	if frame.Failed() && k.lane != loginLane {
		k.identity.refuse(k, frame)
		return
	}
	if k.id == 0 {
		k.id = fieldOf(frame, "id").Int()
	}
	if k.greetings--; k.greetings > 0 {
		return
	}
	if l.outages[k.address] != nil {
		delete(l.outages, k.address)
		l.proxy.options.Logger.Info("a node answers again", "node", k.address)
	}
	if k.ready = true; k.relied {
		k.feed.shift()
	}
	k.adjust()
	l.retryHeld()
}

func (k *link) write(data []byte) {
	k.Put(data)
	k.written += int64(len(data))
	k.enlist()
}

// expect notes that a request has been written.
func (k *link) expect(r *request) {
	if k.inFlight.size == 0 {
		k.heard = k.loop.Now
	}
	k.inFlight.push(r)
	r.state, r.end = sent, k.written
}

func (k *link) enlist() {
	if !k.inUnsent {
		k.inUnsent, k.loop.unsent = true, append(k.loop.unsent, k)
	}
}

// closeWrite ends the stream after what has been written. The node then gives up a command that waits.
func (k *link) closeWrite() {
	if !k.shut {
		k.shut, k.retired, k.heard = true, true, k.loop.Now
		k.enlist()
	}
}

func (k *link) transmit() {
	if k.inUnsent = false; k.closed {
		return
	}
	wasFull := k.Full
	n, err := k.flush()
	if err == nil {
		err = k.Watch(true, k.Full)
	}
	if k.shut && k.Out.Unsent() == 0 {
		_ = unix.Shutdown(k.FD, unix.SHUT_WR) // if the node has gone, reading tells
	}
	if k.exposed += int64(n); k.Session != nil {
		k.exposed = k.written // TLS reports nothing as sent until all of its records are
	}
	if err != nil {
		k.fail(err.Error())
	} else if wasFull && n > 0 {
		k.heard = k.loop.Now
	}
}

func (k *link) Handle(e eventloop.Event) {
	if k.Full {
		k.enlist()
	}
	if !e.Readable && !e.Broken {
		return
	}
	n, err := k.receive()
	if n > 0 {
		k.heard = k.loop.Now
	}
	for err == nil && len(k.In.Pending) > 0 {
		if n, err = k.scanner.Next(k.In.Pending); n == 0 {
			break
		}
		frame := k.In.Pending[:n]
		k.In.Pending = k.In.Pending[n:]
		k.take(frame)
	}
	switch k.In.Keep(); {
	case err == nil && k.shut: // It counts as broken once both have closed, though a reply may be unread.
		if k.Ended {
			k.Close()
		}
	case err == nil && (k.Ended || e.Broken):
		k.fail("the node closed the connection")
	case err != nil:
		k.fail(err.Error())
	}
}

// take hands a reply to the request that it answers.
func (k *link) take(frame resp.Frame) {
	switch {
	case k.greetings > 0:
		k.greeted(frame)
		return
	case frame.Is('>') && k.lane == cacheLane:
		k.loop.invalidate(frame)
		return
	case k.feed != nil && !k.feed.heard(k, frame):
		return
	case k.inFlight.size == 0:
		k.fail(fmt.Sprintf("it sent %.80q unasked", []byte(frame)))
		return
	}
	r := k.inFlight.at(0)
	if frame.Failed() && r.client == nobody {
		k.fail(k.address + " answered: " + string(frame.Text()))
		return
	} else if frame.Failed() && engine.IsSetback(string(frame.Text())) {
		k.noteRefusal(r)
	}
	if r.skip > 0 {
		r.skipReply(frame)
		return
	}
	k.inFlight.pop()
	c := r.client
	if c.closed {
		if r.traits&writes != 0 {
			c.noteWrite(r)
		}
		return
	}
	if c.land(r); r.refusal != nil {
		frame = r.failedTransaction(frame)
	}
	if frame.Failed() {
		if text, ran := bytes.CutPrefix(frame[1:], []byte(engine.ScriptErrorMark)); ran {
			frame = append([]byte{'-'}, text...)
		} else if c.bounce(r, k, frame) {
			return
		}
	}
	if r.lane == cacheLane {
		frame = c.remember(r, frame)
	}
	if r.join != nil {
		r.served = k.address
	}
	c.finish(r, frame)
	c.deliver()
}

// skipReply takes the reply to a prefix, to ASKING, or to a leading command.
func (r *request) skipReply(frame resp.Frame) {
	if frame.Failed() && r.refusal == nil && r.skip <= r.leading {
		r.refusal = slices.Clone(frame)
	} else if frame.Failed() && r.prefix != nil && r.skip > r.leading && !engine.IsSetback(string(frame.Text())) {
		r.client.missed() // what follows is not tracked
	}
	r.skip--
}

// check ends a link that has been silent or idle for too long.
func (k *link) check() {
	l := k.loop
	k.adjust()
	silent := l.Now - k.heard
	node, known := l.routes.Nodes[k.address]
	switch wanted := known && (node.Master || k.lane == replicaLane || k.lane == nodeLane) && !(node.Failed && k.lane != masterLane); {
	case wanted:
		k.deposed = 0
	case k.deposed == 0:
		k.deposed = l.Now
	}
	switch {
	case !k.ready && silent > connectTimeout:
		k.fail(fmt.Sprintf("%s has not answered in %v", k.address, connectTimeout))
	case k.ready && k.inFlight.size == 0:
		if silent > linkIdle && (k.spare || k.lane < leaseLane) {
			k.Close()
		} else if k.feed != nil && silent > l.proxy.options.Timeout/2 {
			k.ping() // silence must not pass for there being nothing to tell
		}
	case k.deposed != 0 && min(silent, l.Now-k.deposed) > deposedGrace:
		k.fail(k.address + " has failed or lost its place, and does not answer")
	case k.ready && !k.shut && k.inFlight.at(0).traits&(patient|watches) == patient && k.inFlight.at(0).ifLost == nil:
	case silent > l.proxy.options.Timeout:
		k.fail(fmt.Sprintf("no reply in %v", l.proxy.options.Timeout))
	case silent > suspectAfter:
		l.proxy.watcher.Nudge("")
	}
}

// fail closes a link that the node has let down.
func (k *link) fail(cause string) {
	l := k.loop
	switch {
	case k.closed:
		return
	case k.ready:
		l.proxy.options.Logger.Debug("lost a connection to a node", "node", k.address, "cause", cause)
	case l.noteOutage(k.address, k.heard, cause):
		l.proxy.options.Logger.Warn("cannot connect to a node", "node", k.address, "cause", cause)
	}
	l.proxy.watcher.Nudge("")
	k.end(cause)
}

func (k *link) Sweep() { k.Trim(sharedInput) }

func (k *link) Close() { k.end("the proxy closed the connection") }

func (k *link) end(cause string) {
	if k.closed {
		return
	}
	if k.lane == cacheLane && k.ready {
		k.loop.cache.Clear()
	}
	k.closed, k.ready = true, false
	k.Disconnect()
	k.identity.forget(k)
	if delete(k.loop.links, k); k.feed != nil {
		k.feed.lost(k)
	}
	for k.inFlight.size > 0 {
		r := k.inFlight.pop()
		if c := r.client; !c.closed {
			c.land(r)
			c.lose(r, k, k.fencedTo < r.end && r.end <= k.exposed, cause)
			c.deliver()
		}
	}
}
