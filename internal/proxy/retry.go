package proxy

import (
	"cmp"
	"fmt"
	"iter"
	"strings"
	"time"

	"shoal/internal/engine"
	"shoal/internal/wire/resp"
	"shoal/internal/wire/slotmap"
	"shoal/slots"
)

const (
	// A request is sent again at once for quickTries, and then after pauses that grow to maxPause.
	quickTries = 2
	maxPause   = 100 * time.Millisecond
	lastChance = 20 * time.Millisecond
)

// setback is what a request remembers once it has had to wait.
type setback struct {
	deadline, notBefore time.Duration
	// tries counts the times that it was sent in vain.
	tries int
	// target, if set, is where a node has sent it.
	target string
	asking bool
	// cause is the latest refusal or failure.
	cause string
	// skipped means that it ended without having run.
	skipped bool
}

// hold keeps a request until resume can send it.
func (c *client) hold(r *request) {
	l := c.loop
	if r.state = held; r.setback == nil {
		r.setback = &setback{deadline: l.Now + r.patience()}
	}
	if r.lane.aside() {
		r.lane = masterLane
	}
	c.held++
	c.activate()
	c.revisit()
}

// retry holds a request that has not taken effect, or that has none.
func (c *client) retry(r *request, cause string) *setback {
	l := c.loop
	if r.traits&blocks != 0 && r.setback != nil && l.Now-r.setback.notBefore > time.Second {
		r.setback = nil // it has been waiting at a node since
	}
	c.hold(r)
	s := r.setback
	s.tries, s.cause, s.target, s.asking = s.tries+1, cause, "", false
	s.notBefore = l.Now + min(maxPause, time.Duration(max(0, s.tries-quickTries))*retryEvery)
	if s.tries > quickTries && r.began < c.expired {
		s.deadline = l.Now // it has waited out the timeout behind another
	}
	if r.ifLost == nil {
		r.release()
	}
	l.stats.retries++
	return s
}

// lose settles a request whose link has broken. exposed means that the node may have read all of it.
func (c *client) lose(r *request, k *link, exposed bool, cause string) {
	switch {
	case k.shut: // The client is going, and the node was asked to close.
	case !exposed || r.traits&writes == 0:
		c.retry(r, k.address+": "+cause)
		return
	default:
		c.loop.stats.unknown++
		c.loop.proxy.options.Logger.Debug("closing a client whose write may or may not have run", "client", c.remote, "node", k.address, "cause", cause)
	}
	r.state = lost
	if r.release(); r.traits&writes != 0 {
		c.noteWrite(r)
	}
	c.hangUp()
}

// bounce takes an error from a node, and reports whether the request is held to be sent again.
func (c *client) bounce(r *request, k *link, refusal resp.Frame) bool {
	text, l := string(refusal.Text()), c.loop
	code, rest, _ := strings.Cut(text, " ")
	switch {
	case !engine.IsSetback(text):
		return false
	case text == string(engine.ErrFenced):
		c.hold(r)
	case code == "CROSSSLOT":
		if !l.routes.Spans || k.lane == spanLane || r.traits&subscribes != 0 {
			return false
		}
		c.refer(r)
	case code == "MOVED" || code == "ASK":
		s, target := c.retry(r, text), redirection(rest, r, k)
		// A client's password goes only to the nodes of the map.
		if _, known := l.routes.Nodes[target]; known {
			s.target, s.asking = target, code == "ASK"
		}
		if code == "ASK" {
			l.stats.asked++
		} else {
			l.stats.moved++
		}
		if !s.asking {
			l.proxy.watcher.Nudge(k.address)
		}
	case code == "TRYAGAIN":
		c.retry(r, text)
	default:
		c.retry(r, text)
		l.proxy.watcher.Nudge("")
	}
	return true
}

// redirection returns the address in "SLOT HOST:PORT", or "" if that slot does not route the request.
func redirection(text string, r *request, from *link) string {
	number, endpoint, _ := strings.Cut(text, " ")
	slot, ok := resp.ParseInt([]byte(number))
	if !ok || slot != int64(r.slot) || r.traits&keyless != 0 || !strings.Contains(endpoint, ":") {
		return ""
	}
	return slotmap.Address(endpoint, from.address)
}

// resume sends the held requests, in their order. None of the client's may be on a link, unless it blocks.
func (c *client) resume() {
	l := c.loop
	if !l.routes.Spans {
		c.skipOvertaken()
	}
	stuck := map[slots.Slot]bool{}
	for i, goOn := 0, true; goOn && c.held > 0 && i < c.queue.size; i++ {
		if r := c.queue.at(i); r.state == held {
			goOn = c.resend(r, stuck)
		}
	}
	c.deliver()
}

