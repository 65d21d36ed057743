package eviction

import (
	"sync/atomic"
	"time"
)

// Stopwatch adds up the time for which a condition holds. It is safe for concurrent use,
// and is only read while the condition stays as it is.
type Stopwatch struct {
	since atomic.Pointer[time.Time] // nil while it is stopped
	ended atomic.Int64              // the sum of the spans before
}

func (s *Stopwatch) set(running bool) {
	switch since := s.since.Load(); {
	case running && since == nil:
		s.since.CompareAndSwap(nil, new(time.Now()))
	case !running && since != nil && s.since.CompareAndSwap(since, nil):
		s.ended.Add(int64(time.Since(*since)))
	}
}

// Times returns the length of the present span, if there is one, and that of all.
func (s *Stopwatch) Times() (current, total time.Duration) {
	total = time.Duration(s.ended.Load())
	if since := s.since.Load(); since != nil {
		current = time.Since(*since)
	}
	return current, total + current
}

// Reset forgets the spans that have ended.
func (s *Stopwatch) Reset() { s.ended.Store(0) }
