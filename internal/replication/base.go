package replication

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/pulse"
	"shoal/internal/engine/admission"
)

// base tracks the time from when the node's files are discarded until new ones
// hold its data. The work on them runs aside, one job after another, so that no
// change of role waits for a disk.
type base struct {
	missing atomic.Bool // written under mu
	written broadcast.Signal
	// unloadable says that the files are still in use, and hold a record that has failed.
	unloadable atomic.Bool

	mu sync.Mutex
	// cancel and done are those of the last job, and writing says that it is a rebase.
	cancel  context.CancelFunc
	done    chan struct{}
	writing bool
	// resumeWrites is set while a master's writes wait for the files.
	resumeWrites func()
}

// replaceFileJob cancels the last job, and runs job after it. It needs base.mu.
func (repl *Replicator) replaceFileJob(job func(context.Context)) {
	b := &repl.base
	if b.cancel != nil {
		b.cancel()
	}
	ctx, cancel := context.WithCancel(repl.ctx)
	last, done := b.done, make(chan struct{})
	b.cancel, b.done = cancel, done
	repl.workers.Go(func() {
		defer close(done)
		if last != nil {
			<-last
		}
		job(ctx)
	})
}

// discardFiles starts to stop the files. The channel gets the outcome.
func (repl *Replicator) discardFiles() <-chan error {
	b, outcome := &repl.base, make(chan error, 1)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.missing.Store(true)
	b.writing = false
	repl.replaceFileJob(func(context.Context) { outcome <- repl.stopFiles() })
	return outcome
}

func (repl *Replicator) stopFiles() error {
	unloadable := repl.base.unloadable.Swap(false)
	err := repl.Files.Discard()
	if err != nil && unloadable {
		repl.base.unloadable.Store(true)
	}
	return err
}

// writeFiles is one attempt at a rebase, which would keep files that are in use.
func (repl *Replicator) writeFiles(ctx context.Context) error {
	if repl.base.unloadable.Load() {
		if err := repl.stopFiles(); err != nil {
			return err
		}
	}
	return repl.Files.Rebase(ctx)
}

// finishRebase replaces, as the node stops, files that the next start could not load.
func (repl *Replicator) finishRebase() {
	if _, whole := repl.History(); !whole || !repl.Diverged() || !repl.base.missing.Load() {
		return
	}
	if err := repl.writeFiles(context.Background()); err != nil {
		repl.Logger.Error("cannot replace the append-only file, which holds a write that failed here; the next start may find it damaged", "error", err)
	}
}

// rebase starts writing new files if they are missing. It outlasts the link, so
// that a replica which resumes still gets them.
func (repl *Replicator) rebase() {
	b := &repl.base
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.missing.Load() || b.writing {
		return
	}
	b.writing = true
	repl.replaceFileJob(func(ctx context.Context) {
		for ctx.Err() == nil && !repl.rebased(ctx, repl.writeFiles(ctx)) {
			_ = pulse.Sleep(ctx, time.Second)
		}
	})
}

// rebased takes the outcome of one attempt, and reports whether that is the last.
func (repl *Replicator) rebased(ctx context.Context, err error) bool {
	b := &repl.base
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case ctx.Err() != nil:
	case err == nil:
		b.missing.Store(false)
		repl.releaseWrites()
		b.written.Fire()
	default:
		repl.Logger.Error("cannot write the append-only file after a full sync; will try again", "error", err)
		if b.resumeWrites != nil {
			repl.Admission.RefuseWrites(admission.FilesMissing, "MISCONF The append-only file cannot be written since the last full sync. Check the log for the cause.")
		}
		return false
	}
	return true
}

// holdWritesForFiles makes a new master's writes wait until its files hold its
// data. Until then, a restart would lose whatever it had acknowledged.
func (repl *Replicator) holdWritesForFiles() {
	repl.rebase()
	b := &repl.base
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.missing.Load() && b.resumeWrites == nil {
		b.resumeWrites = repl.Admission.PauseWrites()
	}
}

// releaseWrites needs base.mu.
func (repl *Replicator) releaseWrites() {
	if b := &repl.base; b.resumeWrites != nil {
		repl.Admission.RefuseWrites(admission.FilesMissing, "")
		b.resumeWrites()
		b.resumeWrites = nil
	}
}
