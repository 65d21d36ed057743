package replication

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"shoal/internal/base/pulse"
)

// A follower retries fast at first, because after a failover its new master
// refuses it until a lease has run out.
const (
	fastRetry    = 20 * time.Millisecond
	fastRetryFor = 3 * time.Second
	slowRetry    = 250 * time.Millisecond
	// failedSyncRetry follows a failure that another try is likely to repeat.
	failedSyncRetry = time.Second
	// While this node refuses what its master sends, that doubles up to longestRetry,
	// since each try may cost the master a snapshot.
	longestRetry = 2 * time.Minute
	dialTimeout  = 2 * time.Second
)

// LinkState is how far a replica's link to its master has come.
type LinkState int32

// The states.
const (
	Disconnected LinkState = iota
	Connecting
	Handshaking
	Syncing
	Connected
)

// String returns the name that ROLE gives the state.
func (s LinkState) String() string {
	return [...]string{"connect", "connecting", "handshake", "sync", "connected"}[s]
}

// follower is the replica's end of the link, across reconnections.
type follower struct {
	replicator *Replicator
	addr       string
	ctx        context.Context
	cancel     context.CancelFunc
	done       chan struct{}
	// takeover, if set, makes the first PSYNC end a FAILOVER, and gets its outcome.
	takeover chan<- error

	state atomic.Int32
	// heard and downSince are on the clock of uptime. downSince is 0 until the
	// link has been up.
	heard, downSince atomic.Int64
	// Of the snapshot in transit. syncSize is 0 if it was not announced.
	syncSize, syncRead atomic.Int64
}

func newFollower(repl *Replicator, addr string, takeover chan<- error) *follower {
	f := &follower{replicator: repl, addr: addr, takeover: takeover, done: make(chan struct{})}
	f.ctx, f.cancel = context.WithCancel(repl.ctx)
	return f
}

func (f *follower) stop() {
	f.cancel()
	<-f.done
}

func (f *follower) connected() bool { return LinkState(f.state.Load()) == Connected }

func (f *follower) enter(state LinkState) {
	was := LinkState(f.state.Swap(int32(state)))
	if was == Connected {
		f.downSince.Store(uptime())
	}
	if state == Connected {
		f.replicator.publishRole(asReplica)
	} else if was == Connected {
		f.replicator.publishRole(asStaleReplica)
	}
}

func (f *follower) run(writersGone <-chan struct{}) {
	defer close(f.done)
	f.replicator.Logger.Info("following a master", "master", f.addr)
	// What they log must be part of the state that this node asks to resume from.
	select {
	case <-writersGone:
	case <-f.ctx.Done():
		f.reportTakeover(f.ctx.Err())
		return
	}
	lastUp, lastError, refusedRetry := time.Now(), "", failedSyncRetry
	for {
		before := f.replicator.Log.End()
		err := f.connect()
		reached := LinkState(f.state.Load())
		f.enter(Disconnected)
		f.reportTakeover(err)
		if f.ctx.Err() != nil {
			return
		}
		if f.replicator.Log.End() != before {
			lastError, refusedRetry = "", failedSyncRetry
		}
		if reached == Connected {
			lastUp = time.Now()
		}
		// A master that has just joined or been promoted refuses until it has taken up its shard.
		expected := strings.Contains(err.Error(), "NOMASTERLINK") && time.Since(lastUp) < fastRetryFor
		if err.Error() != lastError && !expected {
			lastError = err.Error()
			f.replicator.Logger.Warn("no link to the master; will keep trying", "master", f.addr, "reason", err)
		}
		wait := slowRetry
		switch _, refused := errors.AsType[refusedSnapshotError](err); {
		case refused || errors.Is(err, errCannotApply):
			wait, refusedRetry = refusedRetry, min(2*refusedRetry, longestRetry)
		case reached == Syncing:
			wait = failedSyncRetry
		case time.Since(lastUp) < fastRetryFor:
			wait = fastRetry
		}
		if pulse.Sleep(f.ctx, wait) != nil {
			return
		}
	}
}

func (f *follower) reportTakeover(err error) {
	if f.takeover != nil {
		f.takeover <- err
		f.takeover = nil
	}
}
