package persistence

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"time"

	"shoal/internal/config"
	"shoal/internal/persistence/aof"
	"shoal/internal/persistence/disk"
	"shoal/internal/persistence/rdb"
	"shoal/internal/replication/replog"
	"shoal/storage"
)

const (
	readBuffer = 256 << 10
	// progressEvery is how often a load is logged.
	progressEvery = 2 * time.Second
)

type loading struct {
	disk.Progress
	started time.Time
	counts  loadCounts
}

type loadCounts struct{ keys, expired int64 }

// Load fills the empty keyspace from the files, gives the log its place in the
// replication history, and starts the work in the background. The caller has
// the node answer LOADING meanwhile.
//
// With appendonly on and no append-only file yet, it takes the snapshot, and
// returns once that data is in a new append-only file.
func (e *Files) Load(ctx context.Context) error {
	s := e.Settings.Current()
	err := e.watchLoad(func(l *loading) error {
		if s.AppendOnly {
			if found, err := e.file.Load(ctx, e.fileOptions(ctx, l)); found || err != nil {
				return err
			}
		}
		// A replica leaves expiry to its master, and a node of a cluster does not
		// know yet what it is.
		master := !s.ClusterEnabled && s.ReplicaOf == config.Endpoint{}
		summary, err := e.loadSnapshot(ctx, l, rdb.LoadOptions{Settings: s, DropExpired: master})
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if mark := markOf(summary); err == nil && mark.ID != "" {
			e.Log.Adopt(mark)
		}
		return err
	})
	if err != nil {
		err = e.startEmpty(ctx, err)
	}
	if err != nil {
		return fmt.Errorf("loading the data: %w", err)
	}
	e.setLoaded(true)
	if err := e.startFile(ctx); err != nil {
		e.setLoaded(false)
		return fmt.Errorf("creating the append-only file: %w", err)
	}
	changes := e.Changes()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.savedChanges = changes
	e.every(nil, e.followRules)
	e.every(e.wake, e.tendFile)
	return nil
}

// markOf returns the state that a snapshot has left the keyspace in, if it has
// a name.
func markOf(s rdb.Summary) replog.Mark {
	if s.Expired > 0 || s.StreamDB != 0 {
		return replog.Mark{}
	}
	return replog.Mark(s.Origin)
}

// watchLoad runs load, and shows its progress in the log and in Info.
func (e *Files) watchLoad(load func(*loading) error) error {
	l := &loading{started: time.Now()}
	e.loading.Store(l)
	defer e.loading.Store(nil)
	done := make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for ticks := time.Tick(progressEvery); ; {
			select {
			case <-done:
				return
			case <-ticks:
				e.Logger.Info("loading", "percent", 100*l.Done.Load()/max(l.Total.Load(), 1), "keys", e.Keys.Counts().Keys)
			}
		}
	})
	err := load(l)
	close(done)
	reporter.Wait()
	if err == nil && l.Total.Load() > 0 {
		e.Logger.Info("loaded the data", "keys", e.Keys.Counts().Keys, "bytes", l.Total.Load(), "took", time.Since(l.started))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lastLoad = l.counts
	return err
}

func (e *Files) fileOptions(ctx context.Context, l *loading) aof.LoadOptions {
	s := e.Settings.Current()
	return aof.LoadOptions{
		Apply: e.Replay(), Truncated: s.AOFLoadTruncated, Progress: &l.Progress,
		Snapshot: func(r *bufio.Reader) (replog.Mark, error) {
			summary, err := rdb.Load(ctx, r, e.Keys, rdb.LoadOptions{Settings: s})
			l.counts.keys += summary.Keys
			return markOf(summary), err
		},
	}
}

func (e *Files) loadSnapshot(ctx context.Context, l *loading, o rdb.LoadOptions) (rdb.Summary, error) {
	path := e.snapshotPath()
	file, err := e.FS.Open(path)
	if err != nil {
		return rdb.Summary{}, err
	}
	defer file.Close()
	l.Total.Add(file.Size())
	summary, err := rdb.Load(ctx, bufio.NewReaderSize(l.Reader(ctx, file, 0, file.Size()), readBuffer), e.Keys, o)
	if l.counts = (loadCounts{summary.Keys, summary.Expired}); err != nil {
		return summary, disk.Damage(path, fmt.Errorf("%s: %w", path, err))
	}
	return summary, nil
}

// Reload says which steps DEBUG RELOAD leaves out.
type Reload struct{ NoSave, NoFlush bool }

// ReloadSnapshot saves the data and loads it again. tx must hold every slot.
func (e *Files) ReloadSnapshot(tx *storage.Tx, r Reload) error {
	if !r.NoSave {
		e.mu.Lock()
		ctx, err := e.beginSave(e.ctx)
		e.mu.Unlock()
		if err != nil {
			return err
		}
		o, counts := e.saveOptions(), e.Keys.Counts()
		o.Origin = e.origin()
		e.keysToSave.Store(counts.Keys)
		err = e.writeSnapshot(ctx, func(w io.Writer) error { return rdb.SaveLocked(ctx, w, tx, counts, o) })
		if err := e.endSave(e.Changes(), err); err != nil {
			return err
		}
	}
	// The data is the same, so no observer is told and no change is counted.
	observer, tally := tx.Observer, tx.Tally
	defer func() { tx.Observer, tx.Tally = observer, tally }()
	if tx.Observer = nil; !r.NoFlush {
		tx.Flush()
	}
	return e.watchLoad(func(l *loading) error {
		_, err := e.loadSnapshot(e.ctx, l, rdb.LoadOptions{Settings: e.Settings.Current(), Tx: tx})
		return err
	})
}

// ReloadFile empties the keyspace and fills it from the append-only file. The
// caller must hold no slot.
func (e *Files) ReloadFile() error {
	e.fileMu.Lock()
	defer e.fileMu.Unlock()
	if !e.file.Status().Appending || e.Control.State().Replica {
		return errors.New("only a master with an append-only file can reload it")
	}
	e.Control.SetLoading(true)
	defer e.Control.SetLoading(false)
	e.Keys.Barrier()
	if err := e.file.Sync(); err != nil {
		return err
	}
	e.setLoaded(false)
	e.empty()
	err := e.watchLoad(func(l *loading) error { return e.file.Replay(e.ctx, e.fileOptions(e.ctx, l)) })
	e.setLoaded(err == nil)
	return err
}

func (e *Files) setLoaded(loaded bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.loaded = loaded
	e.saves.abort()
}
