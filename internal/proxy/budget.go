package proxy

import (
	"cmp"
	"slices"
)

// charge accounts for what the client holds now, if maxmemory-clients is set.
func (c *client) charge() {
	if c.loop.budget == 0 {
		return
	}
	size := 0
	if !c.closed {
		size = len(c.in.Pending) + c.buffered + c.unread()
		if c.transaction != nil {
			size += len(c.transaction.data)
		}
	}
	c.loop.charged, c.charged = c.loop.charged+size-c.charged, size
}

// keepBudget closes the largest clients until the others fit.
func (l *loop) keepBudget() {
	if l.charged <= l.budget {
		return
	}
	var clients []*client
	for _, p := range l.peers {
		if p.client != nil {
			clients = append(clients, p.client)
		}
	}
	slices.SortFunc(clients, func(a, b *client) int { return cmp.Compare(b.charged, a.charged) })
	for _, c := range clients {
		if l.charged <= l.budget {
			return
		}
		l.stats.overflows++
		l.proxy.options.Logger.Warn("closing the largest client, since all together passed maxmemory-clients", "client", c.remote, "bytes", c.charged)
		c.close()
	}
}
