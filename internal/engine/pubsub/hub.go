// Package pubsub owns who listens to which channel, and gets messages to them:
// at once, after the gate, or from another node. It runs no commands, and
// imports only the log's gate and the packages below that.
package pubsub

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/glob"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/spool"
)

// Kind is a kind of subscription. Each has its own names.
type Kind uint8

// The kinds.
const (
	Channel Kind = iota
	Pattern
	Shard
	kinds
)

// Sink takes a client's messages, in both protocols. It must not wait.
type Sink interface {
	Share(resp2, resp3 *spool.Message)
}

// Subscriber is one client's subscriptions. The zero value has none. Its methods
// are safe on any goroutine.
type Subscriber struct {
	total  atomic.Int32
	counts [kinds]atomic.Int32
	size   atomic.Int64

	// The hub's lock guards these.
	sink   Sink
	places [kinds]map[string]int // in each name's audience
}

// Any reports whether there is a subscription of any kind.
func (s *Subscriber) Any() bool { return s.total.Load() > 0 }

// Count returns the number of subscriptions of a kind.
func (s *Subscriber) Count(kind Kind) int { return int(s.counts[kind].Load()) }

// Size returns about how much memory the subscriptions take.
func (s *Subscriber) Size() int { return int(s.size.Load()) }

// SubscriptionSize returns what one subscription adds to a Size.
func SubscriptionSize[T string | []byte](name T) int {
	const overhead = 128
	return overhead + len(name)
}

// Hub is a node's subscriptions and the messages that wait for them.
type Hub struct {
	// Dropped counts the messages that a full queue has lost.
	Dropped atomic.Int64

	peers atomic.Pointer[Peers]
	held  held

	mu          sync.RWMutex
	audiences   [kinds]map[string][]*Subscriber
	subscribers atomic.Int64
}

// NewHub returns a hub whose held messages wait at gate.
func NewHub(gate *replog.Gate) *Hub {
	return &Hub{
		held:      held{gate: gate, arrived: broadcast.NewWakeup()},
		audiences: [kinds]map[string][]*Subscriber{{}, {}, {}},
	}
}

// Subscribe has sink hear a name, unless s already does.
func (h *Hub) Subscribe(s *Subscriber, sink Sink, kind Kind, name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, found := s.places[kind][name]; found {
		return
	}
	if s.places[kind] == nil {
		s.places[kind] = map[string]int{}
	}
	audience := h.audiences[kind][name]
	s.sink, s.places[kind][name], h.audiences[kind][name] = sink, len(audience), append(audience, s)
	s.size.Add(int64(SubscriptionSize(name)))
	if s.counts[kind].Add(1); s.total.Add(1) == 1 {
		h.subscribers.Add(1)
	}
}

// Unsubscribe ends a subscription, if there is one. Nothing is pushed for it afterwards.
func (h *Hub) Unsubscribe(s *Subscriber, kind Kind, name string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.remove(s, kind, name)
}

// Leave ends all of a subscriber's subscriptions.
func (h *Hub) Leave(s *Subscriber) {
	for kind := range kinds {
		for _, name := range h.NamesOf(s, kind) {
			h.Unsubscribe(s, kind, name)
		}
	}
}

func (h *Hub) remove(s *Subscriber, kind Kind, name string) {
	place, found := s.places[kind][name]
	if !found {
		return
	}
	audience := h.audiences[kind][name]
	last := len(audience) - 1
	audience[last].places[kind][name] = place
	audience[place], audience[last] = audience[last], nil
	if h.audiences[kind][name] = audience[:last]; last == 0 {
		delete(h.audiences[kind], name)
	}
	delete(s.places[kind], name)
	s.size.Add(-int64(SubscriptionSize(name)))
	if s.counts[kind].Add(-1); s.total.Add(-1) == 0 {
		h.subscribers.Add(-1)
	}
}

// Dismiss ends the subscriptions to the shard channels that have left, and tells
// the subscribers.
func (h *Hub) Dismiss(left func(channel string) bool) {
	for _, name := range slices.DeleteFunc(h.Names(Shard, "*"), func(name string) bool { return !left(name) }) {
		h.dismiss(name)
	}
}

func (h *Hub) dismiss(channel string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var f frame
	for _, s := range slices.Clone(h.audiences[Shard][channel]) {
		h.remove(s, Shard, channel)
		f.dismissal(channel, s.Count(Shard))
		s.sink.Share(&f.shared2, &f.shared3)
	}
}

// NamesOf returns what a subscriber listens to, sorted.
func (h *Hub) NamesOf(s *Subscriber, kind Kind) []string {
	h.mu.RLock()
	names := slices.Collect(maps.Keys(s.places[kind]))
	h.mu.RUnlock()
	slices.Sort(names)
	return names
}

// Names returns the names that have subscribers and match a glob pattern.
func (h *Hub) Names(kind Kind, pattern string) []string {
	h.mu.RLock()
	names := slices.Collect(maps.Keys(h.audiences[kind]))
	h.mu.RUnlock()
	if pattern == "*" {
		return names
	}
	return slices.DeleteFunc(names, func(name string) bool { return !glob.Match(pattern, name) })
}

// Len counts the names that have subscribers.
func (h *Hub) Len(kind Kind) int {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return len(h.audiences[kind])
}

// Audience counts the subscribers of one name.
func (h *Hub) Audience(kind Kind, name []byte) int {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return len(h.audiences[kind][string(name)])
}

// Subscribers counts the clients that have a subscription.
func (h *Hub) Subscribers() int64 { return h.subscribers.Load() }
