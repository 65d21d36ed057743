package migration

import (
	"context"
	"fmt"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/base/pulse"
	"shoal/internal/persistence/rebuild"
	"shoal/internal/replication/replog"
	"shoal/internal/script/catalog"
	"shoal/internal/wire/resp"
	"shoal/storage"
)

const (
	// readAhead is how much of the snapshot is read before it can be sent.
	readAhead = 1 << 20
	// poll is the pause between looks at what writers have left. Being woken by
	// them instead would cost each of them more.
	poll = time.Millisecond
	// littleLeft takes a target some milliseconds to apply. Where the link or its
	// replicas are so far away that more is always on the way, a whole window is
	// little enough, once the snapshot has been done for settling.
	littleLeft = 256 << 10
	settling   = time.Second
)

// read cuts the slots and fills both queues.
func (t *Transfer) read(ctx context.Context) error {
	m := t.migrator
	log := m.Log.NewReader()
	var cut replog.Position
	var db database.ID
	cutMade := m.Keyspace.Demand(t.job.Slots) // A script in one of them may never end by itself.
	snapshot, err := m.Keyspace.SnapshotSlots(ctx, t.job.Slots, func() { cut, db = m.Log.Cut() })
	if cutMade(); err != nil {
		log.Close()
		return err
	}
	defer snapshot.Close()
	log.SkipTo(cut)
	t.start(ctx, func(ctx context.Context) error {
		defer log.Close()
		return t.follow(ctx, log, m.NewFilter(t.job.Slots, db))
	})
	return t.copyKeys(ctx, snapshot)
}

// copyKeys fills base. A large value's writers wait while it is being read, so
// the waiting for the target is done between values, and those that writers ask
// for are read out of turn. Only past maxHeld do they wait for the target.
func (t *Transfer) copyKeys(ctx context.Context, snapshot *storage.Snapshot) error {
	var encoder rebuild.Encoder
	// Nothing is sent in mid-step, which would take the processor from the step.
	var step chunks
	var accessed accessFrames
	publish := func() {
		if step.size > 0 || len(accessed) > 0 {
			t.baseSize.Add(step.size)
			t.base.put(&step)
			t.base.add(accesses, accessed)
			accessed = nil
			t.changed.Fire()
		}
	}
	write := func(command []byte) (err error) {
		for step.write(command); err == nil && step.size+t.base.size.Load() > t.migrator.maxHeld; err = pulse.SleepUntil(ctx, poll, nil) {
			publish()
		}
		return err
	}
	var selected database.ID
	change := func(db database.ID) {
		if db != selected {
			selected = db
			step.write(database.AppendSelect(nil, db))
		}
	}
	emit := func(r storage.Record) error {
		t.keys.Add(1)
		change(r.DB)
		err := encoder.Encode(r.Key, r.Value, write)
		if t.job.Accesses {
			accessed.add(r, t.migrator.Keyspace.AccessOf(r, time.Now().UnixMilli()))
		}
		return err
	}
	for done := false; !done; publish() {
		err := ctx.Err()
		if err == nil && t.base.size.Load() < readAhead {
			done, err = snapshot.Step(emit)
		} else if err = pulse.SleepUntil(ctx, poll, nil); err == nil {
			err = snapshot.Collect(emit)
		}
		if err != nil {
			return err
		}
	}
	change(0) // where the tail starts
	publish()
	t.base.complete.Store(true)
	t.changed.Fire()
	return nil
}

// follow fills tail, from the cut on, so that the log need not keep the writes to
// other slots for as long as the snapshot takes. It adds the scripts and
// functions, as they come.
func (t *Transfer) follow(ctx context.Context, log *replog.Reader, filter Filter) error {
	var unread, picked []byte
	var round chunks
	var snapshotDone time.Time
	sent := t.job.CatalogAfter
	for {
		last := isClosed(t.finishing)
		for logEnd := t.migrator.Log.End(); log.Position() < logEnd; {
			p := log.Peek()
			p = p[:min(len(p), int(logEnd-log.Position()))]
			unread = append(unread, p...)
			log.Advance(len(p))
			var n int
			var err error
			if picked, n, err = filter.Filter(picked[:0], unread); err != nil {
				return err
			}
			round.write(picked)
			unread = discard(unread, n)
			if log.Lag()+round.size+t.tail.size.Load() > t.migrator.maxHeld {
				return fmt.Errorf("writes have run %d MB ahead of the target: raise cluster-migration-rate-limit, or move fewer slots at once", t.migrator.maxHeld>>20)
			}
		}
		var added catalog.Contents
		added, sent = t.migrator.Keyspace.Catalog.Since(sent)
		for args := range added.Commands() {
			round.write(resp.AppendCommand(nil, args...))
		}
		if round.size > 0 || last {
			t.tail.put(&round)
			t.tail.complete.Store(last)
			t.changed.Fire()
		}
		if last {
			return nil
		}
		if p := t.Progress(); p.SnapshotDone && !isClosed(t.caughtUp) {
			if snapshotDone.IsZero() {
				snapshotDone = time.Now()
			}
			if p.Left <= littleLeft || p.Left <= window && time.Since(snapshotDone) > settling {
				close(t.caughtUp)
			}
		}
		if err := pulse.SleepUntil(ctx, poll, t.finishing); err != nil {
			return err
		}
	}
}

// discard removes the first n bytes of p.
func discard(p []byte, n int) []byte {
	if n == 0 {
		return p
	}
	return p[:copy(p, p[n:])]
}
