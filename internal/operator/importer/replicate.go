package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/replication/replog"
)

const (
	lagInterval  = time.Second
	pollInterval = 20 * time.Millisecond
	// drainPatience is how long a master may be out of reach after the stop.
	drainPatience = 15 * time.Second
	// pingSize is what an idle master adds to its offset, every pingInterval by default.
	pingSize     = len("*1\r\n$4\r\nPING\r\n")
	pingInterval = 10 * time.Second
)

var errStoppedEarly = errors.New("stopped before the copy was whole")

// replicate runs a follower for each shard until stop ends, drains them, and hands the target over.
func (im Import) replicate(stop context.Context, t *target, shards []*shard, keys int64) error {
	evictions, err := im.Dialer.WatchEvictions(stop, t.writer.Layout().Masters())
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(context.WithoutCancel(stop))
	reading, endReading := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer func() { endReading(); fail(nil); running.Wait() }()

	task := im.Report.Start("Copying", keys, "keys")
	followers := make([]*follower, len(shards))
	for i, s := range shards {
		f := &follower{target: t, shard: s, report: im.Report, copied: task.Add}
		followers[i] = f
		running.Go(func() {
			if err := f.run(ctx, reading); err != nil {
				fail(err)
			}
		})
	}
	for slices.ContainsFunc(followers, (*follower).lacksCopy) && ctx.Err() == nil {
		if pulse.Sleep(stop, pollInterval) != nil {
			fail(errStoppedEarly)
		}
	}
	if task.End(); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := evictions.Check(ctx); err != nil {
		return err
	}
	im.Report.Say("Following the source. To finish, stop its writers, then press Ctrl-C or send SIGTERM.")
	if err := im.showLag(ctx, stop, followers); err != nil {
		return err
	}

	im.Report.Say("Stopping: waiting for the source's last writes.")
	stopped := time.Now()
	for _, f := range followers {
		if err := f.drain(ctx); err != nil {
			return err
		}
	}
	endReading()
	if running.Wait(); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if slices.ContainsFunc(followers, (*follower).lacksCopy) {
		return errStoppedEarly
	}
	if err := evictions.Check(ctx); err != nil {
		return err
	}
	if err := im.handOver(ctx, t); err != nil {
		return err
	}
	im.Report.Say("Imported every write up to the stop. The cluster is ready for clients.")
	pings := int64(len(followers)*pingSize) * int64(1+time.Since(stopped)/pingInterval)
	if lag, err := totalLag(ctx, followers); err == nil && lag > pings {
		im.Report.Say("Warning: the source has changed since the stop, by %d bytes of writes or expiries that the cluster lacks.", lag)
	}
	return nil
}

// showLag reports each change of the lag until stop ends.
func (im Import) showLag(ctx, stop context.Context, followers []*follower) error {
	var last string
	for {
		lag, err := totalLag(ctx, followers)
		if isFatal(err) {
			return err
		}
		var writes int64
		for _, f := range followers {
			writes += f.writes.Load()
		}
		line := fmt.Sprintf("Lag: %d bytes, after %d writes", lag, writes)
		if err != nil {
			line = fmt.Sprintf("Lag: unknown (%v)", err)
		}
		if line != last && ctx.Err() == nil {
			im.Report.Say("%s", line)
			last = line
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-stop.Done():
			return nil
		case <-time.After(lagInterval):
		}
	}
}

var errNotLinked = errors.New("a master is not being followed yet")

func totalLag(ctx context.Context, followers []*follower) (total int64, err error) {
	for _, f := range followers {
		head, err := f.head(ctx)
		if err != nil {
			return 0, err
		}
		lag, known := f.behind(head)
		if !known {
			return 0, errNotLinked
		}
		total += lag
	}
	return total, nil
}

// drain waits until the target holds all that the shard's master holds now.
func (f *follower) drain(ctx context.Context) error {
	var goal replog.Mark
	for answered := time.Now(); ctx.Err() == nil; _ = pulse.Sleep(ctx, pollInterval) {
		switch head, err := f.head(ctx); {
		case isFatal(err):
			return err
		case err == nil:
			if answered = time.Now(); head.ID != goal.ID {
				goal = head
			}
		case time.Since(answered) > drainPatience:
			return fmt.Errorf("cannot tell whether the source's last writes have arrived: %w", err)
		}
		if lag, known := f.behind(goal); known && lag == 0 {
			return nil
		}
	}
	return context.Cause(ctx)
}
