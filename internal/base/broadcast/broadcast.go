// Package broadcast wakes those who wait for a condition, in a way that select can
// use, which sync.Cond's is not: a Signal wakes them all, and a Wakeup one worker.
// It imports nothing from the rest of Shoal.
package broadcast

import "sync/atomic"

// Signal is ready for use as it is. Firing costs one load while nobody waits.
type Signal struct {
	waiting atomic.Pointer[chan struct{}]
}

// Next returns a channel that the next Fire closes. Take it before reading the condition.
func (s *Signal) Next() <-chan struct{} {
	for {
		if waiting := s.waiting.Load(); waiting != nil {
			return *waiting
		}
		if fresh := make(chan struct{}); s.waiting.CompareAndSwap(nil, &fresh) {
			return fresh
		}
	}
}

// Fire wakes those who wait. Call it after changing the condition.
func (s *Signal) Fire() {
	if s.waiting.Load() == nil {
		return
	}
	if waiting := s.waiting.Swap(nil); waiting != nil {
		close(*waiting)
	}
}
