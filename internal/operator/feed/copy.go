package feed

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/topology"
	"shoal/internal/wire/feedwire"
)

// A copy that has failed is tried again after a pause, which doubles up to longestCopyPause,
// since each try may cost its master a snapshot.
const (
	firstCopyPause   = 100 * time.Millisecond
	longestCopyPause = 30 * time.Second
	// refusedCopyPause is the longest after a try that got no snapshot.
	refusedCopyPause = 2 * time.Second
)

// copier is the Reader's account of its copies.
type copier struct {
	// slots have been asked for, and open counts the requests.
	slots topology.SlotSet
	open  int
	// pauses has, by shard, that after the last failure.
	pauses map[string]copyPause
	// awaited are the slots that were last said to be in the way.
	awaited topology.SlotSet

	mu   sync.Mutex
	news []func()
}

type copyPause struct {
	length time.Duration
	until  time.Time
}

func (c *copier) overlaps(set topology.SlotSet) bool {
	return len(c.slots) > 0 && len(set.Intersect(c.slots)) > 0
}

// tell has the Reader's goroutine run a step.
func (r *Reader) tell(step func()) {
	r.copier.mu.Lock()
	defer r.copier.mu.Unlock()
	r.copier.news = append(r.copier.news, step)
	r.news.Send()
}

func (r *Reader) takeCopyNews() bool {
	c := &r.copier
	c.mu.Lock()
	if len(c.news) == 0 {
		c.mu.Unlock()
		return false
	}
	step := c.news[0]
	c.news = slices.Delete(c.news, 0, 1)
	c.mu.Unlock()
	step()
	return true
}

// startCopies asks a master for the slots that it has and the caller lacks. Its log must be
// open first, or the changes after the cut could be missed.
func (r *Reader) startCopies() bool {
	c := &r.copier
	wanted := r.lacking.Minus(c.slots)
	if len(wanted) == 0 || c.open >= r.Copies {
		return false
	}
	var owned, moving topology.SlotSet
	for _, shard := range r.survey.shards {
		owned, moving = owned.Union(shard.Slots), moving.Union(shard.Moving)
	}
	ready := wanted.Intersect(owned).Minus(moving)
	if awaited := wanted.Minus(ready); !slices.Equal(awaited, c.awaited) {
		if c.awaited = awaited; len(awaited) > 0 {
			r.say("Slots %s cannot be copied while they move key by key, or have no owner. Waiting.", awaited[0])
		}
	}
	for _, shard := range r.survey.shards {
		set := ready.Intersect(shard.Slots)
		if len(set) == 0 || time.Now().Before(c.pauses[shard.ID].until) {
			continue
		}
		if s := r.stream(shard.ID); s.linked && !s.copying {
			s.copying, c.slots, c.open = true, c.slots.Union(set), c.open+1
			r.running.Go(func() { r.copy(r.ctx, s, shard.ID, shard.Nodes[0], set) })
			return true
		}
	}
	return false
}

// copy runs on a goroutine of its own, and uses the stream only through tell.
func (r *Reader) copy(ctx context.Context, s *stream, shard, address string, set topology.SlotSet) {
	request := feedwire.Copy{Reader: r.asking(shard), Slots: set, Format: r.Format}
	c, made, err := dial[feedwire.Cut](ctx, r.Dialer, address, "COPY", request, r.isMaster(shard, address))
	longest := refusedCopyPause
	var event *Copy
	if err == nil {
		defer c.close()
		longest, event = longestCopyPause, &Copy{Shard: shard, Node: address, Slots: set.Intersect(made.Slots), Time: made.Time.Wall(), Keys: made.Keys}
		if event.Body, _, err = c.Snapshot(); err == nil {
			err = r.handOut(ctx, event)
		} else {
			err = fmt.Errorf("%s: %w", address, err)
		}
	} else if isFinal(err) {
		r.fail(err)
	}
	r.tell(func() {
		s.copying, r.copier.slots, r.copier.open = false, r.copier.slots.Minus(set), r.copier.open-1
		if err != nil {
			r.copyFailed(shard, err, longest)
			return
		}
		delete(r.copier.pauses, shard)
		r.lacking, r.cuts = r.lacking.Minus(event.Slots), append(slices.Clip(r.cuts), cut{event.Slots, made.Time})
		r.unsettle(made.Time)
		r.ready = append(r.ready, &Copied{event})
	})
}

// handOut yields a Copy, and returns what its Done gets.
func (r *Reader) handOut(ctx context.Context, event *Copy) error {
	done := make(chan error, 1)
	event.Done = func(err error) {
		select {
		case done <- err:
		default:
		}
	}
	r.tell(func() { r.ready = append(r.ready, event) })
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (r *Reader) copyFailed(shard string, err error, longest time.Duration) {
	c := &r.copier
	pause := min(max(2*c.pauses[shard].length, firstCopyPause), longest)
	if c.pauses == nil {
		c.pauses = map[string]copyPause{}
	}
	// The first refusal is mostly of a node whose slots have just changed.
	if r.ctx.Err() == nil && (longest == longestCopyPause || pause == 4*firstCopyPause) {
		r.say("The copy of shard %s has failed (%v). Trying again.", shard, err)
	}
	c.pauses[shard] = copyPause{pause, time.Now().Add(pause)}
	r.surveyor.hurry()
	r.running.Go(func() {
		_ = pulse.Sleep(r.ctx, pause)
		r.news.Send()
	})
}
