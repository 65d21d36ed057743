package vm

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Of a Pool's limit, a run may always have one part in smallPart. Runs without
	// the turn may have one in sharedPart together. Those that wait for it
	// have taken a little more each, and from one in waitingPart no further run starts.
	smallPart   = 512
	sharedPart  = 16
	waitingPart = 4
	// turnPoll is how often a run looks whether its turn has come.
	turnPoll = 5 * time.Millisecond
	// stallTime without a step is taken to mean that the run with the turn waits for a
	// lock, which a run that waits for the turn may hold.
	stallTime = time.Second
)

// Pool is the memory that runs share. Large runs take turns, as all would on a server
// with one thread. The one with the turn is judged by its own size, so that it does
// not fail half way for what those that wait hold.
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
func (s *State) Join(p *Pool) { s.pool, s.MaxMemory, s.memory = p, p.limit(), gauge{} }

// AwaitRoom holds a run back, between Join and Run, while those that wait for the turn
// hold too much. If the run is ended meanwhile, it halts at its first step.
func (s *State) AwaitRoom() {
	if s.pool.total.Load() > int64(s.MaxMemory/waitingPart) {
		s.halt = s.retry(s.admit)
	}
}

// admit counts the run at once, or all that were held back would start together.
func (s *State) admit(stalled bool) bool {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	admitted := stalled || p.withoutTurn() <= s.MaxMemory/waitingPart
	if admitted {
		p.hold(&s.memory, s.MaxMemory/smallPart)
	}
	return admitted
}

// withoutTurn returns what the runs without the turn hold.
func (p *Pool) withoutTurn() int {
	if p.turn == nil {
		return int(p.total.Load())
	}
	return int(p.total.Load()) - p.turn.held
}

// Leave gives back what the last run held.
func (s *State) Leave() {
	if p, g := s.pool, &s.memory; g.held > 0 || g.hasTurn {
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
	if g.hasTurn {
		return size <= limit
	}
	more := size - g.held
	return size <= limit/smallPart || int(p.total.Load())+more <= limit && p.withoutTurn()+more <= shared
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
	granted, asked := false, 0
	err := s.retry(func(stalled bool) bool {
		asked++
		granted = s.ask(held, more, stalled)
		return granted || stalled
	})
	switch {
	case err != nil:
		return err
	case !granted:
		return ErrMemory
	case asked > 1 && s.memory.hasTurn:
		runtime.GC() // so that it takes the place of the last one's values
	}
	return nil
}

// retry rests until done, which is told whether the run with the turn has stalled.
func (s *State) retry(done func(stalled bool) bool) error {
	steps, stepped := s.pool.steps.Load(), time.Now()
	for !done(time.Since(stepped) > stallTime) {
		if err := s.Rest(turnPoll); err != nil {
			return err
		}
		if now := s.pool.steps.Load(); now != steps {
			steps, stepped = now, time.Now()
		}
	}
	return nil
}

func (s *State) ask(held, more int, stalled bool) (granted bool) {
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
	return granted
}

// pollHost is Poll that also shows those who wait for this run that it goes on.
func (s *State) pollHost() error {
	if s.memory.hasTurn {
		s.pool.steps.Add(1)
	}
	return s.Poll()
}
