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

	"shoal/internal/base/database"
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
func (f *Files) Load(ctx context.Context) error {
	s := f.Settings.Current()
	err := f.watchLoad(func(l *loading) error {
		if s.AppendOnly {
			if found, err := f.file.Load(ctx, f.fileOptions(ctx, l)); found || err != nil {
				return err
			}
		}
		// A replica leaves expiry to its master, and a node of a cluster does not
		// know yet what it is.
		master := !s.ClusterEnabled && s.ReplicaOf == config.Endpoint{}
		summary, err := f.loadSnapshot(ctx, l, rdb.LoadOptions{Settings: s, DropExpired: master})
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if mark := markOf(summary); err == nil && mark.ID != "" {
			f.Log.Adopt(mark)
			f.Log.Select(summary.StreamDB)
		}
		return err
	})
	if err != nil {
		err = f.startEmpty(ctx, err)
	} else {
		err = f.checkDatabases()
	}
	if err != nil {
		return fmt.Errorf("loading the data: %w", err)
	}
	f.setLoaded(true)
	if err := f.startFile(ctx); err != nil {
		f.setLoaded(false)
		return fmt.Errorf("creating the append-only file: %w", err)
	}
	changes := f.Changes()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.savedChanges = changes
	f.every(nil, f.followRules)
	f.every(nil, f.databaseWatcher())
	f.every(f.wake, f.tendFile)
	return nil
}

// markOf returns the state that a snapshot has left the keyspace in, if it has
// a name.
func markOf(s rdb.Summary) replog.Mark {
	if s.Expired > 0 {
		return replog.Mark{}
	}
	return replog.Mark(s.Origin)
}

// watchLoad runs load, and shows its progress in the log and in Info.
func (f *Files) watchLoad(load func(*loading) error) error {
	l := &loading{started: time.Now()}
	f.loading.Store(l)
	defer f.loading.Store(nil)
	done := make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for ticks := time.Tick(progressEvery); ; {
			select {
			case <-done:
				return
			case <-ticks:
				f.Logger.Info("loading", "percent", 100*l.Done.Load()/max(l.Total.Load(), 1), "keys", f.Keys.Counts().Keys)
			}
		}
	})
	err := load(l)
	close(done)
	reporter.Wait()
	if err == nil && l.Total.Load() > 0 {
		f.Logger.Info("loaded the data", "keys", f.Keys.Counts().Keys, "bytes", l.Total.Load(), "took", time.Since(l.started))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastLoad = l.counts
	return err
}

func (f *Files) fileOptions(ctx context.Context, l *loading) aof.LoadOptions {
	s := f.Settings.Current()
	return aof.LoadOptions{
		Apply: f.Replay(), Truncated: s.AOFLoadTruncated, Progress: &l.Progress,
		Snapshot: func(r *bufio.Reader) (replog.Mark, database.ID, error) {
			summary, err := rdb.Load(ctx, r, f.Keys, rdb.LoadOptions{Settings: s})
			l.counts.keys += summary.Keys
			summary.LogOmissions(f.Logger)
			return markOf(summary), summary.StreamDB, err
		},
	}
}

func (f *Files) loadSnapshot(ctx context.Context, l *loading, o rdb.LoadOptions) (rdb.Summary, error) {
	path := f.snapshotPath()
	file, err := f.FS.Open(path)
	if err != nil {
		return rdb.Summary{}, err
	}
	defer file.Close()
	l.Total.Add(file.Size())
	summary, err := rdb.Load(ctx, bufio.NewReaderSize(l.Reader(ctx, file, 0, file.Size()), readBuffer), f.Keys, o)
	if l.counts = (loadCounts{summary.Keys, summary.Expired}); err != nil {
		return summary, disk.Damage(path, fmt.Errorf("%s: %w", path, err))
	}
	summary.LogOmissions(f.Logger)
	return summary, nil
}

// Reload says which steps DEBUG RELOAD leaves out.
type Reload struct{ NoSave, NoFlush bool }

// ReloadSnapshot saves the data and loads it again. tx must hold every slot.
func (f *Files) ReloadSnapshot(tx *storage.Tx, r Reload) error {
	if !r.NoSave {
		f.mu.Lock()
		ctx, err := f.beginSave(f.ctx)
		f.mu.Unlock()
		if err != nil {
			return err
		}
		o := f.saveOptions()
		o.Origin, o.StreamDB = f.origin()
		o.Lossless = true // the node goes on in the same history
		f.keysToSave.Store(f.Keys.Counts().Keys)
		err = f.writeSnapshot(ctx, func(w io.Writer) error { return rdb.SaveLocked(ctx, w, tx, f.Keys, o) })
		if err := f.endSave(f.Changes(), err); err != nil {
			return err
		}
	}
	// The data is the same, so no observer is told and no change is counted.
	observer, tally := tx.Observer, tx.Stats
	defer func() { tx.Observer, tx.Stats = observer, tally }()
	if tx.Observer = nil; !r.NoFlush {
		tx.Flush()
	}
	return f.watchLoad(func(l *loading) error {
		_, err := f.loadSnapshot(f.ctx, l, rdb.LoadOptions{Settings: f.Settings.Current(), Tx: tx})
		return err
	})
}

// ReloadFile empties the keyspace and fills it from the append-only file. The
// caller must hold no slot.
func (f *Files) ReloadFile() error {
	f.fileMu.Lock()
	defer f.fileMu.Unlock()
	if !f.file.Status().Appending || f.Control.State().Replica {
		return errors.New("only a master with an append-only file can reload it")
	}
	f.Control.SetLoading(true)
	defer f.Control.SetLoading(false)
	f.Keys.Barrier()
	if err := f.file.Sync(); err != nil {
		return err
	}
	f.setLoaded(false)
	f.Keys.Clear()
	err := f.watchLoad(func(l *loading) error { return f.file.Replay(f.ctx, f.fileOptions(f.ctx, l)) })
	f.setLoaded(err == nil)
	return err
}

func (f *Files) setLoaded(loaded bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.loaded = loaded
	f.saves.abort()
}