// resend sends or ends a held request, or adds its slot to those that are stuck. It reports whether later ones may go.
func (c *client) resend(r *request, stuck map[slots.Slot]bool) bool {
	l, s := c.loop, r.setback
	if r.traits&anyMaster != 0 {
		r.slot = c.anySlot()
	}
	switch {
	case r.ifLost != nil && (s.tries > 0 || r.lease.closed):
		c.skip(r, r.ifLost)
		return true
	case s.tries > 0 && l.Now >= s.deadline:
		c.expire(r, s.cause)
		return true
	case r.traits&spans != 0 && len(stuck) > 0:
		return false
	case !stuck[r.slot] && l.Now >= s.notBefore:
		switch c.send(r) {
		case went:
			c.held--
			return true
		case mustWait:
			return false
		case noLink:
		}
	}
	if c.giveUp(r) {
		return true
	}
	stuck[r.slot] = true
	return r.unordered() || l.loose() && r.traits&spans == 0
}

// giveUp ends a request that could not be sent, if it is no use to wait.
func (c *client) giveUp(r *request) bool {
	l, address, s := c.loop, r.address(), r.setback
	if refusal := cmp.Or(r.as, c.identity).refusedBy(address, r.database()); refusal != nil {
		// A client whose password is no longer good logs in again when its connection closes.
		c.skip(r, refusal)
		c.leaving = c.leaving || r.as == nil && isLoginError(refusal)
		return true
	}
	cause, deadline := address+" does not take requests", s.deadline
	if o := l.outages[address]; o != nil {
		// Once a node has been out for the whole timeout, its requests wait only for one dial.
		cause, deadline = o.cause, min(deadline, max(o.since+l.proxy.options.Timeout, r.began+lastChance))
		if s.target != "" {
			s.target, s.asking = "", false
			return false
		}
	}
	if l.Now >= deadline {
		c.expire(r, cause)
	}
	return r.state == done
}

func (c *client) expire(r *request, cause string) {
	c.loop.stats.timeouts++
	c.expired = c.loop.Now
	c.skip(r, errorReply(fmt.Sprintf("TRYAGAIN The cluster did not take the command in %v, so it had no effect: %s", r.patience(), cause)))
}

// skip ends a held request that will not run.
func (c *client) skip(r *request, reply []byte) {
	c.held--
	r.setback.skipped = true
	c.finish(r, reply)
}

var replyOvertaken = errorReply("TRYAGAIN The command had no effect, and was not repeated because a later one on the same key has run")

// skipOvertaken ends the requests that a node without a fence refused just before it began to
// accept them, where sending them again would reorder the client's uses of a key.
func (c *client) skipOvertaken() {
	first := 0
	for first < c.queue.size && c.queue.at(first).state != held {
		first++
	}
	// ran says of each key that later requests have used whether one wrote it.
	var ran map[string]bool
	for i := c.queue.size - 1; i >= first; i-- {
		switch r := c.queue.at(i); {
		case r.traits&keyless != 0:
		case r.state == done && (r.setback == nil || !r.setback.skipped):
			if ran == nil {
				ran = map[string]bool{}
			}
			for _, key := range c.keysOf(r) {
				ran[string(key)] = ran[string(key)] || r.traits&writes != 0
			}
		case r.state == held && ran != nil:
			for _, key := range c.keysOf(r) {
				if wrote, used := ran[string(key)]; wrote || used && r.traits&writes != 0 {
					c.skip(r, replyOvertaken)
					break
				}
			}
		}
	}
}

// keysOf returns the keys of all the commands in a request.
func (c *client) keysOf(r *request) (keys [][]byte) {
	for spec, args := range c.commandsOf(r.data) {
		keys = spec.AppendKeys(keys, args)
	}
	return keys
}

// commandsOf yields the known commands in the data of a request.
func (c *client) commandsOf(data []byte) iter.Seq2[*engine.Spec, [][]byte] {
	return func(yield func(*engine.Spec, [][]byte) bool) {
		for rest := data; len(rest) > 0; {
			spec, args, size := c.firstCommand(rest)
			if size == 0 || spec != nil && !yield(spec, args) {
				return
			}
			rest = rest[size:]
		}
	}
}

// firstCommand parses a command that the proxy has taken before. spec is nil if the table lacks it.
func (c *client) firstCommand(data []byte) (spec *engine.Spec, args [][]byte, size int) {
	parser := c.parser.Restarted()
	parser.Unauthenticated = false
	if args, size, _ = parser.Parse(data, nil); size > 0 {
		if found, err := c.loop.proxy.table.Find(args); err == nil {
			spec = found
		}
	}
	return spec, args, size
}
