package vm

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Of a Pool's limit, a run may always have one part in smallPart. Runs without
	// the turn may have one in sharedPart together.
	smallPart  = 512
	sharedPart = 16
	// turnPoll is how often a run looks whether its turn has come.
	turnPoll = 5 * time.Millisecond
	// stallTime without a step is taken to mean that the run with the turn waits for a
	// lock, which a run that waits for the turn may hold.
	stallTime = time.Second
)

// Pool is the memory that runs share: together they may hold what one may. Large
// runs take turns, as all would on a server with one thread, so that none fails half
// way for what another holds.
type Pool struct {
	limit func() int
	total *atomic.Int64
	// steps grows while the run with the turn works.
	steps atomic.Int64

	mu sync.Mutex // guards changes to total, and to each run's held
	// turn is the run that may be large, or nil.
	turn *gauge
}

// NewPool returns a pool that asks for its limit at the start of each run, and
// keeps the bytes that runs hold in total.
func NewPool(limit func() int, total *atomic.Int64) *Pool { return &Pool{limit: limit, total: total} }

// Join gives the next run its memory. Leave must follow.
func (s *State) Join(p *Pool) { s.pool, s.MaxMemory = p, p.limit() }

// Leave gives back what the last run held.
func (s *State) Leave() {
	if p, g := s.pool, &s.memory; g.held > 0 {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.hold(g, 0); g.hasTurn {
			p.turn, g.hasTurn = nil, false
		}
	}
}

func (p *Pool) hold(g *gauge, size int) {
	p.total.Add(int64(size - g.held))
	g.held = size
}

// fits reports whether a run may hold size now, if those without the turn may have shared together.
func (p *Pool) fits(g *gauge, size, limit, shared int) bool {
	total, large := int(p.total.Load())-g.held+size, 0
	if p.turn != nil {
		large = p.turn.held
	}
	return total <= limit && (g.hasTurn || size <= limit/smallPart || total-large <= shared)
}

// assume counts more bytes without a measurement, if they fit. They may be garbage
// soon, so it is more lenient than await, which keeps measurements apart.
func (s *State) assume(more int) bool {
	p, g := s.pool, &s.memory
	p.mu.Lock()
	defer p.mu.Unlock()
	fits := p.fits(g, g.held+more, s.MaxMemory, 2*s.MaxMemory/sharedPart)
	if fits {
		p.hold(g, g.held+more)
	}
	return fits
}

// await returns once a run that holds held bytes may take more, or with what ends it.
func (s *State) await(held, more int) error {
	if held+more > s.MaxMemory {
		return ErrMemory
	}
	steps, stepped := s.pool.steps.Load(), time.Now()
	for waited := false; ; waited = true {
		switch granted, final := s.ask(held, more, time.Since(stepped) > stallTime); {
		case granted:
			if waited && s.memory.hasTurn {
				runtime.GC() // so that it takes the place of the last one's values
			}
			return nil
		case final:
			return ErrMemory
		}
		if err := s.Rest(turnPoll); err != nil {
			return err
		}
		if now := s.pool.steps.Load(); now != steps {
			steps, stepped = now, time.Now()
		}
	}
}

func (s *State) ask(held, more int, stalled bool) (granted, final bool) {
	p, g, shared := s.pool, &s.memory, s.MaxMemory/sharedPart
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hold(g, held); stalled {
		shared = s.MaxMemory
	}
	if p.turn == nil && !p.fits(g, held+more, s.MaxMemory, shared) {
		p.turn, g.hasTurn = g, true
	}
	if granted = p.fits(g, held+more, s.MaxMemory, shared); granted {
		p.hold(g, held+more)
	}
	return granted, g.hasTurn || stalled
}

// pollHost is Poll that also shows those who wait for this run that it goes on.
func (s *State) pollHost() error {
	if s.memory.hasTurn {
		s.pool.steps.Add(1)
	}
	return s.Poll()
}
