package memory

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/pulse"
)

// findEvery is how often the system is asked again, since a container can be resized.
const findEvery = 5 * time.Second

var owned atomic.Bool

// OwnProcess says that the process runs one Governor and nothing else, so that this
// may set the Go runtime's memory limit and pace, unless GOMEMLIMIT and GOGC do, and collect
// garbage whose source it does not know. A program that embeds a node keeps these to itself.
func OwnProcess() { owned.Store(true) }

// Governor keeps the budgets of a node or a proxy up to date. It is safe for concurrent use.
type Governor struct {
	// Clients and Scripts are the bytes that those hold now. They keep these counts.
	Clients, Scripts atomic.Int64
	_                [48]byte // keeps them from the line that each request reads

	budgets atomic.Pointer[Budgets]
	measure func() Use
	apply   func(*Budgets)
	hurried broadcast.Wakeup

	mu    sync.Mutex // orders reviews
	found Limit
}

// NewGovernor returns a governor that calls measure for each review, and apply with its result.
func NewGovernor(measure func() Use, apply func(*Budgets)) *Governor {
	g := &Governor{measure: measure, apply: apply, hurried: broadcast.NewWakeup(), found: find()}
	g.Review()
	return g
}

// Budgets returns those of the last review, at the cost of one atomic load.
func (g *Governor) Budgets() *Budgets { return g.budgets.Load() }

// Check refuses a limit under which the process cannot work, and logs any other.
func (g *Governor) Check(logger *slog.Logger) error {
	b := g.Budgets()
	if b.Limit.Bytes < Least {
		return fmt.Errorf("the memory limit (%s) leaves %d MiB, and Shoal needs %d: raise it", b.Limit.Source, b.Limit.Bytes>>20, Least>>20)
	}
	logBudgets(logger, "memory is limited", b)
	if limit := g.measure().MaxMemory; limit > b.Keys {
		logger.Warn("maxmemory does not fit in the memory limit, so a lower one applies", "maxmemory", limit, "applies", b.Keys)
	}
	return nil
}

func logBudgets(logger *slog.Logger, message string, b *Budgets) {
	logger.Info(message, "limit", b.Limit.Bytes, "source", b.Limit.Source, "keys", b.Keys, "clients", b.Clients, "scripts", b.Scripts, "heap", b.Heap)
}

// Review divides the limit again now.
func (g *Governor) Review() { g.review(readHeap()) }

func (g *Governor) review(h heap) Use {
	g.mu.Lock()
	defer g.mu.Unlock()
	use, limit := g.measure(), g.found
	if use.MaxProcess > 0 {
		limit = Limit{use.MaxProcess, Setting}
	}
	b := divide(limit, use, h.live)
	if old := g.Budgets(); old == nil || *old != b {
		g.budgets.Store(&b)
		g.apply(&b)
	}
	return use
}

// Hurry asks for a review before the next is due, and does not wait.
func (g *Governor) Hurry() { g.hurried.Send() }

// Run reviews the budgets and returns garbage to the system, until ctx ends.
func (g *Governor) Run(ctx context.Context, logger *slog.Logger) {
	c := collector{owned: owned.Load()}
	defer c.running.Wait()
	setsLimit := c.owned && os.Getenv("GOMEMLIMIT") == ""
	setsPace, p := c.owned && os.Getenv("GOGC") == "", pacer{percent: usualPercent}
	last, asked, heapLimit := g.Budgets(), time.Now(), int64(0)
	var warned time.Time
	for {
		now, h := time.Now(), readHeap()
		if now.Sub(asked) >= findEvery {
			found := find()
			g.mu.Lock()
			g.found, asked = found, now
			g.mu.Unlock()
		}
		use := g.review(h)
		b := g.Budgets()
		// Setting it stops the world, so small changes wait.
		if drift := b.Heap - heapLimit; setsLimit && max(drift, -drift) > b.Heap/32 {
			heapLimit = b.Heap
			debug.SetMemoryLimit(heapLimit)
		}
		if setsPace {
			p.pace(now, h, b, g.Hurry)
		}
		if b.Limit != last.Limit {
			logBudgets(logger, "the memory limit has changed", b)
		}
		if b.Short && now.Sub(warned) > time.Minute {
			warned = now
			logger.Warn("memory is nearly gone, so writes are refused; raise the limit, or look for a replica that lags",
				"limit", b.Limit.Bytes, "source", b.Limit.Source, "arena", use.Arena, "heap", h.live, "buffers", use.Buffers)
		}
		if last = b; c.due(now, h, use.Objects+use.Buffers+g.Clients.Load()+g.Scripts.Load(), b.Short) {
			c.collect()
		}
		select {
		case <-ctx.Done():
			return
		case <-pulse.Next(pulse.Period):
		case <-g.hurried:
		}
	}
}
