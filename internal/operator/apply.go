package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/operator/exclusive"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
)

const (
	// watchInterval is the pause between two looks at a cluster that is in shape, or long in trouble.
	watchInterval = time.Second
	// maxFailures is how many runs of steps in a row may fail before any step is done.
	maxFailures = 3
	// maxRetryPause bounds the pause after a failure, which doubles from watchInterval.
	maxRetryPause = time.Minute
)

// Goal is the shape that Apply gives a cluster.
type Goal struct {
	// Replicas is the number in each shard.
	Shards, Replicas int
	// Addresses lead to the nodes, of which the first make up the shape. A host name stands for all that it resolves to.
	Addresses []string
}

func (g Goal) nodes() int { return g.Shards * (1 + g.Replicas) }

func (g Goal) check() error {
	switch {
	case g.Shards < 1 || g.Replicas < 0:
		return errors.New("a cluster needs --shards of 1 or more, and --replicas of 0 or more")
	case max(g.Shards, g.Replicas) > topology.MaxNodes || g.nodes() > topology.MaxNodes:
		return fmt.Errorf("a cluster has at most %d nodes", topology.MaxNodes)
	}
	for _, address := range g.Addresses {
		if err := remote.CheckAddress(address); err != nil {
			return err
		}
	}
	return nil
}

// lasting marks an obstacle that does not pass by itself.
type lasting struct{ error }

func (l lasting) Unwrap() error { return l.error }

// failure marks the error of a step.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// applying is a run of Apply or Watch.
type applying struct {
	*Operator
	Goal
	// told is the last line about the state of the cluster.
	told string
	// progressed is when a step last ended, or data or another run was last seen at work.
	progressed time.Time
	// failures counts the steps that have failed since one was done. failed is the last one's
	// error, and failedAt the version of the topology in which it began.
	failures int
	failed   error
	failedAt uint64
}

func (o *Operator) begin(goal Goal) (*applying, error) {
	err := goal.check()
	goal.Addresses = slices.Clone(goal.Addresses)
	for i, address := range goal.Addresses {
		goal.Addresses[i] = remote.Bracketed(address)
	}
	return &applying{Operator: o, Goal: goal, progressed: time.Now()}, err
}

// Apply brings a cluster to a shape from any state. It gives up once nothing has moved for the timeout.
func (o *Operator) Apply(ctx context.Context, goal Goal) error {
	a, err := o.begin(goal)
	for err == nil {
		switch err = a.reconcile(ctx); {
		case err == nil, o.DryRun, ctx.Err() != nil, errors.As(err, &lasting{}), a.failures >= maxFailures:
			return err
		case time.Since(a.progressed) > o.Timeout:
			return fmt.Errorf("gave up after %s, since %w", o.Timeout, err)
		}
		err = a.pause(ctx, err)
	}
	return err
}

// Watch is Apply for as long as ctx lasts. It reports what it cannot mend, and keeps trying.
func (o *Operator) Watch(ctx context.Context, goal Goal) error {
	a, err := o.begin(goal)
	if err != nil {
		return err
	}
	for {
		err, rest := a.reconcile(ctx), watchInterval
		if ctx.Err() != nil {
			return nil
		}
		if err == nil {
			a.progressed = time.Now().Add(rest)
		} else {
			_ = a.pause(ctx, err) // here and below: the next round sees the end
			o.Dialer.Close()      // or the clients of addresses that have gone would pile up
			if rest = 0; a.failed != nil {
				rest, a.failed = min(watchInterval<<min(a.failures-1, 8), maxRetryPause), nil
			}
		}
		_ = pulse.Sleep(ctx, rest)
	}
}

// pause waits for an obstacle to pass, and names it once that takes a while.
func (a *applying) pause(ctx context.Context, obstacle error) error {
	stuck := time.Since(a.progressed)
	if errors.As(obstacle, &failure{}) {
		a.tell("A step has failed: %v.", obstacle)
	} else if stuck > watchInterval || errors.Is(obstacle, errCopying) {
		a.tell("Waiting, since %v.", obstacle)
	}
	if errors.Is(obstacle, errCopying) {
		a.progressed, stuck = time.Now(), watchInterval
	}
	return pulse.Sleep(ctx, min(pollInterval+stuck/4, watchInterval))
}

func (a *applying) tell(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); line != a.told {
		a.told = line
		a.Report.Say("%s", line)
	}
}

// reconcile takes steps until none is left, and returns what still keeps the cluster from its shape.
func (a *applying) reconcile(ctx context.Context) error {
	s := a.assess(ctx)
	if len(s.steps) > 0 && !a.DryRun {
		release, err := exclusive.AwaitTurn(ctx, a.Dialer, s.reachable(), func() {
			a.tell("Waiting for another apply to end.")
			a.progressed = time.Now()
		})
		if err != nil {
			return lasting{err}
		}
		defer release()
		s = a.assess(ctx)
	}
	for ; len(s.steps) > 0; s = a.assess(ctx) {
		if a.failed != nil && s.Version == a.failedAt {
			return lasting{a.failed} // nothing has changed that could mend it
		}
		if err := a.takeSteps(ctx, s); err != nil || a.DryRun {
			return cmp.Or(err, s.obstacle)
		}
	}
	if s.obstacle != nil {
		return s.obstacle
	}
	if err := s.isSettled(); err != nil {
		return err
	}
	a.failures, a.failed = 0, nil
	a.tell("The cluster has %s.", a.describe())
	return nil
}
