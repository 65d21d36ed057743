package replication

import (
	"context"
	"sync/atomic"
	"time"

	"shoal/internal/broadcast"
	"shoal/internal/pulse"
)

// base tracks the time from when a full sync discards the node's files until
// new ones hold its data. Only the follower touches it or, when there is none,
// the holder of Engine.switching.
type base struct {
	missing atomic.Bool
	written broadcast.Signal
	// stop ends the goroutine that writes the new files, if there is one.
	stop func()
}

func (e *Engine) discardFiles() error {
	if e.base.stop != nil {
		e.base.stop()
		e.base.stop = nil
	}
	e.base.missing.Store(true)
	return e.Files.Discard()
}

// rebase starts writing new files if they are missing. It outlasts the link, so
// that a replica which resumes still gets them.
func (e *Engine) rebase() {
	if !e.base.missing.Load() || e.base.stop != nil {
		return
	}
	ctx, cancel := context.WithCancel(e.ctx)
	done := make(chan struct{})
	e.base.stop = func() { cancel(); <-done }
	e.workers.Go(func() {
		defer close(done)
		for {
			err := e.Files.Rebase(ctx)
			if err == nil {
				e.base.missing.Store(false)
				e.base.written.Fire()
				return
			}
			if ctx.Err() == nil {
				e.Logger.Error("cannot write the append-only file after a full sync; will try again", "error", err)
			}
			if pulse.Sleep(ctx, time.Second) != nil {
				return
			}
		}
	})
}
