package feed

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/config"
	"shoal/internal/replication/logmark"
	"shoal/internal/topology"
	"shoal/internal/wire/feedwire"
	"shoal/internal/wire/remote"
)

const defaultCopies = 4

// Options say what to read.
type Options struct {
	// Dialer's user needs only FEED.
	Dialer *remote.Dialer
	// Address is any node of a cluster or of a Sentinel group, or a lone node. Seeds are
	// more to try, such as the Nodes of an earlier Reader.
	Address string
	Seeds   []string
	// From is where to go on. From the zero Cursor, Copy events cover every slot, unless
	// SkipCopy is set: then the feed begins at the present, as if the caller had the data.
	From     Cursor
	SkipCopy bool
	// Copies is how many may be open at once. 0 means 4.
	Copies int
	// Format is the form of a Copy whose data does not fit RDB version 11. The default is Redis's.
	Format config.RDBFormat
	// Name is one word for the nodes' INFO and logs.
	Name string
	// Say, if set, is told of links that break and of copies that must wait, on any goroutine.
	Say func(format string, args ...any)
}

// source is what a Reader shares with its goroutines.
type source struct {
	Options
	id       string
	surveyor *surveyor
	// news is sent when a link, a copy or the surveyor has something.
	news broadcast.Wakeup
	// fail ends the Reader.
	fail context.CancelCauseFunc
}

func (s *source) say(format string, args ...any) {
	if s.Say != nil {
		s.Say(format, args...)
	}
}

func (s *source) asking(shard string) feedwire.Reader {
	return feedwire.Reader{ID: s.id, Name: s.Name, Shard: shard}
}

func (s *source) isMaster(shard, address string) func() bool {
	return func() bool { return s.surveyor.latest.Load().master(shard) == address }
}

// Reader yields the events of a cluster. It is for one goroutine, but for Cluster and Nodes.
//
// Each shard has a link, which reads ahead by a few batches. All ordering is done by the
// caller's goroutine, in Poll, so that the Cursor is always that of the last event.
type Reader struct {
	*source
	ctx     context.Context //nolint:containedctx // it lasts as long as the Reader
	running sync.WaitGroup

	coverage
	// reported is the time of the last Progress, and reportedAt when that was.
	reported   logmark.Time
	reportedAt time.Time
	streams    []*stream
	// turn is the index of the stream that is being read.
	turn int
	// ready has events that the cursor has passed already.
	ready []Event
	// survey is the last that has been acted on. settledBy is the number of one that must
	// be complete before anything is whole, or 0.
	survey    *survey
	settledBy uint64
	copier    copier
}

// Open returns a Reader, which the caller must Close. ctx bounds only the call. Its first
// use on a cluster commits topology.LevelFeed.
func Open(ctx context.Context, o Options) (*Reader, error) {
	if err := remote.CheckAddress(o.Address); err != nil {
		return nil, err
	}
	o.Copies, o.Format = cmp.Or(o.Copies, defaultCopies), cmp.Or(o.Format, config.RedisRDB)
	v := &surveyor{dialer: o.Dialer, seeds: append([]string{o.Address}, o.Seeds...), hurried: broadcast.NewWakeup()}
	if err := v.start(ctx, o.From.cluster); err != nil {
		return nil, err
	}
	r := &Reader{source: &source{Options: o, id: rand.Text(), surveyor: v, news: broadcast.NewWakeup()}, coverage: o.From.coverage, reported: o.From.reported}
	r.ctx, r.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	if o.From.IsZero() && !o.SkipCopy {
		r.lacking = topology.AllSlots()
	}
	if !r.whole {
		r.settledBy = v.hurry()
	}
	for _, p := range o.From.shards {
		r.follow(p)
	}
	r.takeSurvey()
	r.running.Go(func() { v.run(r.ctx, r.news) })
	if o.From.IsZero() && o.SkipCopy {
		if err := r.beginAtPresent(ctx); err != nil {
			r.Close()
			return nil, err
		}
	}
	return r, nil
}

