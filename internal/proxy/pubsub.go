package proxy

import (
	"maps"
	"slices"
	"strings"

	"shoal/internal/engine"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// homeSlot is the slot whose master gets every PUBLISH and SUBSCRIBE, from any
// proxy. So messages keep their order, and the counts of subscribers are whole.
const homeSlot slots.Slot = 0

// kind is the prefix that a kind of subscription has in commands and messages.
type kind string

const (
	channel      kind = ""
	pattern      kind = "p"
	shardChannel kind = "s"
)

type subscription struct {
	kind kind
	name string
}

// subscriber is what a client listens to. The proxy keeps the list, so that it can
// subscribe again wherever the channels go.
type subscriber struct {
	// subscriptions holds, for each, the links on which a node has confirmed it.
	subscriptions map[subscription][]*link
	counts        map[kind]int
	links         map[string]*link // by address
	// pending is not nil during a command that subscribes, and holds what that adds.
	pending map[subscription]bool
	// repairing means that resubscribe has requests under way, and unsettled that it must run again.
	repairing, unsettled bool
}

func pubsubVerbs() map[string]verb {
	atHome := func(c *client, call call) error {
		c.submit(c.request(call.raw, homeSlot, call.traits|keyless))
		return nil
	}
	verbs := map[string]verb{
		"publish":         {run: atHome, traits: writes | publishes, queued: true},
		"pubsub|channels": {run: atHome}, "pubsub|numsub": {run: atHome}, "pubsub|numpat": {run: atHome},
		"spublish": {traits: writes | publishes, queued: true, run: func(c *client, call call) error {
			c.forwardTo(slots.Of(call.args[1]), call)
			return nil
		}},
	}
	for _, k := range []kind{channel, pattern, shardChannel} {
		verbs[string(k)+"subscribe"] = verb{alone: true, listening: true, run: func(c *client, call call) error { return c.subscribe(k, call.args[1:]) }}
		verbs[string(k)+"unsubscribe"] = verb{alone: true, listening: true, run: func(c *client, call call) error { c.unsubscribe(k, call.args[1:]); return nil }}
	}
	return verbs
}

// places returns a slot of each shard where a subscription must be. Each master
// announces only its own keys, so keyspace notifications need them all.
func (s subscription) places(l *loop) []slots.Slot {
	switch {
	case s.kind == shardChannel:
		return []slots.Slot{slots.Of([]byte(s.name))}
	case s.kind == pattern && strings.HasPrefix(s.name, "__key"),
		strings.HasPrefix(s.name, "__keyspace@"), strings.HasPrefix(s.name, "__keyevent@"):
		return l.routes.Samples()
	}
	return []slots.Slot{homeSlot}
}

func (c *client) subscriberLink(address string) *link {
	links := c.subscriber.links
	if k := links[address]; k == nil || k.closed {
		delete(links, address)
		if k = c.identity.dial(linkKey{address: address, lane: subscriberLane}); k != nil {
			k.listener, links[address] = c, k
		}
	}
	return links[address]
}

// enrol asks the nodes for subscriptions, at those of their places that pass a test.
// then gets the first error, or nothing. It is not called if there is nothing to ask.
func (c *client) enrol(wanted []subscription, needed func(subscription, slots.Slot) bool, then func(failure resp.Frame)) bool {
	var parts []*request
	for _, s := range wanted {
		for _, slot := range s.places(c.loop) {
			if needed(s, slot) {
				t := subscribes
				if s.kind != shardChannel {
					t |= keyless
				}
				parts = append(parts, c.request(resp.AppendCommand(nil, string(s.kind)+"subscribe", s.name), slot, t))
			}
		}
	}
	if len(parts) == 0 {
		return false
	}
	c.gather(func(j *join) {
		if failed := slices.IndexFunc(j.replies, resp.Frame.Failed); failed >= 0 {
			then(j.replies[failed])
		} else {
			then(nil)
		}
	}, parts...)
	return true
}

func (c *client) subscribe(k kind, names [][]byte) error {
	if c.subscriber == nil {
		c.subscriber = &subscriber{subscriptions: map[subscription][]*link{}, counts: map[kind]int{}, links: map[string]*link{}}
	}
	s := c.subscriber
	var wanted, added []subscription
	for _, name := range names {
		one := subscription{k, string(name)}
		if _, had := s.subscriptions[one]; !had {
			s.subscriptions[one], added = nil, append(added, one)
		}
		wanted = append(wanted, one)
	}
	// No message may come before the confirmations.
	s.pending = map[subscription]bool{}
	for _, one := range added {
		s.pending[one] = true
	}
	finish := func(failure resp.Frame) {
		if failure != nil {
			c.emit(failure)
			for _, one := range added {
				c.withdraw(one)
			}
			wanted = nil
		}
		for _, one := range wanted {
			if s.pending[one] {
				delete(s.pending, one)
				s.counts[k]++
			}
			c.confirm(k, "subscribe", []byte(one.name))
		}
		if s.pending = nil; s.unsettled || failure != nil {
			c.resubscribe()
		}
	}
	if !c.enrol(wanted, func(subscription, slots.Slot) bool { return true }, finish) {
		finish(errorReply(engine.ErrorText(errNoSlots)))
	}
	return nil
}

// confirm writes the reply for one name. Channels and patterns share a count.
func (c *client) confirm(k kind, action string, name []byte) {
	w, count := c.compose(), 0
	if s := c.subscriber; s != nil && k == shardChannel {
		count = s.counts[shardChannel]
	} else if s != nil {
		count = s.counts[channel] + s.counts[pattern]
	}
	w.Push(3)
	w.BulkString(string(k) + action)
	if name == nil {
		w.Null()
	} else {
		w.Bulk(name)
	}
	w.Count(count)
	c.emit(w.Buf)
}

func (c *client) unsubscribe(k kind, names [][]byte) {
	s := c.subscriber
	if len(names) == 0 && s != nil {
		for one := range s.subscriptions {
			if one.kind == k {
				names = append(names, []byte(one.name))
			}
		}
	}
	for _, name := range names {
		if s != nil && c.withdraw(subscription{k, string(name)}) {
			s.counts[k]--
		}
		c.confirm(k, "unsubscribe", name)
	}
	if len(names) == 0 {
		c.confirm(k, "unsubscribe", nil)
	}
	if s != nil && len(s.subscriptions) == 0 {
		c.forgetSubscriptions()
	}
}

// withdraw ends a subscription without waiting for the nodes, and reports whether there was one.
func (c *client) withdraw(one subscription) bool {
	links, had := c.subscriber.subscriptions[one]
	delete(c.subscriber.subscriptions, one)
	for _, k := range links {
		k.withdraw(one)
	}
	return had
}

func (k *link) withdraw(one subscription) {
	if !k.closed {
		k.write(resp.AppendCommand(nil, string(one.kind)+"unsubscribe", one.name))
	}
}

func (c *client) forgetSubscriptions() {
	if s := c.subscriber; s != nil {
		c.subscriber = nil
		for _, k := range s.links {
			k.Close()
		}
	}
}

// resubscribe puts each subscription where the map wants it, and nowhere else.
// A client whose subscriptions cannot be restored is closed, so that it knows.
func (c *client) resubscribe() {
	s, m := c.subscriber, c.loop.routes
	switch {
	case s == nil || c.leaving:
		return
	case s.repairing || s.pending != nil:
		s.unsettled = true
		return
	case len(s.subscriptions) == 0:
		c.forgetSubscriptions()
		return
	}
	s.unsettled = false
	used := map[*link]bool{}
	for one, links := range s.subscriptions {
		places := one.places(c.loop)
		s.subscriptions[one] = slices.DeleteFunc(links, func(k *link) bool {
			// A shard channel goes when its node says so, which may be before the map does.
			if !k.closed && (one.kind == shardChannel && m.Nodes[k.address].Master || slices.ContainsFunc(places, func(slot slots.Slot) bool { return m.Master(slot) == k.address })) {
				used[k] = true
				return false
			}
			k.withdraw(one)
			return true
		})
	}
	for address, k := range s.links {
		if !used[k] {
			k.Close()
			delete(s.links, address)
		}
	}
	missing := func(one subscription, slot slots.Slot) bool {
		return !slices.ContainsFunc(s.subscriptions[one], func(k *link) bool { return one.kind == shardChannel || k.address == m.Master(slot) })
	}
	s.repairing = c.enrol(slices.Collect(maps.Keys(s.subscriptions)), missing, func(failure resp.Frame) {
		if s.repairing = false; failure != nil {
			c.leaving = true
		}
		c.resubscribe()
	})
	if s.repairing && c.queue.at(0).traits&blocks != 0 {
		c.queue.push(c.queue.pop()) // it may never end, and nothing else is ever queued with it
	}
}

// pushed takes a push from a node, and reports whether it is the reply to a request.
func (c *client) pushed(k *link, push resp.Frame) bool {
	s := c.subscriber
	_, parts := push.Members()
	event, one := string(parts.Next().Text()), subscription{name: string(parts.Next().Text())}
	action := event
	if event != "subscribe" && (strings.HasPrefix(event, "p") || strings.HasPrefix(event, "s")) {
		one.kind, action = kind(event[:1]), event[1:]
	}
	links, wanted := s.subscriptions[one]
	switch here := slices.Contains(links, k); {
	case action == "subscribe":
		if wanted && !here {
			s.subscriptions[one] = append(links, k)
		}
		return true
	case action == "unsubscribe" && here:
		// The slot has left. The node's answers to withdraw come when the link is no longer listed.
		s.subscriptions[one] = slices.DeleteFunc(links, func(other *link) bool { return other == k })
		c.loop.proxy.watcher.Nudge(k.address)
		c.resubscribe()
	case action == "message" && here && !s.pending[one]:
		if c.Put(push); !c.identity.resp3 {
			c.Out.Buf[len(c.Out.Buf)-len(push)] = '*'
		}
		c.activate()
	}
	return false
}
