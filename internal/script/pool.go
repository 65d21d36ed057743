package script

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/script/lua"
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
	turn *share
}

// NewPool returns a pool that asks for its limit at the start of each run, and
// keeps the bytes that runs hold in total.
func NewPool(limit func() int, total *atomic.Int64) *Pool { return &Pool{limit: limit, total: total} }

// share is one run's part of a Pool.
type share struct {
	host    Host
	pool    *Pool
	limit   int
	held    int
	hasTurn bool
}

// join starts a run. leave must follow.
func (s *share) join(host Host) {
	p := host.Memory()
	*s = share{host: host, pool: p, limit: p.limit()}
}

// awaitRoom holds a run back at its start, while those that wait for the turn hold too much.
func (s *share) awaitRoom() error {
	if s.pool.total.Load() > int64(s.limit/waitingPart) {
		return s.retry(s.admit)
	}
	return nil
}

// admit counts the run at once, or all that were held back would start together.
func (s *share) admit(stalled bool) bool {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	admitted := stalled || p.withoutTurn() <= s.limit/waitingPart
	if admitted {
		p.hold(s, s.limit/smallPart)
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

// leave gives back what the run held.
func (s *share) leave() {
	if p := s.pool; s.held > 0 || s.hasTurn {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.hold(s, 0); s.hasTurn {
			p.turn, s.hasTurn = nil, false
		}
	}
	s.host = nil
}

func (p *Pool) hold(s *share, size int) {
	p.total.Add(int64(size - s.held))
	s.held = size
}

// fits reports whether the run may hold size now, if those without the turn may have shared together.
func (s *share) fits(size, shared int) bool {
	if s.hasTurn {
		return size <= s.limit
	}
	p, more := s.pool, size-s.held
	return more <= 0 || size <= s.limit/smallPart || int(p.total.Load())+more <= s.limit && p.withoutTurn()+more <= shared
}

// Allow implements lua.Host. Some of the bytes may be garbage, so it is more lenient
// than Await, which keeps collections apart.
func (s *share) Allow(size int) bool {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	fits := s.fits(size, 2*s.limit/sharedPart)
	if fits {
		p.hold(s, size)
	}
	return fits
}

// Await implements lua.Host.
func (s *share) Await(held, more int) error {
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
		return lua.ErrMemory
	case asked > 1 && s.hasTurn:
		runtime.GC() // so that it takes the place of the last one's values
	}
	return nil
}

// retry rests until done, which is told whether the run with the turn has stalled.
func (s *share) retry(done func(stalled bool) bool) error {
	// It adds up its rests and reads no clock, so that a freeze of the whole process is no stall.
	steps, rested := s.pool.steps.Load(), time.Duration(0)
	for !done(rested > stallTime) {
		if err := s.host.Rest(turnPoll); err != nil {
			return err
		}
		rested += turnPoll
		if now := s.pool.steps.Load(); now != steps {
			steps, rested = now, 0
		}
	}
	return nil
}

func (s *share) ask(held, more int, stalled bool) (granted bool) {
	p, shared := s.pool, s.limit/sharedPart
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hold(s, held); stalled {
		shared = s.limit
	}
	if p.turn == nil && !s.fits(held+more, shared) {
		p.turn, s.hasTurn = s, true
	}
	if granted = s.fits(held+more, shared); granted {
		p.hold(s, held+more)
	}
	return granted
}

// Poll implements lua.Host. It also shows those who wait for this run that it goes on.
func (s *share) Poll() error {
	if s.hasTurn {
		s.pool.steps.Add(1)
	}
	return s.host.Poll()
}
