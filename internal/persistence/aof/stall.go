package aof

import (
	"context"
	"errors"
	"sync/atomic"

	"shoal/internal/base/pulse"
	"shoal/internal/persistence/disk"
	"shoal/internal/replication/replog"
)

// The bounds on the log that waits in memory for the disk.
const (
	// A master pauses writes above pauseAbove.
	pauseAbove = 64 << 20
	// A replica cannot, so above maxUnwritten it gives up on the file.
	maxUnwritten = 256 << 20
)

var errBacklog = errors.New("too much of the log could not be written")

// watch keeps a disk that stalls from stalling more than the replies that wait for
// it. A write that has got nowhere in a tick loses its event loop, and writeAside
// does the writing until the disk is quick again.
func (a *appender) watch(ctx context.Context) {
	var steps uint64
	var stuck atomic.Bool
	var stored, end replog.Position
	for pulse.Await(ctx, tick) == nil {
		state, before := a.owner.Monitor.Condition().State, steps
		steps = a.steps.Load()
		if c := a.inline.Load(); c == nil && !stuck.Load() && state != disk.Hung && state != disk.Slow {
			a.inline.Store(newCoroutine(a.flush))
		} else if c != nil && steps == before {
			if release := c.detach(); release != nil {
				a.inline.Store(nil)
				stuck.Store(true)
				a.running.Go(func() { release(); stuck.Store(false) })
				a.writeDue.Send()
			}
		}
		a.limitBacklog()

		now := replog.Position(a.stored.Load())
		if state != disk.Hung {
			a.setHung(nil)
		} else if now == stored && now < end && a.owner.Control.State().Replica {
			a.setHung(disk.ErrHung)
			a.giveUpReplies()
		}
		stored, end = now, a.owner.Log.End()
	}
	if c := a.inline.Load(); c != nil {
		c.stop()
	}
}

func (a *appender) writeAside(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.writeDue:
			a.flush()
		}
	}
}

func (a *appender) setHung(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	next := a.faults
	next.hung = err
	a.setFaults(next)
}

// limitBacklog bounds the log that waits for the disk, when no event loop does.
func (a *appender) limitBacklog() {
	a.mu.Lock()
	defer a.mu.Unlock()
	lag, replica := a.reader.Lag(), a.owner.Control.State().Replica
	behind := a.faults.fatal == nil && (a.faults.write != nil || a.inline.Load() == nil)
	if behind && replica && lag > maxUnwritten {
		a.breakDown(errBacklog)
	}
	// A write that fails gets an error, and does not wait.
	a.pauseWrites(behind && !replica && a.faults.write == nil && lag > pauseAbove)
}

func (a *appender) pauseWrites(pause bool) {
	if pause && a.resumeWrites == nil {
		a.resumeWrites = a.owner.Control.PauseWrites()
	} else if !pause && a.resumeWrites != nil {
		a.resumeWrites()
		a.resumeWrites = nil
	}
}
