package proxy

import (
	"slices"

	"shoal/internal/wire/resp"
)

// feed is the links on which nodes tell one client of things unasked: its messages, its
// invalidations, or what it monitors. Once it relies on a link, nothing sent on that is passed
// over in silence. If the link breaks, the client is given what came before and is closed.
type feed struct {
	client *client
	links  map[string]*link // by address
	// take gets what a node sends, and reports whether that is the reply to a request.
	take func(*link, resp.Frame) bool
	// opening, if set, is the command with which a new link starts.
	opening []string
	// shifted, if set, is called when the feed has stopped or begun to follow a master.
	shifted func()
	// ending means that the client is closed once each node has sent what it has.
	ending bool
}

func (c *client) newFeed(take func(*link, resp.Frame) bool) feed {
	return feed{client: c, links: map[string]*link{}, take: take}
}

// feeds returns those that the client has.
func (c *client) feeds() (all []*feed) {
	if c.subscriber != nil {
		all = append(all, &c.subscriber.feed)
	}
	if c.tracker != nil {
		all = append(all, &c.tracker.feed)
	}
	if c.monitor != nil {
		all = append(all, c.monitor)
	}
	return all
}

// push writes a message between two replies.
func (c *client) push(message []byte) {
	c.Put(message)
	c.activate()
}

// link returns the one to a node, which may still be connecting, or nil.
func (f *feed) link(address string) *link {
	k := f.links[address]
	if k == nil {
		if k = f.client.identity.dial(linkKey{address: address, lane: feedLane}); k != nil {
			k.feed, f.links[address] = f, k
		}
	}
	return k
}

// onMasters sends a command by the feed's link to each master, and calls then with the first error or nothing.
func (f *feed) onMasters(command []string, then func(failure resp.Frame)) {
	parts := f.client.forShards(resp.AppendCommand(nil, command...), subscribes)
	for _, r := range parts {
		r.feed = f
	}
	f.client.gather(func(j *join) { then(j.failure()) }, parts...)
}

// follow keeps a feed that has an opening on every master, and on no other node.
func (f *feed) follow() {
	masters := f.client.loop.masters
	for address, k := range f.links {
		if !slices.Contains(masters, address) {
			f.drop(k)
			f.shift()
		}
	}
	for _, address := range masters {
		if k := f.link(address); k != nil {
			k.relied = true
		} else {
			f.client.missed()
		}
	}
}

func (f *feed) shift() {
	if f.shifted != nil {
		f.shifted()
	}
}

// drop closes a link that has nothing more to tell.
func (f *feed) drop(k *link) {
	k.relied = false
	k.Close()
}

func (f *feed) close() {
	for _, k := range f.links {
		f.drop(k)
	}
}

// lost follows the end of a link.
func (f *feed) lost(k *link) {
	if delete(f.links, k.address); k.relied {
		f.client.missed()
	}
}

// missed closes a client that may not have been told something.
func (c *client) missed() {
	if c.cut {
		return
	}
	if t := c.tracker; t != nil {
		t.abandon()
	}
	c.loop.stats.gaps++
	c.hangUp()
}

// end is missed for a feed whose links still work, and may hold what came before.
func (f *feed) end() {
	if f.ending {
		return
	}
	f.ending = true
	for _, k := range f.links {
		if k.ready {
			k.ping()
		}
	}
	f.endIfDrained(nil)
}

// endIfDrained is given the link whose first reply has just come, if one has.
func (f *feed) endIfDrained(answered *link) {
	for _, k := range f.links {
		if k.inFlight.size > 1 || k.inFlight.size == 1 && k != answered {
			return
		}
	}
	f.client.missed()
}

// heard takes whatever a link brings, and reports whether that is the reply to a request.
func (f *feed) heard(k *link, frame resp.Frame) bool {
	reply := f.take(k, frame)
	if reply && f.ending {
		f.endIfDrained(k)
	}
	return reply
}

// ping asks for a reply that any user may have. It comes after all that the node has to tell so far.
func (k *link) ping(options ...string) {
	k.write(resp.AppendCommand(nil, k.hello(options...)...))
	k.expect(&request{client: nobody})
}

// changeLogin gives the links to the client's new identity, without a gap.
func (f *feed) changeLogin() {
	id := f.client.identity
	for _, k := range f.links {
		other := id.user != k.identity.user || id.password != k.identity.password
		if k.identity = id; other && id.named && (k.ready || k.greetings > 0) {
			k.ping("AUTH", id.user, id.password)
		}
	}
}

// reviewFeeds follows a new map.
func (c *client) reviewFeeds() {
	if c.subscriber != nil {
		c.subscriber.review()
	}
	for _, f := range c.feeds() {
		if f.opening != nil && !c.cut {
			f.follow()
		}
	}
}

func (c *client) forgetFeeds() {
	for _, f := range c.feeds() {
		f.close()
	}
	c.subscriber, c.tracker, c.monitor = nil, nil, nil
}
