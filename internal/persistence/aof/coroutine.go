package aof

import (
	"iter"
	"sync/atomic"
)

// coroutine runs work as if its caller did, and yet the caller can be freed while
// the work is stuck in a system call. Switching to it involves no scheduler.
// Handing each write to a goroutine would wake a thread, which costs more than
// the write.
//
// As with any iter.Pull, no goroutine that uses it may be locked to its thread.
type coroutine struct {
	next  func() (finished, ok bool)
	stop  func()
	yield func(finished bool) bool
	// working is set while the caller waits. Whoever clears it must yield.
	working atomic.Bool
	// freed is closed once the caller has gone on without the work.
	freed chan struct{}
}

func newCoroutine(work func()) *coroutine {
	c := &coroutine{freed: make(chan struct{})}
	c.next, c.stop = iter.Pull(func(yield func(bool) bool) {
		for c.yield = yield; ; {
			c.working.Store(true)
			if work(); !c.working.Swap(false) {
				<-c.freed // The two yields must not overlap, and returning is one.
				return
			}
			if !yield(true) {
				return
			}
		}
	})
	return c
}

// run does the work once, unless it is detached meanwhile. Then the coroutine is
// spent. Calls must not overlap.
func (c *coroutine) run() {
	if finished, _ := c.next(); !finished {
		close(c.freed)
	}
}

// detach returns nil if no work is under way. Otherwise release must be called:
// it lets run return, and itself returns when the work does.
func (c *coroutine) detach() (release func()) {
	if !c.working.Swap(false) {
		return nil
	}
	return func() { c.yield(false) }
}
