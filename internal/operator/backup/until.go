package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/observe/status"
	"shoal/internal/operator/backup/history"
	"shoal/internal/operator/backup/moment"
	"shoal/internal/operator/feed"
)

// Latest stands for the last moment that a continuous backup has.
const Latest = "latest"

// findMoment reads the continuous backup in dir for the moment that the user has named.
// A chain with a fault before that moment gives way to another that has it too.
func (r Restore) findMoment(ctx context.Context, dir string, c choice) (*source, error) {
	var until time.Time
	if r.Until != "" && !strings.EqualFold(r.Until, Latest) {
		var err error
		if until, err = moment.Parse(r.Until, time.Now()); err != nil {
			return nil, fmt.Errorf("--until: %w", err)
		}
		until = until.Truncate(time.Microsecond)
	}
	chains, err := r.awaitMoment(ctx, dir, until)
	if err != nil {
		return nil, err
	}
	whole := sync.OnceValue(func() inventory { return examine(ctx, chains...) })
	if r.DryRun {
		whole().show(r.Report)
	}
	latest := until.IsZero()
	if latest {
		until = claimedBy(chains).Last()
		// Without its head, only a chain's records tell how far it goes.
		if i := slices.IndexFunc(chains, isFaulty); i >= 0 {
			until = whole().spans.Last()
			r.Report.Say("Warning: %v.", chains[i].Fault)
		}
	}
	var fault error
	for _, chain := range slices.Backward(chains) {
		if chain.Fault == nil && !chain.Spans.Has(until) {
			continue
		}
		s, err := r.sourceIn(ctx, chain, until, c)
		if err == nil {
			if latest {
				r.sayLater(ctx, chain, until)
			}
			return s, nil
		}
		fault = cmp.Or(fault, err)
	}
	spans := claimedBy(chains)
	switch {
	case ctx.Err() != nil, errors.Is(fault, history.ErrNewer):
		return nil, cmp.Or(ctx.Err(), fault)
	case fault != nil:
		spans = whole().spans
	case len(spans) == 0:
		return nil, fmt.Errorf("the backup in %s has %s: its first snapshot is not whole", dir, spellSpans(spans))
	case until.Before(spans[0].From):
		fault = errors.New("it is before the first snapshot")
	case until.After(spans.Last()):
		fault = fmt.Errorf("it is after the last moment, which --until %s takes", Latest)
	default:
		fault = errors.New("it falls in a gap")
	}
	if until.IsZero() {
		return nil, fmt.Errorf("%w; the backup has %s", fault, spellSpans(spans))
	}
	return nil, fmt.Errorf("cannot restore %s: %w; the backup has %s", moment.Format(until), fault, spellSpans(spans))
}

func isFaulty(c *history.Chain) bool { return c.Fault != nil }

// sayLater tells of the changes that some shards made after the last moment that all have reached.
func (r Restore) sayLater(ctx context.Context, chain *history.Chain, until time.Time) {
	later := 0
	_ = chain.Read(ctx, history.Visitor{Change: func(change *feed.Change) error { // A fault there only ends the count.
		if change.Time.After(until) {
			later++
		}
		return nil
	}})
	if later > 0 {
		r.Report.Say("Left out: %s, since the backup is not known to be whole after %s.", status.Count(later, "later change"), moment.Format(until))
	}
}

// awaitMoment lists the chains. If until has just passed, a backup that is running is given time to reach it.
func (r Restore) awaitMoment(ctx context.Context, dir string, until time.Time) ([]*history.Chain, error) {
	for began := time.Now(); ; {
		chains, err := history.List(dir)
		if err == nil && len(chains) == 0 {
			err = fmt.Errorf("the backup in %s has %s", dir, spellSpans(nil))
		}
		if err != nil {
			return nil, err
		}
		running := slices.ContainsFunc(chains, func(c *history.Chain) bool { return time.Since(c.Modified()) < drainPatience })
		if !running || !until.After(claimedBy(chains).Last()) || until.After(began) || time.Since(began) > r.Wait {
			return chains, nil
		}
		if err := pulse.Sleep(ctx, surveyPause); err != nil {
			return nil, err
		}
	}
}

// sourceIn checks all that a chain needs for a moment.
func (r Restore) sourceIn(ctx context.Context, chain *history.Chain, until time.Time, c choice) (*source, error) {
	s := &source{choice: c, release: chain.Pin(), plan: newPlan(chain, until, c)}
	err := s.plan.read(ctx)
	if err == nil {
		s.parts, s.shared, s.held = s.plan.parts, s.plan.shared, s.plan.held
		err = s.check(ctx, r.Report)
	}
	if err != nil {
		s.release()
		return nil, err
	}
	s.highest = max(s.highest, s.plan.highest)
	return s, nil
}
