package proxy

import (
	"cmp"
)

// charge accounts for what the client holds now.
func (c *client) charge() {
	size, _ := c.Size()
	if c.transaction != nil {
		size += c.transaction.size()
	}
	if s := c.sequel; s != nil {
		size += len(s.commands) + len(s.others) + cap(s.reply)
	}
	c.Charge(size+c.buffered+c.early, 0)
}

// clientLimit returns maxmemory-clients or its default.
func (p *Proxy) clientLimit() int64 {
	return cmp.Or(p.settings().ClientMemoryLimit(), p.memory.Budgets().Clients)
}

// keepBudget slows clients down as memory gets scarce, and closes the largest until the others fit.
func (l *loop) keepBudget() {
	p := l.proxy
	limit := p.clientLimit()
	if l.maxBuffered = maxBuffered; p.settings().ClientMemoryLimit() == 0 {
		// The replies to what has been sent cannot be held back, so room is kept for them.
		l.maxBuffered = int(min(max(limit/2/max(1, p.open.Load()), scarceBuffered), maxBuffered))
		if p.memory.Clients.Load() > limit/2 {
			l.maxBuffered = scarceBuffered
		}
	}
	if l.unused = int(limit - p.memory.Clients.Load()); l.unused < 0 && !l.makeRoom() {
		l.EvictLargest(limit)
	}
}

// makeRoom frees the spare room of the loop's clients, once a round, and reports whether all clients then fit.
func (l *loop) makeRoom() bool {
	if l.trimmed != l.Now {
		l.trimmed = l.Now
		for c := range l.allClients() {
			c.Trim(0)
			c.charge()
		}
	}
	return l.proxy.memory.Clients.Load() <= l.proxy.clientLimit()
}

func (c *client) Exempt() bool { return c.noEvict.Load() }

// Evict lets spare room go before any client does. One that has shrunk may no longer be among the largest.
func (c *client) Evict(weight int64) {
	if l := c.loop; !l.makeRoom() && c.Weight() >= weight {
		l.stats.overflows++
		l.proxy.options.Logger.Warn("closing the largest client, since all together passed maxmemory-clients", "client", c.remote, "bytes", c.Weight())
		c.Close()
	}
}
