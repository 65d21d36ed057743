package standby

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/operator/lag"
	"shoal/internal/operator/replay"
	"shoal/internal/topology"
)

const (
	watchInterval = time.Second
	// complaintInterval is the least time between two lines about a standby that takes no writes.
	complaintInterval = 5 * time.Second
	// maxCopies ends a run in which copying everything has not helped that often, within copiesWindow.
	maxCopies    = 5
	copiesWindow = time.Hour
)

var errLost = errors.New("the standby may have lost writes of its own, in a failover or a restart")

// term is a follower's time as the one that may write to the standby.
type term struct {
	*follower
	record topology.Standby
	writer *replay.Writer
	// reporters tell the source and the standby of the lag.
	reporters [2]*lag.Reporter
	// at is the position with the batch that is being gathered.
	at position
	// seen is the latest history of the standby that showed no loss.
	seen       atomic.Pointer[history]
	complained atomic.Int64
}

// runTerm feeds the standby until ctx ends, another takes its place or something needs the operator.
func (r *follower) runTerm(ctx context.Context, record topology.Standby) (err error) {
	t := &term{follower: r, record: record}
	address := r.cluster.Asked()
	t.reporters[0] = lag.Start(ctx, r.Dialer, address, lag.Source, record.SourceAddress)
	defer t.reporters[0].Stop()
	o := replay.Options{Receipt: topology.StandbyKey, Term: record.Term, Waiting: t.complain}
	if t.writer, err = replay.Open(ctx, r.Dialer, address, o); err != nil {
		return err
	}
	defer t.writer.Close()
	if t.at, err = parsePosition(t.writer.Note()); err != nil {
		return err
	}
	t.seen.Store(new(t.at.Seen))
	if t.at.Cursor.IsZero() {
		t.seen.Store(nil)
	}
	t.reporters[1] = lag.Start(ctx, r.Source, r.source, lag.Standby, record.Name, t.at.Nodes...)
	defer func() {
		if replay.IsFenced(err) || errors.Is(err, errChanged) { // Whoever has taken over reports anew.
			t.reporters[1].Leave()
		} else {
			t.reporters[1].Stop()
		}
	}()
	return t.feedAndMend(ctx)
}

// feedAndMend has everything copied again, in place, whenever the standby's data cannot be built on.
func (t *term) feedAndMend(ctx context.Context) error {
	for copies, since := 0, time.Now(); ; {
		err := t.feedWatched(ctx)
		if ctx.Err() != nil || !errors.Is(err, errLost) && !errors.Is(err, replay.ErrDiverged) && !errors.Is(err, replay.ErrOvertaken) {
			return err
		}
		if time.Since(since) > copiesWindow {
			copies, since = 0, time.Now()
		}
		if copies++; copies > maxCopies {
			return fmt.Errorf("%w\nEverything has been copied %d times within an hour, so this run ends. The cluster is still a standby", err, maxCopies)
		}
		t.Report.Say("Copying everything again, over what the standby has, since %v.", err)
		t.at = position{Afresh: true, Reached: t.at.Reached, Nodes: t.at.Nodes}
		t.seen.Store(nil)
		if err := t.writer.Resume(ctx); err != nil {
			return err
		}
		if err := t.commit(ctx, new(replay.Batch)); err != nil {
			return err
		}
	}
}

func (t *term) feedWatched(ctx context.Context) error {
	if err := t.inspect(ctx); err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer func() { end(nil); watching.Wait() }()
	watching.Go(func() {
		for pulse.Sleep(ctx, watchInterval) == nil {
			_ = t.cluster.Refresh(ctx) // The next one asks another node.
			if err := t.inspect(ctx); err != nil {
				end(err)
			}
		}
	})
	err := t.feed(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// inspect finds what no write would show, or none while the source is silent: that the term is over, or that the standby has lost writes.
func (t *term) inspect(ctx context.Context) error {
	now, err := readTopology(ctx, t.Dialer, t.cluster.Asked())
	if err != nil {
		return nil //nolint:nilerr // It is tried again.
	}
	if now.Standby.Term > t.record.Term {
		return errChanged
	}
	seen, later := t.seen.Load(), readHistory(ctx, t.Dialer, now, t.cluster.Map())
	if seen == nil {
		seen = &later
	} else if seen.lostBy(later) {
		return errLost
	}
	t.seen.Store(new(seen.then(later, now)))
	return nil
}

// commit applies a batch together with the position.
func (t *term) commit(ctx context.Context, b *replay.Batch) error {
	if seen := t.seen.Load(); seen != nil {
		t.at.Seen = *seen
	}
	if err := t.writer.Commit(ctx, b, t.at.String()); err != nil {
		return err
	}
	t.reportLag()
	return nil
}

// reportLag is for when the standby has all that the position counts.
func (t *term) reportLag() {
	var reached time.Time
	if t.at.Whole {
		reached = time.UnixMilli(t.at.Reached)
	}
	for _, r := range t.reporters {
		r.Reached(reached)
	}
}

func (t *term) complain(err error) {
	if now, last := time.Now().UnixNano(), t.complained.Load(); now-last > int64(complaintInterval) && t.complained.CompareAndSwap(last, now) {
		t.Report.Say("Waiting for the standby: %v.", err)
	}
}
