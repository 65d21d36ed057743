package replication

import (
	"context"
	"sync/atomic"
	"time"
)

// signal wakes whoever waits for a change, and costs one load when nobody does.
type signal struct {
	next atomic.Pointer[chan struct{}]
}

// changed returns a channel that the next notify closes. Take it before reading
// the condition that is awaited.
func (s *signal) changed() <-chan struct{} {
	for {
		if c := s.next.Load(); c != nil {
			return *c
		}
		c := make(chan struct{})
		if s.next.CompareAndSwap(nil, &c) {
			return c
		}
	}
}

func (s *signal) notify() {
	if s.next.Load() == nil {
		return
	}
	if c := s.next.Swap(nil); c != nil {
		close(*c)
	}
}

// sleep waits for d, and reports whether ctx is still live.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// every calls do once a period until stop is called, which waits for it.
func every(period time.Duration, do func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for sleep(ctx, period) {
			do()
		}
	}()
	return func() { cancel(); <-done }
}
