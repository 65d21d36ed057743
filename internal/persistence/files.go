// Package persistence owns a node's directory: it loads the data at the start,
// and decides when to save a snapshot and when to rewrite the append-only file.
// It may import aof, rdb, storage and the packages below them.
package persistence

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/pulse"
	"shoal/internal/config"
	"shoal/internal/engine/admission"
	"shoal/internal/persistence/aof"
	"shoal/internal/persistence/disk"
	"shoal/internal/replication/replog"
	"shoal/storage"
)

// tick is how often the save rules and the file's growth are looked at.
const tick = pulse.Period

// Options connects a Files to its node.
type Options struct {
	FS       disk.FS
	Settings *config.Store
	Keys     *storage.Keyspace
	Log      *replog.Log
	Gate     *replog.Gate
	Control  *admission.Control
	Logger   *slog.Logger
	// Changes returns how many changes commands have made to the data so far.
	Changes func() int64
	// Replay returns a function that runs the commands of one append-only file,
	// without logging them.
	Replay func() aof.Apply
	// AwaitSource, if set, returns once another node can send this one its data, or
	// says why none can.
	AwaitSource func(context.Context) error
}

// Files keeps a node's data on disk. It is safe for concurrent use.
type Files struct {
	Options
	file    *aof.File
	monitor *disk.Monitor
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	wake    broadcast.Wakeup

	loading atomic.Pointer[loading] // nil unless files are being loaded
	// savedKeys and keysToSave follow the snapshot that is being written.
	savedKeys, keysToSave atomic.Int64

	// fileMu is held while the append-only file is rewritten or stopped.
	fileMu sync.Mutex

	mu             sync.Mutex
	saves, rewrite job
	// loaded is set once the keyspace holds what the files do. Before that,
	// nothing may be written over them.
	loaded   bool
	lastLoad loadCounts
	// discarded is set from the start of a full sync until its data is whole.
	discarded bool
	// stopping is set while Discard stops the file, which may outlast the call.
	stopping bool
	// savedAt and savedChanges are as of the last snapshot that succeeded.
	savedAt      time.Time
	savedChanges int64
	// skipFinalSave is set once SHUTDOWN has seen to it.
	skipFinalSave bool
}

// New returns a Files that has yet to Load.
func New(o Options) *Files {
	s := o.Settings.Current()
	f := &Files{Options: o, wake: broadcast.NewWakeup(), savedAt: time.Now()}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	f.monitor = disk.NewMonitor(func() time.Duration { return o.Settings.Current().ClusterNodeTimeout })
	f.FS = f.monitor.Watch(o.FS, func(_, _ string) disk.Urgency { return disk.Bulk })
	f.file = aof.New(aof.Options{
		FS: o.FS, Monitor: f.monitor, Dir: s.Path(s.AppendDirname), Name: s.AppendFilename, Boot: disk.BootID(),
		Log: o.Log, Gate: o.Gate, Control: o.Control, Logger: o.Logger,
		Cut: f.cutBase, Barrier: o.Keys.Barrier,
	}, s.AppendFsync)
	o.Settings.Watch(f.settingsChanged)
	f.watchDisk()
	return f
}

func (f *Files) settingsChanged(old, next *config.Settings) {
	if next.AppendFsync != old.AppendFsync {
		// If the disk hangs, tendFile applies it later.
		_ = f.monitor.Await(0, func() error { f.applyFsync(); return nil })
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if old.AppendOnly && !next.AppendOnly {
		f.rewrite.abort()
	}
	if next.AppendOnly != old.AppendOnly {
		f.rewrite.failures = 0
		f.monitor.Report(disk.Rewriting, nil)
		f.wake.Send()
	}
	f.reportSaves()
}

func (f *Files) applyFsync() {
	if policy := f.Settings.Current().AppendFsync; policy != f.file.Fsync() {
		if err := f.file.SetFsync(policy); err != nil {
			f.Logger.Error("cannot record the new appendfsync", "error", err)
		}
	}
}

// every calls step at each tick, and when woken, until the Files closes.
func (f *Files) every(wake <-chan struct{}, step func()) {
	f.workers.Go(func() {
		for f.ctx.Err() == nil {
			select {
			case <-f.ctx.Done():
			case <-pulse.Next(tick):
				step()
			case <-wake:
				step()
			}
		}
	})
}

// Lineage returns a token that, once Load has returned, is the one from before
// the restart only if the node surely has every write that it acknowledged.
// It takes no lock.
func (f *Files) Lineage() string { return f.file.Lineage() }

// Progress returns how much of the log the append-only file has, and how much of
// that is synced. on is false while no file follows the log. It takes no lock.
func (f *Files) Progress() (written, synced replog.Position, on bool) { return f.file.Progress() }

// Changed returns a channel that is closed at the next change of Progress.
func (f *Files) Changed() <-chan struct{} { return f.file.Changed() }

// FinalSave says whether a node saves a snapshot as it stops.
type FinalSave uint8

// The choices.
const (
	// SaveIfRules saves if there is a save rule.
	SaveIfRules FinalSave = iota
	SaveAlways
	SaveNever
)

// PrepareShutdown does ahead of Close what can fail there, so that the node can
// stay up if it does. With force, failures are only logged. Once it has
// succeeded, writes stay paused.
func (f *Files) PrepareShutdown(ctx context.Context, choice FinalSave, force bool) error {
	resume := f.Control.PauseWrites()
	f.Keys.Barrier()
	if err := f.Await(func() error { return f.secure(ctx, choice) }); err != nil {
		f.Logger.Error("cannot put the data on disk before shutting down", "error", err)
		if !force {
			resume()
			return err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.skipFinalSave = true
	return nil
}

// secure leaves the data in the files that the next start will read.
func (f *Files) secure(ctx context.Context, choice FinalSave) (err error) {
	s := f.Settings.Current()
	f.mu.Lock()
	whole := f.loaded && !f.discarded
	f.mu.Unlock()
	if !whole {
		return nil
	}
	if s.AppendOnly {
		if err = f.startFile(ctx); err == nil {
			err = f.file.Sync()
		}
	}
	if choice == SaveAlways || choice == SaveIfRules && len(s.Save) > 0 {
		err = errors.Join(err, f.saveInstead(ctx))
	}
	return err
}

// Close stops the work in the background, and leaves the data on disk. Nothing
// may write to the keyspace any more.
func (f *Files) Close() error {
	f.mu.Lock()
	f.cancel()
	skip := f.skipFinalSave
	f.mu.Unlock()
	f.workers.Wait()
	var err error
	if !skip {
		err = f.secure(context.Background(), SaveIfRules)
	}
	f.fileMu.Lock()
	defer f.fileMu.Unlock()
	if err = errors.Join(err, f.file.Close()); err != nil {
		return fmt.Errorf("putting the data on disk: %w", err)
	}
	return nil
}
