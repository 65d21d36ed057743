package proxy

import (
	"cmp"
	"slices"
)

// chargeUnit is coarse, so that small requests do not write to the total.
const chargeUnit = 1 << 10

// charge accounts for what the client holds now.
func (c *client) charge() {
	size := 0
	if !c.closed {
		size = c.size() + c.buffered + c.early
		if c.transaction != nil {
			size += cap(c.transaction.data)
		}
	}
	if size &^= chargeUnit - 1; size != c.charged {
		c.loop.proxy.memory.Clients.Add(int64(size - c.charged))
		c.loop.charged.Add(int64(size - c.charged))
		c.charged = size
	}
}

// mustShed reports whether all clients hold too much, and this loop's the most. If
// another's do, that loop is woken.
func (l *loop) mustShed(limit int64) bool {
	if l.proxy.memory.Clients.Load() <= limit {
		return false
	}
	heaviest := slices.MaxFunc(l.proxy.loops, func(a, b *loop) int { return cmp.Compare(a.charged.Load(), b.charged.Load()) })
	if heaviest != l {
		heaviest.post(func() {})
	}
	return heaviest == l
}

// keepBudget slows clients down as memory gets scarce, and closes the largest until the others fit.
func (l *loop) keepBudget() {
	governor, limit := l.proxy.memory, l.proxy.settings.ClientMemoryLimit()
	if l.maxBuffered = maxBuffered; limit == 0 {
		// The replies to what has been sent cannot be held back, so room is kept for them.
		limit = governor.Budgets().Clients
		l.maxBuffered = int(min(max(limit/2/max(1, l.proxy.open.Load()), scarceBuffered), maxBuffered))
		if governor.Clients.Load() > limit/2 {
			l.maxBuffered = scarceBuffered
		}
	}
	if l.unused = int(limit - governor.Clients.Load()); l.unused >= 0 {
		return
	}
	var clients []*client
	for _, p := range l.peers {
		if p.client != nil {
			p.client.trim(0) // spare room goes before any client does
			p.client.charge()
			clients = append(clients, p.client)
		}
	}
	slices.SortFunc(clients, func(a, b *client) int { return cmp.Compare(b.charged, a.charged) })
	for _, c := range clients {
		if !l.mustShed(limit) {
			return
		}
		l.stats.overflows++
		l.proxy.options.Logger.Warn("closing the largest client, since all together passed maxmemory-clients", "client", c.remote, "bytes", c.charged)
		c.close()
	}
}
