package eventloop

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
)

// chargeUnit is coarse, so that small requests do not write to the total.
const chargeUnit = 1 << 10

// Client is a Conn that comes under maxmemory-clients.
type Client interface {
	Conn
	// Exempt reports whether it is spared. Any loop may ask.
	Exempt() bool
	// Evict closes it, as one of the largest at that weight. It may free memory in another way instead.
	Evict(weight int64)
}

// charge is what a client counts for. Other loops read it, but for own.
type charge struct {
	client Client
	// own is its part of the total. weight adds the messages that it shares.
	own    int
	weight atomic.Int64
	// chosen means that it waits for its loop to evict it.
	chosen atomic.Bool
}

// Charge records what a client holds now, and reports whether that has changed. It does nothing after Detach.
func (s *Socket) Charge(own, shared int) bool {
	c := &s.charge
	if own &^= chargeUnit - 1; !s.attached || own == c.own && int64(own+shared) == c.weight.Load() {
		return false
	}
	if own > 0 && c.client.Exempt() {
		own, shared = 0, 0
	}
	// In this order, others never take a client that is leaving for a reason to close more.
	s.loop.meter.Add(int64(own - c.own))
	c.own = own
	c.weight.Store(int64(own + shared))
	return true
}

// Weight returns the bytes that it was last charged for.
func (s *Socket) Weight() int64 { return s.charge.weight.Load() }

// Budget knows the clients of several loops, to find the largest. The zero value has none.
type Budget struct {
	mu      sync.Mutex
	clients map[*Socket]struct{}
}

func (b *Budget) add(s *Socket, client Client) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.clients == nil {
		b.clients = map[*Socket]struct{}{}
	}
	s.charge.client, b.clients[s] = client, struct{}{}
}

func (b *Budget) remove(s *Socket) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.clients, s)
}

type victim struct {
	*Socket
	weight int64
}

// choose returns the clients that must be closed: the largest, until the rest
// may fit. A message is freed only with the last that holds it, so more may follow.
func (b *Budget) choose(meter *atomic.Int64, limit int64) []victim {
	b.mu.Lock()
	defer b.mu.Unlock()
	var all []victim
	leaving := int64(0)
	for s := range b.clients {
		if weight := s.Weight(); s.charge.chosen.Load() {
			leaving += weight
		} else if weight > 0 {
			all = append(all, victim{s, weight})
		}
	}
	excess := meter.Load() - leaving - limit
	if excess <= 0 {
		return nil
	}
	slices.SortFunc(all, func(x, y victim) int { return cmp.Compare(y.weight, x.weight) })
	chosen := all[:0]
	for _, v := range all {
		if excess > 0 && !v.charge.client.Exempt() {
			v.charge.chosen.Store(true)
			chosen, excess = append(chosen, v), excess-v.weight
		}
	}
	return chosen
}

// EvictLargest evicts clients, on any loop of the budget, until the others fit in limit.
func (l *Loop) EvictLargest(limit int64) {
	for _, v := range l.budget.choose(l.meter, limit) {
		if v.loop == l {
			v.evict()
		} else {
			v.loop.Post(v.evict)
		}
	}
}

func (v victim) evict() {
	if v.attached {
		v.charge.client.Evict(v.weight)
		v.charge.chosen.Store(!v.attached)
	}
}
