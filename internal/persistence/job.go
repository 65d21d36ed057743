package persistence

import (
	"context"
	"errors"
	"time"
)

// job is the state of one kind of background work, guarded by Files.mu.
type job struct {
	// cancel is nil unless a run is under way, and done closes when that ends.
	cancel    context.CancelFunc
	done      chan struct{}
	scheduled bool

	started, ended time.Time
	// took is the length of the last run that has ended.
	took time.Duration
	runs int64
	// failures counts those since the last success.
	failures int
	// err is the last of those.
	err error
}

func (j *job) running() bool { return j.cancel != nil }

func (j *job) begin(ctx context.Context) context.Context {
	ctx, j.cancel = context.WithCancel(ctx)
	j.done, j.scheduled, j.started = make(chan struct{}), false, time.Now()
	j.runs++
	return ctx
}

// end reports whether err is a failure, which being cancelled is not.
func (j *job) end(err error) (failed bool) {
	j.cancel()
	close(j.done)
	j.cancel, j.ended, j.took = nil, time.Now(), time.Since(j.started)
	if err == nil {
		j.failures, j.err = 0, nil
	} else if failed = !errors.Is(err, context.Canceled); failed {
		j.failures, j.err = j.failures+1, err
	}
	return failed
}

func (j *job) abort() {
	if j.running() {
		j.cancel()
	}
}

// rested reports whether the wait after a failure is over. It starts at a
// second and doubles up to longest.
func (j *job) rested(longest time.Duration) bool {
	return j.failures == 0 || time.Since(j.ended) >= min(time.Second<<min(j.failures-1, 20), longest)
}
