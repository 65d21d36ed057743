package proxy

import (
	"slices"
	"strings"

	"shoal/internal/wire/resp"
	"shoal/slots"
)

// pubsubSlot is the slot whose master gets every PUBLISH and SUBSCRIBE, from any
// proxy. So messages keep their order, and the counts of subscribers are whole.
const pubsubSlot slots.Slot = 0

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

// subscriber is what a client listens to. It is not subscribed again where a channel
// goes, since it would miss the messages in between and not know: it is closed.
type subscriber struct {
	feed
	// subscriptions holds, for each, the links on which a node has confirmed it.
	subscriptions map[subscription][]*link
	counts        map[kind]int
	// pending is not nil during a command that subscribes or unsubscribes, and holds what that adds.
	// early has the messages for those, which must not come before the confirmations.
	pending map[subscription]bool
	early   []byte
	// leaving holds what that command ends.
	leaving map[subscription]bool
	// unsettled means that the map has changed during that command.
	unsettled bool
}

func pubsubVerbs() map[string]verb {
	toSubscribers := func(c *client, call call) error {
		c.submit(c.request(call.raw, pubsubSlot, call.traits|keyless))
		return nil
	}
	verbs := map[string]verb{
		"publish":         {run: toSubscribers, traits: writes | publishes, queued: true},
		"pubsub|channels": {run: toSubscribers}, "pubsub|numsub": {run: toSubscribers}, "pubsub|numpat": {run: toSubscribers},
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
	return []slots.Slot{pubsubSlot}
}

func (c *client) subscribe(k kind, names [][]byte) error {
	if len(c.loop.masters) == 0 {
		return errNoSlots
	}
	if c.subscriber == nil {
		c.subscriber = &subscriber{subscriptions: map[subscription][]*link{}, counts: map[kind]int{}}
		c.subscriber.feed = c.newFeed(c.subscriber.told)
	}
	s, t := c.subscriber, subscribes|keyless
	if s.pending = map[subscription]bool{}; k == shardChannel {
		t = subscribes
	}
	var wanted []subscription
	var parts []*request
	for _, name := range names {
		one := subscription{k, string(name)}
		if _, had := s.subscriptions[one]; !had {
			s.subscriptions[one], s.pending[one] = nil, true
		}
		wanted = append(wanted, one)
		for _, slot := range one.places(c.loop) {
			r := c.request(resp.AppendCommand(nil, string(k)+"subscribe", one.name), slot, t)
			r.feed, parts = &s.feed, append(parts, r)
		}
	}
	c.gather(func(j *join) { s.conclude(wanted, j.failure()) }, parts...)
	return nil
}

// conclude answers a command that subscribes.
func (s *subscriber) conclude(wanted []subscription, failure resp.Frame) {
	c := s.client
	if failure != nil {
		c.emit(failure)
		for one := range s.pending {
			c.withdraw(one)
		}
		wanted, s.early = nil, nil
	}
	for _, one := range wanted {
		if s.pending[one] {
			delete(s.pending, one)
			s.counts[one.kind]++
		}
		c.confirm(one.kind, "subscribe", []byte(one.name))
	}
	c.passOn(s.early)
	s.settle()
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
	if w.Count(count); c.sequel != nil {
		c.emit(w.Buf)
	} else {
		c.push(w.Buf) // CLIENT REPLY OFF does not hold it back
	}
}

// unsubscribe waits for the nodes, so that the client gets each message that has counted it, and no later one counts it.
func (c *client) unsubscribe(k kind, args [][]byte) {
	s, names := c.subscriber, make([][]byte, 0, len(args))
	for _, name := range args {
		names = append(names, append([]byte{}, name...))
	}
	if len(names) == 0 && s != nil {
		for one := range s.subscriptions {
			if one.kind == k {
				names = append(names, []byte(one.name))
			}
		}
	}
	if len(names) == 0 {
		names = [][]byte{nil}
	}
	var parts []*request
	if s != nil {
		s.pending, s.leaving = map[subscription]bool{}, map[subscription]bool{}
		for _, name := range names {
			if one := (subscription{k, string(name)}); name != nil && !s.leaving[one] {
				s.leaving[one], parts = true, append(parts, s.withdrawals(one)...)
			}
		}
	}
	if len(parts) == 0 {
		c.confirmLeaving(k, names)
		return
	}
	c.gather(func(j *join) {
		if failure := j.failure(); failure != nil {
			c.emit(failure)
			names = nil
		}
		c.confirmLeaving(k, names)
	}, parts...)
}

// withdrawals returns the requests that end a subscription.
func (s *subscriber) withdrawals(one subscription) (parts []*request) {
	for _, k := range s.subscriptions[one] {
		if !k.closed {
			r := s.client.request(resp.AppendCommand(nil, string(one.kind)+"unsubscribe", one.name), pubsubSlot, subscribes|keyless)
			r.feed, r.node, parts = &s.feed, k.address, append(parts, r)
		}
	}
	return parts
}

func (c *client) confirmLeaving(k kind, names [][]byte) {
	s := c.subscriber
	for _, name := range names {
		if s != nil && name != nil && c.withdraw(subscription{k, string(name)}) {
			s.counts[k]--
		}
		c.confirm(k, "unsubscribe", name)
	}
	if s != nil {
		s.settle()
	}
}

// settle ends a command that subscribes or unsubscribes.
func (s *subscriber) settle() {
	if s.pending, s.leaving, s.early = nil, nil, nil; len(s.subscriptions) == 0 {
		s.client.forgetSubscriptions()
	} else if s.unsettled {
		s.review()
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
	c.subscriber.close()
	c.subscriber = nil
}

// review follows a new map. It closes a client whose messages may now go
// where it does not listen, and gives up the links that it no longer needs.
func (s *subscriber) review() {
	if s.unsettled = s.pending != nil; s.unsettled || s.ending {
		return
	}
	l, used := s.client.loop, map[*link]bool{}
	for one, links := range s.subscriptions {
		// A shard channel goes when its node says so, which may be before the map does.
		var wanted []string
		if one.kind == shardChannel && len(links) > 0 && l.routes.Nodes[links[0].address].Master {
			wanted = []string{links[0].address}
		} else {
			for _, slot := range one.places(l) {
				wanted = append(wanted, l.routes.Master(slot))
			}
		}
		for _, address := range wanted {
			if !slices.Contains(links, s.links[address]) {
				s.end()
				return
			}
			used[s.links[address]] = true
		}
	}
	for _, k := range s.links {
		if !used[k] {
			s.drop(k)
		}
	}
}

// told takes what a node sends.
func (s *subscriber) told(k *link, push resp.Frame) (reply bool) {
	if !push.Is('>') {
		return true
	}
	c := s.client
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
			s.subscriptions[one], k.relied = append(links, k), true
		}
		return true
	case action == "unsubscribe" && here && s.leaving[one]:
		s.subscriptions[one] = slices.DeleteFunc(links, func(other *link) bool { return other == k })
		return true
	case !here || c.cut:
	case action == "unsubscribe":
		// The slot has left. The node's answers to withdraw come when the link is no longer listed.
		c.loop.proxy.watcher.Nudge(k.address)
		c.missed()
	default:
		if !c.identity.resp3 {
			push[0] = '*'
		}
		if !s.pending[one] {
			c.passOn(push)
		} else if s.early = append(s.early, push...); len(s.early) > maxBuffered {
			c.missed()
		}
	}
	return false
}
