package server

import (
	"shoal/internal/base/memory"
)

const (
	// maxBacklog is how much output makes a connection's requests wait. It keeps a
	// client that does not read from turning small requests into unbounded memory.
	maxBacklog = 64 << 20
	// scarceBacklog replaces it once clients have used half of their default budget, so
	// that those who pipeline are slowed down and not closed.
	scarceBacklog = 64 << 10
)

// allowance is a loop's view of the budgets, for one round.
type allowance struct {
	governor *memory.Governor
	// clientLimit is maxmemory-clients or its default, and scarceAt the total from which
	// maxBacklog is lowered.
	clientLimit, scarceAt int64
	// maxBacklog never rises within a round, or a request could overtake one that was passed over.
	maxBacklog int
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
		l.MaxSpareBytes, l.reviewAt = int(min(maxBacklog/2, budgets.Clients/16)), int(budgets.Usable/128)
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

// charge accounts for what a connection holds now, and may close it or others.
func (l *loop) charge(c *conn) {
	if c.released || !c.Charge(c.holds()) {
		return
	}
	if total := l.governor.Clients.Load(); total > l.scarceAt {
		if l.maxBacklog = scarceBacklog; total > l.clientLimit {
			l.EvictLargest(l.clientLimit)
		}
	}
}

// holds returns the memory that a connection takes by itself, and that of the messages that it shares.
func (c *conn) holds() (own, shared int) {
	own, shared = c.Size()
	if c.task == nil { // otherwise the client is the task's
		c.retained = c.client.Retained()
	}
	if c.client.HasPushes() {
		pushes, messages := c.client.PushMemory()
		own, shared = own+pushes, shared+messages
	}
	if c.arenaBuffer != nil {
		own += cap(c.In.Pending)
	}
	return own + c.parked + c.retained + c.client.Subscriber.Size() + cap(c.held)*heldRepliesSize, shared
}

func (c *conn) Exempt() bool { return c.client.Status().NoEvict }

func (c *conn) Evict(weight int64) {
	l := c.loop
	l.server.port.Stats.EvictedClients.Add(1)
	l.server.logger.Warn("closing the largest client, since all together passed maxmemory-clients",
		"client", c.client.Remote, "bytes", weight, "limit", l.clientLimit)
	c.Close()
}