// beginAtPresent waits until every shard has been reached, and takes all before that as known.
func (r *Reader) beginAtPresent(ctx context.Context) error {
	if len(r.streams) == 0 {
		return fmt.Errorf("the cluster of %s has no slots assigned: create it first", r.Address)
	}
	for _, s := range r.streams {
		for s.head() == nil {
			if err := r.await(ctx); err != nil {
				return err
			}
		}
		if rec := s.head(); rec.start != nil {
			s.restart(rec)
			s.start, r.since = 0, max(r.since, s.time)
			s.pop()
		}
	}
	r.reported = max(r.safeTime(), 1)
	return nil
}

// Next waits for an event. If ctx ends first the Reader can still be used. Any other error is final.
func (r *Reader) Next(ctx context.Context) (Event, error) {
	for {
		if event, err := r.Poll(); event != nil || err != nil {
			return event, err
		}
		if err := r.await(ctx); err != nil {
			return nil, err
		}
	}
}

func (r *Reader) await(ctx context.Context) error {
	select {
	case <-r.news:
		return nil
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Poll is Next, but returns nil if no event is ready.
func (r *Reader) Poll() (Event, error) {
	// One stream's record may let another's go on, so it ends only after a whole round in which none has.
	for idle := 0; len(r.ready) == 0; {
		if r.turn < len(r.streams) {
			if idle++; r.step(r.streams[r.turn]) {
				idle = 0
			}
			continue
		}
		if r.ctx.Err() != nil {
			return nil, context.Cause(r.ctx)
		}
		if r.turn = 0; r.review() {
			idle = 0
		} else if idle >= len(r.streams) && len(r.ready) == 0 {
			return nil, nil //nolint:nilnil // see above
		}
	}
	event := r.ready[0]
	r.ready = slices.Delete(r.ready, 0, 1)
	return event, nil
}

// step takes a stream's next record if it can, and reports whether the stream has got on. Its turn ends with its batch.
func (r *Reader) step(s *stream) bool {
	rec, before := s.head(), s.time
	taken := rec != nil && r.take(s, rec)
	if !taken || !s.pop() {
		r.turn++
	}
	return taken || s.time != before
}

// review comes between two rounds. It does one thing, since each event needs a cursor of its
// own, and reports whether there was any.
func (r *Reader) review() bool {
	return r.takeCopyNews() || r.takeSurvey() || r.startCopies() || r.report()
}

func (r *Reader) takeSurvey() bool {
	s := r.surveyor.latest.Load()
	if s == r.survey {
		return false
	}
	r.survey = s
	for _, shard := range s.shards {
		if !hasKeys(shard) {
			continue
		}
		if known := r.stream(shard.ID); known.gone != nil && known.gone.number < s.number {
			r.revive(known)
		}
	}
	if s.complete && r.settledBy != 0 && s.number >= r.settledBy {
		r.since, r.settledBy = max(r.since, s.time), 0
	}
	return true
}

// Cursor returns the place after the last event.
func (r *Reader) Cursor() Cursor {
	c := Cursor{cluster: r.Cluster(), coverage: r.coverage, reported: r.reported, shards: make([]place, len(r.streams))}
	for i, s := range r.streams {
		c.shards[i] = s.here()
	}
	return c
}

// Cluster returns the start of the cluster's id, or zeroes for a lone node.
func (r *Reader) Cluster() string { return r.surveyor.cluster }

// Nodes returns the addresses of the cluster's nodes, with the masters first.
func (r *Reader) Nodes() []string {
	var masters, replicas []string
	for _, shard := range r.surveyor.latest.Load().shards {
		masters, replicas = append(masters, shard.Nodes[0]), append(replicas, shard.Nodes[1:]...)
	}
	return append(masters, replicas...)
}

// Close ends the links, which fails the Body of each open Copy, and waits for the Reader's goroutines.
func (r *Reader) Close() {
	r.fail(context.Canceled)
	r.running.Wait()
}
