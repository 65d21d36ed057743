package server

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"shoal/internal/command"
)

// chargeStep is how much a connection's output may grow within a round before
// it is charged for again.
const chargeStep = 64 << 10

// budget holds all loops' clients to maxmemory-clients together.
type budget struct {
	mu      sync.Mutex
	total   int64
	charges map[*conn]charge // of those that hold any memory
}

type charge struct {
	loop *loop
	size int
	// evicted connections no longer count, and wait for their loop to close them.
	evicted bool
}

// set records a connection's size, and returns those that must be closed: the
// largest, until the rest fit.
func (b *budget) set(l *loop, c *conn, size int, limit int64) map[*conn]*loop {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch old := b.charges[c]; {
	case old.evicted && size > 0:
		return map[*conn]*loop{c: l}
	case !old.evicted:
		b.total += int64(size - old.size)
	}
	if delete(b.charges, c); size > 0 {
		b.charges[c] = charge{loop: l, size: size}
	}
	if limit == 0 || b.total <= limit {
		return nil
	}
	victims := map[*conn]*loop{}
	largestFirst := func(x, y *conn) int { return cmp.Compare(b.charges[y].size, b.charges[x].size) }
	for _, victim := range slices.SortedFunc(maps.Keys(b.charges), largestFirst) {
		if held := b.charges[victim]; b.total > limit && !held.evicted {
			b.total -= int64(held.size)
			b.charges[victim], victims[victim] = charge{evicted: true}, held.loop
		}
	}
	return victims
}

// charge accounts for what a connection holds now, and may close it or others.
func (l *loop) charge(c *conn) {
	limit, size := l.settings.ClientMemoryLimit(), 0
	c.output.chargeAt = len(c.output.Buf) + chargeStep
	if limit > 0 && !c.released {
		size = heldBy(c, c.client.Status())
	}
	if size == c.charged {
		return
	}
	c.charged = size
	for victim, owner := range l.server.main().budget.set(l, c, size, limit) {
		if owner == l {
			l.evict(victim)
		} else {
			owner.post(func() { owner.evict(victim) })
		}
	}
}

func heldBy(c *conn, status command.Status) int {
	if status.NoEvict {
		return 0
	}
	size, _ := c.client.Pushes()
	size += cap(c.input.Own) + c.parked + status.QueuedBytes + status.WatchedBytes + c.client.Subscriber.Size()
	if c.parcel != nil {
		size += len(c.input.Pending)
	}
	// An output buffer is lent, and may be far larger than this client needs.
	return size + len(c.output.Buf)
}

func (l *loop) evict(c *conn) {
	if c.released {
		return
	}
	l.server.engine.Stats.EvictedClients.Add(1)
	l.server.logger.Warn("closing the largest client, since all together passed maxmemory-clients", "client", c.client.Remote, "bytes", c.charged)
	c.leaving = true // so that a batch under way skips it
	l.close(c)
}
