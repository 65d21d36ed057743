package importer

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/base/pulse"
	"shoal/internal/operator/load"
	"shoal/internal/operator/progress"
	"shoal/internal/operator/replay"
	"shoal/internal/persistence/rdb"
	"shoal/internal/replication/replog"
	"shoal/internal/topology"
	"shoal/internal/wire/psync"
	"shoal/slots"
	"shoal/storage"
)

const (
	// maxCopies ends an import whose source drops it again and again.
	maxCopies      = 5
	ackInterval    = 200 * time.Millisecond
	reconnectPause = 200 * time.Millisecond
	snapshotBuffer = 256 << 10
)

// follower is a replica of one master of the source, whose data lives in the target.
type follower struct {
	*target
	shard *shard
	batch replay.Batch
	// database is the one that the stream has selected.
	database database.ID
	report   *progress.Reporter
	// copied counts the keys of the first snapshot.
	copied func(keys int64)
	// applied is how far the target has got. It is nil while there is no whole copy.
	applied atomic.Pointer[replog.Mark]
	writes  atomic.Int64
	copies  int
	// trouble is the failure that was last reported.
	trouble string
}

func (f *follower) lacksCopy() bool { return f.applied.Load() == nil }

func (f *follower) mark() replog.Mark { return *cmp.Or(f.applied.Load(), &replog.Mark{}) }

// run follows until reading ends, and then stops between two of the source's
// commands or transactions. The end of ctx stops it anywhere.
func (f *follower) run(ctx, reading context.Context) error {
	defer f.batch.Close()
	for {
		err := f.connect(ctx, reading)
		switch {
		case isFatal(err), errors.Is(err, psync.ErrStream), errors.Is(err, rdb.ErrUnsupported):
			return err
		case reading.Err() != nil:
			return nil
		case replay.HasCode(err, "ERR", "NOPERM", "NOAUTH", "WRONGPASS"):
			return fatalf("the source does not allow the import to replicate it: %w", err)
		case err.Error() != f.trouble:
			f.trouble = err.Error()
			f.report.Say("The link to the source is down (%v). Trying again.", err)
		}
		_ = pulse.Sleep(reading, reconnectPause) // the next attempt sees the end
	}
}

// connect follows over one link, and returns what ended it.
func (f *follower) connect(ctx, reading context.Context) error {
	from := f.mark()
	m, err := f.shard.locate(reading, from.ID)
	if err != nil {
		return err
	}
	if !m.continues(from.ID) {
		return fatalf("%s has come back without its history and may have lost keys, so the target keeps what it has", m.address)
	}
	link, err := psync.Dial(reading, f.shard.dialer, m.address)
	if err != nil {
		return err
	}
	var acking sync.WaitGroup
	linked, unlink := context.WithCancel(reading)
	defer func() { unlink(); link.Close(); acking.Wait() }()
	begins, full, err := link.Sync(from)
	if err != nil {
		return err
	}
	f.trouble = ""
	if full {
		f.applied.Store(nil)
	}
	acking.Go(func() {
		for pulse.Sleep(linked, ackInterval) == nil {
			// The reader sees a broken link too.
			if at := f.applied.Load(); at != nil {
				_ = link.Ack(at.Offset)
			} else {
				_ = link.KeepAlive()
			}
		}
	})
	if full {
		err = f.copySnapshot(ctx, link, m.address)
	} else {
		f.report.Say("Following %s from where the link broke.", m.address)
	}
	if err != nil {
		return err
	}
	f.applied.Store(&begins)
	return f.stream(ctx, link)
}

func (f *follower) copySnapshot(ctx context.Context, link *psync.Link, address string) error {
	if f.copies++; f.copies > maxCopies {
		return fatalf("%s has been copied %d times: raise its repl-backlog-size and its client-output-buffer-limit for replicas", address, maxCopies)
	}
	if f.copies > 1 {
		f.report.Say("%s cannot go on from where the link broke, so its keys are copied again.", address)
		f.copied = func(int64) {}
		if err := f.writer.Clear(ctx, replay.Scope{Slots: f.shard.slots}); err != nil {
			return fatalError{err}
		}
	}
	body, _, err := link.Snapshot()
	if err != nil {
		return err
	}
	loader, err := f.writer.Loader(ctx)
	if err != nil {
		return fatalError{err}
	}
	defer loader.Close()
	summary, err := rdb.Scan(ctx, bufio.NewReaderSize(body, snapshotBuffer), func(r storage.Record) error { return f.put(ctx, loader, r) })
	// Even after a failure, so that no key arrives once the slots are cleared.
	if failed := loader.Flush(); failed != nil {
		return fatalError{failed}
	}
	if err != nil {
		return err
	}
	if err := loader.PutCatalog(summary.Catalog, true); err != nil {
		return fatalError{err}
	}
	load.SayModules(f.report, address, summary.Modules)
	f.database = summary.StreamDB
	_, err = io.Copy(io.Discard, body)
	return err
}

func (f *follower) put(ctx context.Context, loader *load.Loader, r storage.Record) error {
	if !f.shard.slots.Has(slots.Of(r.Key)) {
		return nil // left by an old move, and out of any client's reach
	}
	if key := string(r.Key); key == topology.StandbyKey {
		return nil
	} else if replay.IsOwn(key) {
		return fatalf("the source holds key %.100q, a name that the import keeps for its own use", key)
	}
	if err := cmp.Or(f.writer.Admit(ctx, r.DB), replay.Hold(&r)); err != nil {
		return fatalError{err}
	}
	f.copied(1)
	return loader.Put(r)
}

func (f *follower) stream(ctx context.Context, link *psync.Link) error {
	// open is a transaction whose EXEC has not arrived.
	var open []psync.Command
	for {
		commands, err := link.Read()
		if err != nil {
			return err
		}
		at := f.mark()
		for _, c := range commands {
			if open = append(open, c); open[0].Name == "MULTI" && c.Name != "EXEC" {
				continue
			}
			for _, c := range open {
				if err := f.apply(ctx, c); err != nil {
					return err
				}
				at.Offset += int64(c.Size)
			}
			if c.Name != "PING" && c.Name != "SELECT" && c.Name != "REPLCONF" {
				f.writes.Add(1)
			}
			open = open[:0]
		}
		if err := f.flush(ctx); err != nil {
			return err
		}
		f.applied.Store(&at)
	}
}

// head returns how far the shard's master has got.
func (f *follower) head(ctx context.Context) (replog.Mark, error) {
	m, err := f.shard.locate(ctx, f.mark().ID)
	return replog.Mark{ID: m.info.Field("master_replid"), Offset: m.info.Int("master_repl_offset")}, err
}

// behind returns how many bytes of the history up to head the target lacks, if that is known.
func (f *follower) behind(head replog.Mark) (bytes int64, known bool) {
	at := f.mark()
	return max(head.Offset-at.Offset, 0), at.ID != "" && at.ID == head.ID
}
