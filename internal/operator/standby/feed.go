package standby

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/operator/feed"
	"shoal/internal/operator/lag"
	"shoal/internal/operator/replay"
	"shoal/internal/topology"
)

const (
	// batchInterval is the least time between two batches that are not full, since each has a fixed cost.
	batchInterval = 20 * time.Millisecond
	// idleInterval is how often the position is stored while only its time changes.
	idleInterval = 500 * time.Millisecond
	reopenPause  = time.Second
)

// stream applies the events of one Reader.
type stream struct {
	*term
	reader *feed.Reader
	batch  replay.Batch
	// committed is when the last batch began, and urgent says that the position has changed in more than its time.
	committed time.Time
	urgent    bool
	// untouched has the slots in which the standby is known to hold no key.
	untouched topology.SlotSet
	copying   sync.WaitGroup
	// fail ends the stream, from a copy.
	fail context.CancelCauseFunc
}

// feed applies the source's changes from the position on. It returns only with an error.
func (t *term) feed(ctx context.Context) (err error) {
	t.reportLag()
	s := &stream{term: t}
	ctx, s.fail = context.WithCancelCause(ctx)
	defer s.fail(nil)
	if t.at.Cursor.IsZero() {
		if keys, err := t.writer.Count(ctx); err != nil {
			return err
		} else if keys == 0 {
			s.untouched = topology.AllSlots()
		}
	}
	if s.reader, err = t.openReader(ctx); err != nil {
		return err
	}
	defer func() { s.fail(nil); s.reader.Close(); s.copying.Wait() }()
	if t.at.Whole {
		t.Report.Say("Following the source from %s.", spellTime(t.at.Reached))
	}
	for err == nil {
		err = s.step(ctx)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (t *term) openReader(ctx context.Context) (*feed.Reader, error) {
	o := feed.Options{Dialer: t.Source, Address: t.source, Seeds: t.at.Nodes, From: t.at.Cursor, Name: string(lag.Standby), Say: t.Report.Say}
	for said := false; ; said = true {
		reader, err := feed.Open(ctx, o)
		if err == nil && !strings.HasPrefix(string(t.record.Source), reader.Cluster()) {
			reader.Close()
			err = feed.ErrOtherCluster
		}
		switch {
		case errors.Is(err, feed.ErrOtherCluster):
			return nil, fmt.Errorf("%s is not in the cluster that this standby follows, so the standby keeps what it has", t.source)
		case err == nil, errors.Is(err, feed.ErrRefused), errors.Is(err, feed.ErrMalformed), ctx.Err() != nil:
			return reader, err
		case !said:
			t.Report.Say("Waiting for the source: %v.", err)
		}
		if err := pulse.Sleep(ctx, reopenPause); err != nil {
			return nil, err
		}
	}
}

// step waits for an event, takes those that follow it soon, and commits them.
func (s *stream) step(ctx context.Context) error {
	event, err := s.reader.Next(ctx)
	for err == nil {
		if event != nil {
			err = s.take(ctx, event)
		} else if wait := batchInterval - time.Since(s.committed); wait > 0 && !s.batch.Empty() {
			err = pulse.Sleep(ctx, wait)
		} else {
			break
		}
		if err != nil || s.batch.Full() {
			break
		}
		event, err = s.reader.Poll()
	}
	switch {
	case err != nil:
		return err
	case s.urgent, !s.batch.Empty(), time.Since(s.committed) >= idleInterval:
		return s.store(ctx)
	}
	s.reportLag()
	return nil
}

// store commits the events so far.
func (s *stream) store(ctx context.Context) error {
	s.at.Cursor, s.at.Nodes, s.committed, s.urgent = s.reader.Cursor(), s.reader.Nodes(), time.Now(), false
	return s.commit(ctx, &s.batch)
}

func (s *stream) setWhole(whole bool) { s.urgent, s.at.Whole = s.urgent || whole != s.at.Whole, whole }

func (s *stream) take(ctx context.Context, event feed.Event) error {
	switch e := event.(type) {
	case *feed.Change:
		s.setWhole(s.at.Whole && !e.Partial)
		return addChange(&s.batch, e.Commands)
	case *feed.Progress:
		if e.Whole && !s.at.Whole {
			s.AcceptLoss = false // That was for a loss which the operator knew of.
			s.Report.Say("The standby has every change up to %s, and is following.", spellTime(e.Time.UnixMilli()))
		}
		if s.setWhole(e.Whole); e.Whole {
			s.at.Reached, s.at.Afresh = e.Time.UnixMilli(), false
		}
	case *feed.Gap:
		if e.Forgotten && !s.AcceptLoss {
			return sourceLoss(e.Slots, e.Reason)
		}
		s.setWhole(false)
		s.Report.Say("%d slots are to be copied again: %s.", e.Slots.Len(), e.Reason)
	case *feed.Copy:
		// The position must say so before the first key changes, and the slots' earlier changes must not come after.
		s.setWhole(false)
		if err := s.store(ctx); err != nil {
			e.Done(err)
			return err
		}
		untouched := len(e.Slots.Minus(s.untouched)) == 0
		s.untouched = s.untouched.Minus(e.Slots)
		at := s.at
		at.Afresh = at.Afresh && !s.AcceptLoss
		s.copying.Go(func() { e.Done(s.copyOrFail(ctx, e, at, untouched)) })
	case *feed.Copied:
		s.urgent = true
	}
	return nil
}

func sourceLoss(set topology.SlotSet, reason string) error {
	return fmt.Errorf("the source may have lost the keys of %d slots, so the standby keeps what it has: %s.\n"+
		"Promote the standby, or pass --accept-loss to make it like the source again", set.Len(), reason)
}

// addChange adds a transaction to a batch.
func addChange(b *replay.Batch, commands []feed.Command) error {
	if slices.ContainsFunc(commands, func(c feed.Command) bool { return c.Kind == feed.SwapDB }) {
		var err error
		if commands, err = joinSwaps(commands); err != nil {
			return err
		}
	}
	for _, c := range commands {
		switch c.Kind {
		case feed.FlushAll:
			b.AddFlush(c.Slots, nil)
		case feed.FlushDB:
			b.AddFlush(c.Slots, &c.DB)
		case feed.OnKeys, feed.SwapDB, feed.OnCatalog:
			if !slices.ContainsFunc(c.Keys, func(key []byte) bool { return c.DB == 0 && string(key) == topology.StandbyKey }) {
				b.Add(c.DB, c.Args)
			}
		}
	}
	return nil
}
