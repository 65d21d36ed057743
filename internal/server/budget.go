package server

import (
	"cmp"
	"slices"
	"sync"

	"shoal/internal/base/memory"
)

const (
	// maxBacklog is how much output makes a connection's requests wait. It keeps a
	// client that does not read from turning small requests into unbounded memory.
	maxBacklog = 64 << 20
	// scarceBacklog replaces it once clients have used half of their default budget, so
	// that those who pipeline are slowed down and not closed.
	scarceBacklog = 64 << 10
	// chargeUnit is coarse, so that small requests do not write to the total.
	chargeUnit = 1 << 10
)

// allowance is a loop's view of the budgets, for one round.
type allowance struct {
	governor *memory.Governor
	// clientLimit is maxmemory-clients or its default, and scarceAt the total from which
	// maxBacklog is lowered.
	clientLimit, scarceAt int64
	// maxBacklog never rises within a round, or a request could overtake one that was passed over.
	maxBacklog    int
	maxSpareBytes int
	// The budgets are reviewed early once the loop's traffic comes to reviewAt.
	traffic, reviewAt int
	// budgets is what the above were derived from.
	budgets *memory.Budgets
}

func (l *loop) readLimits() {
	e := l.server.engine
	if settings, budgets := e.Settings.Current(), e.Memory.Budgets(); settings != l.settings || budgets != l.budgets {
		l.settings, l.budgets, l.governor = settings, budgets, e.Memory
		l.clientLimit, l.scarceAt = budgets.Clients, budgets.Clients/2
		if limit := settings.ClientMemoryLimit(); limit > 0 {
			l.clientLimit, l.scarceAt = limit, limit
		}
		l.maxSpareBytes, l.reviewAt = int(min(maxBacklog/2, budgets.Clients/16)), int(budgets.Usable/128)
	}
	if l.maxBacklog = maxBacklog; l.governor.Clients.Load() > l.scarceAt {
		l.maxBacklog = scarceBacklog
	}
}

// noteTraffic keeps the budgets from falling behind a load that is heavy for the limit.
func (l *loop) noteTraffic(bytes int) {
	if l.traffic += bytes; l.traffic >= l.reviewAt {
		l.traffic = 0
		l.governor.Hurry()
	}
}

// budget knows all loops' connections, to find the largest.
type budget struct {
	mu    sync.Mutex
	loops map[*conn]*loop
}

func (b *budget) add(c *conn, l *loop) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.loops == nil {
		b.loops = map[*conn]*loop{}
	}
	b.loops[c] = l
}

func (b *budget) remove(c *conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.loops, c)
}

type victim struct {
	conn   *conn
	loop   *loop
	weight int64
}

// choose returns the connections that must be closed: the largest, until the rest
// may fit. A message is freed only with the last that holds it, so more may follow.
func (b *budget) choose(governor *memory.Governor, limit int64) []victim {
	b.mu.Lock()
	defer b.mu.Unlock()
	var all []victim
	leaving := int64(0)
	for c, l := range b.loops {
		if weight := c.charge.weight.Load(); c.charge.evicted.Load() {
			leaving += weight
		} else if weight > 0 {
			all = append(all, victim{c, l, weight})
		}
	}
	excess := governor.Clients.Load() - leaving - limit
	if excess <= 0 {
		return nil
	}
	slices.SortFunc(all, func(x, y victim) int { return cmp.Compare(y.weight, x.weight) })
	chosen := all[:0]
	for _, v := range all {
		if excess > 0 && !v.conn.client.Status().NoEvict {
			v.conn.charge.evicted.Store(true)
			chosen, excess = append(chosen, v), excess-v.weight
		}
	}
	return chosen
}

// charge accounts for what a connection holds now, and may close it or others.
func (l *loop) charge(c *conn) {
	own, shared := c.holds()
	own &^= chargeUnit - 1
	if own == c.charge.own && int64(own+shared) == c.charge.weight.Load() {
		return
	}
	if own > 0 && c.client.Status().NoEvict {
		own, shared = 0, 0
	}
	// In this order, others never take a connection that is leaving for a reason to close more.
	total := l.governor.Clients.Add(int64(own - c.charge.own))
	c.charge.own = own
	c.charge.weight.Store(int64(own + shared))
	if total <= l.scarceAt || c.released {
		return
	}
	if l.maxBacklog = scarceBacklog; total > l.clientLimit {
		l.evictLargest()
	}
}

// holds returns the memory that a connection takes by itself, and that of the messages that it shares.
func (c *conn) holds() (own, shared int) {
	if c.released {
		return 0, 0
	}
	if c.task == nil { // otherwise the client is the task's
		c.retained = c.client.Retained()
	}
	if c.client.HasPushes() {
		own, shared = c.client.PushMemory()
	}
	if c.arenaBuffer != nil {
		own += cap(c.input.Pending)
	}
	return own + cap(c.input.Own) + c.parked + c.retained + c.client.Subscriber.Size() + c.output.size(), shared + c.output.queue.Shared()
}

func (l *loop) evictLargest() {
	for _, v := range l.server.main().budget.choose(l.governor, l.clientLimit) {
		if v.loop == l {
			l.evict(v.conn)
		} else {
			v.loop.post(func() { v.loop.evict(v.conn) })
		}
	}
}

func (l *loop) evict(c *conn) {
	if c.released {
		return
	}
	l.server.engine.Stats.EvictedClients.Add(1)
	l.server.logger.Warn("closing the largest client, since all together passed maxmemory-clients",
		"client", c.client.Remote, "bytes", c.charge.weight.Load(), "limit", l.clientLimit)
	l.close(c)
}
