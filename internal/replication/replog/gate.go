package replog

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"shoal/internal/base/broadcast"
)

// Gate decides when a reply may leave: once every Hold has passed the last
// write that the command made or could have seen. The zero Gate is open.
type Gate struct {
	// shortfall is MaxInt64 less the lowest hold, so that zero means open.
	shortfall atomic.Int64
	era       atomic.Uint64

	mu sync.Mutex
	// lastReleased is what had been released when the present era began.
	lastReleased Position
	holds        []*Hold
	bells        []*Bell
	changed      broadcast.Signal
}

// Era counts the calls of Abandon.
type Era uint64

// Ticket is what a reply shows at the gate. The zero Ticket always passes.
type Ticket struct {
	// Era must have been read before the command ran.
	Era   Era
	After Position
}

// Verdict is the gate's answer to a Ticket.
type Verdict uint8

// The verdicts.
const (
	Held Verdict = iota
	Passed
	// Abandoned means that the outcome is unknown: no reply would be true, so
	// the connection must be closed.
	Abandoned
)

// ErrAbandoned is what Wait returns for an Abandoned ticket.
var ErrAbandoned = errors.New("the write's outcome is unknown")

// Era returns the present era.
func (g *Gate) Era() Era { return Era(g.era.Load()) }

// Released returns the lowest hold, or the highest Position if there is none.
func (g *Gate) Released() Position { return Position(math.MaxInt64 - g.shortfall.Load()) }

// Check says what is to become of a reply. It does not wait.
func (g *Gate) Check(t Ticket) Verdict {
	// Holds are released after Abandon, so read in the opposite order.
	released := g.Released()
	switch {
	case t.After == 0:
		return Passed
	case t.Era != g.Era():
		return g.checkOld(t)
	case t.After <= released:
		return Passed
	}
	return Held
}

func (g *Gate) checkOld(t Ticket) Verdict {
	g.mu.Lock()
	defer g.mu.Unlock()
	if t.Era+1 == g.Era() && t.After <= g.lastReleased {
		return Passed
	}
	return Abandoned
}

// Wait blocks until the ticket passes or is abandoned. The caller must have
// flushed the log.
func (g *Gate) Wait(ctx context.Context, t Ticket) error {
	var changed <-chan struct{}
	for {
		switch g.Check(t) {
		case Passed:
			return nil
		case Abandoned:
			return ErrAbandoned
		case Held:
		}
		if changed != nil {
			select {
			case <-changed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		changed = g.Changed()
	}
}

// Changed returns a channel that is closed when a verdict may next have changed.
func (g *Gate) Changed() <-chan struct{} { return g.changed.Next() }

// Abandon gives up on every reply that is held now. Call it after commands have
// stopped writing, and before releasing the holds that will never advance.
func (g *Gate) Abandon() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lastReleased = g.Released()
	g.era.Add(1)
	g.announce()
}

// Hold stands for one party that must have the log before replies leave: the
// append-only file, or a replica.
type Hold struct {
	gate *Gate
	at   Position // guarded by gate.mu
}

// Hold adds a party that has the log up to at.
func (g *Gate) Hold(at Position) *Hold {
	g.mu.Lock()
	defer g.mu.Unlock()
	h := &Hold{gate: g, at: at}
	g.holds = append(g.holds, h)
	g.settle()
	return h
}

// Advance records that the party has the log up to p. A hold never goes back.
func (h *Hold) Advance(p Position) {
	h.gate.mu.Lock()
	defer h.gate.mu.Unlock()
	if p > h.at {
		h.at = p
		h.gate.settle()
	}
}

// Release stops waiting for the party. It may be called more than once.
func (h *Hold) Release() {
	g := h.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	g.holds = slices.DeleteFunc(g.holds, func(other *Hold) bool { return other == h })
	g.settle()
}

func (g *Gate) settle() {
	lowest := Position(math.MaxInt64)
	for _, h := range g.holds {
		lowest = min(lowest, h.at)
	}
	before := g.Released()
	g.shortfall.Store(int64(math.MaxInt64 - lowest))
	if lowest > before {
		g.announce()
	}
}

func (g *Gate) announce() {
	g.changed.Fire()
	for _, b := range g.bells {
		if b.armed.Load() && b.armed.Swap(false) {
			b.ring()
		}
	}
}

// Bell tells an event loop, which cannot wait on a channel, of the next change.
type Bell struct {
	gate  *Gate
	armed atomic.Bool
	ring  func()
}

// Bell registers ring, which must neither block nor use the gate.
func (g *Gate) Bell(ring func()) *Bell {
	g.mu.Lock()
	defer g.mu.Unlock()
	b := &Bell{gate: g, ring: ring}
	g.bells = append(g.bells, b)
	return b
}

// Arm makes the bell ring once, at the next change. Check tickets after arming.
func (b *Bell) Arm() { b.armed.Store(true) }

// Disarm saves the cost of a ring while the loop is awake.
func (b *Bell) Disarm() { b.armed.Store(false) }

// Close removes the bell. It does not ring after Close returns.
func (b *Bell) Close() {
	b.gate.mu.Lock()
	defer b.gate.mu.Unlock()
	b.gate.bells = slices.DeleteFunc(b.gate.bells, func(other *Bell) bool { return other == b })
}
