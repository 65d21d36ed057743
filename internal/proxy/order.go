package proxy

import "time"

// A client's requests take effect in the order sent. One may be sent while earlier ones
// are unanswered only by the same link, which a node runs in order, and only behind a fence,
// so that the node cannot refuse the one and run the next. Otherwise it waits for its turn.
// Reads wait too: one that overtook another could find a flag and miss what was written before it.
//
// Under the loose order, requests by other links go at once. Those of one slot still
// keep their order, since they share a link for as long as the map stays the same.

// turns is where a client's requests stand in that order.
type turns struct {
	// waiting has the requests that have yet to be sent for the first time.
	waiting queue
	// inTurn counts the requests on links that later ones must not overtake.
	inTurn int
	// via is the link that took the last of those, or nil if none may follow it, and era the loop's at the time.
	via *link
	era int64
}

// progress is what came of trying to send a request.
type progress uint8

const (
	went progress = iota
	// mustWait means that the client is activated when the request may go.
	mustWait
	// noLink means that no link can take it now.
	noLink
)

// loose reports whether only each key's requests keep their order. Nodes of an older release have no fence.
func (l *loop) loose() bool { return l.proxy.options.LooseOrder || !l.routes.Spans }

// unordered reports whether a request has no place in the order. So a verb that
// gathers keyless requests must be alone, if they depend on earlier ones or have an effect.
func (r *request) unordered() bool {
	return r.lane.aside() || r.traits&subscribes != 0 || r.join != nil && r.traits&keyless != 0
}

// mayFollow reports whether a request may take a link while others of the client are in turn.
func (c *client) mayFollow(k *link) bool {
	l := c.loop
	return c.via != nil && c.era == l.era && k.keepsOrder() && (k == c.via || l.loose())
}

// submit puts a request in the client's queue, and sends it if its turn has come.
func (c *client) submit(r *request) {
	if c.tracker != nil {
		c.tracker.mark(r)
	}
	c.queue.push(r)
	c.buffered += len(r.data)
	if r.traits&writes != 0 {
		c.writing++
	}
	if c.waiting.size > 0 || !c.start(r) {
		c.waiting.push(r)
	}
}

// proceed starts the waiting requests whose turn has come.
func (c *client) proceed() {
	for c.waiting.size > 0 && c.start(c.waiting.at(0)) {
		c.waiting.pop()
	}
}

// start sends or holds a request, or reports false if it must go on waiting.
func (c *client) start(r *request) bool {
	if c.cut || c.held > 0 && !c.loop.loose() && !r.unordered() {
		return false
	}
	result := noLink
	if c.held == 0 && r.setback == nil {
		result = c.send(r)
	}
	if result == noLink {
		c.hold(r)
	}
	return result != mustWait
}

// A server answers the requests that it has read together with one write. So does
// the proxy, unless their replies come to corkSize or take corkTime.
const (
	corkSize = 64 << 10
	corkTime = retryEvery
)

// corked reports whether the client's replies should wait for the rest of their batch.
func (c *client) corked() bool {
	l := c.loop
	if unsent := c.Out.Unsent(); unsent == 0 || unsent >= corkSize || c.queue.size == 0 || c.cut {
		return false
	}
	if next := c.queue.at(0); next.began != c.batch || next.traits&blocks != 0 || l.Now-c.batchAnswered >= corkTime {
		return false
	}
	c.revisit()
	return true
}

// noteBatch is called before the reply to a request that was read at that time is written.
func (c *client) noteBatch(read time.Duration) {
	if c.Out.Unsent() == 0 {
		c.batch, c.batchAnswered = read, c.loop.Now
	}
}
