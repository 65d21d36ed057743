// Package aof owns the append-only file, in the layout of Redis 7: a manifest,
// a base that is a snapshot, and increments that hold the log after it. It
// holds each reply until the file has the write. It may import disk, the log,
// admission and the packages at the bottom of the tree.
package aof

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/engine/admission"
	"shoal/internal/persistence/disk"
	"shoal/internal/replication/replog"
)

// Options connects a File to its node.
type Options struct {
	FS disk.FS
	// Monitor hears of each call to FS, and of the faults.
	Monitor *disk.Monitor
	// Dir is the directory of the files, and Name starts each of their names.
	Dir, Name string
	// Boot is disk.BootID.
	Boot    string
	Log     *replog.Log
	Gate    *replog.Gate
	Control *admission.Control
	Logger  *slog.Logger
	// Cut takes a snapshot, and calls atCut at its very moment, while no write
	// is running.
	Cut func(ctx context.Context, atCut func()) (Snapshot, error)
	// Barrier waits for the commands that are running.
	Barrier func()
}

// Snapshot is the data at one position of the log.
type Snapshot interface {
	// Write writes it as an RDB file that records mark, and the log's database there.
	Write(ctx context.Context, w io.Writer, mark replog.Mark, db database.ID) error
	Close()
}

// File is the append-only file. Load, Replay, Rewrite, Stop and Close must be
// called one at a time; the other methods may be called from anywhere.
type File struct {
	Options
	dir     directory
	lineage *lineage
	// manifest is the last that is known to be durable.
	manifest manifest

	// current is nil unless the manifest lists what is being appended to.
	current atomic.Pointer[appender]
	failing atomic.Bool
	// The files' size is older plus what current has written. baseSize is what
	// it was after the last load or rewrite.
	older, baseSize atomic.Int64

	// promiseMu keeps the lineage file true to fsync and current.
	promiseMu sync.Mutex
	fsync     atomic.Pointer[config.FsyncPolicy]

	delays  delays
	changed broadcast.Signal
}

// New returns a File that is not appending yet. It touches nothing on disk.
func New(o Options, fsync config.FsyncPolicy) *File {
	f := &File{Options: o}
	f.FS = o.Monitor.Watch(o.FS, f.urgency)
	f.dir = newDirectory(f.FS, o.Dir, o.Name)
	f.lineage = newLineage(f.dir, o.Boot)
	f.fsync.Store(&fsync)
	return f
}

// urgency says whether replies wait for a call.
func (f *File) urgency(op, path string) disk.Urgency {
	switch {
	case !strings.HasSuffix(path, incrementSuffix) || f.current.Load() == nil:
		return disk.Bulk
	case op == disk.OpSync && f.Fsync() != config.FsyncAlways:
		return disk.Background
	}
	return disk.Urgent
}

// Lineage returns a token that, once Load has returned, is the one from before
// the restart only if the file surely holds every write that was acknowledged.
func (f *File) Lineage() string { return f.lineage.current() }

// Fsync returns the policy in force.
func (f *File) Fsync() config.FsyncPolicy { return *f.fsync.Load() }

// SetFsync changes the policy.
func (f *File) SetFsync(policy config.FsyncPolicy) error {
	f.promiseMu.Lock()
	defer f.promiseMu.Unlock()
	a := f.current.Load()
	if a == nil || a.broken() || (policy == config.FsyncAlways) == (f.Fsync() == config.FsyncAlways) {
		f.fsync.Store(&policy)
		return nil
	}
	if policy == config.FsyncAlways {
		f.fsync.Store(&policy)
		return f.promise(a, true)
	}
	err := f.promise(a, false)
	if err == nil {
		f.fsync.Store(&policy)
	}
	return err
}

// promise syncs the file and then records that it is complete, and whether
// that will still be so after a power cut.
func (f *File) promise(a *appender, durable bool) error {
	if err := a.sync(true); err != nil {
		return err
	}
	err := f.lineage.store(!durable, nil)
	if a.broken() {
		return errors.Join(err, f.lineage.revoke())
	}
	return err
}

// Progress returns how far the file has the log: stored in the sense of the
// policy, which is synced for "always" and otherwise written, and synced so as
// to survive a power cut. on is false while the File is not appending.
func (f *File) Progress() (stored, synced replog.Position, on bool) {
	a := f.current.Load()
	if a == nil {
		return 0, 0, false
	}
	return replog.Position(a.stored.Load()), replog.Position(a.synced.Load()), true
}

// Changed returns a channel that is closed at the next change of Progress. Take
// it before reading that.
func (f *File) Changed() <-chan struct{} { return f.changed.Next() }

// Status describes a File.
type Status struct {
	// Appending is false until Load or Rewrite has started the File, and again
	// after a fault that only Rewrite can mend.
	Appending bool
	// Err is the failure for which writes are refused.
	Err error
	// Size is that of all the files, and BaseSize what it was after the last
	// load or rewrite.
	Size, BaseSize int64
	// Unwritten counts the bytes of the log that wait for the file.
	Unwritten int64
}

// Status returns the present state. It does not wait for the disk.
func (f *File) Status() Status {
	a := f.current.Load()
	if a == nil {
		return Status{}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return Status{a.faults.fatal == nil, a.faults.failure(), f.older.Load() + a.written.Load(), f.baseSize.Load(), a.reader.Lag()}
}

// DelayedSyncs counts the times that an fsync has been under way for another two seconds.
func (f *File) DelayedSyncs() int64 { return f.delays.count() }

// Sync forces the whole log to disk.
func (f *File) Sync() error {
	if a := f.current.Load(); a != nil {
		return a.sync(true)
	}
	return nil
}

// Stop ends appending while the node goes on. The files keep the data as it is
// now, and no longer claim to be complete. On an error it has changed nothing.
func (f *File) Stop() error {
	f.promiseMu.Lock()
	defer f.promiseMu.Unlock()
	a := f.current.Load()
	if a == nil {
		return nil
	}
	if err := f.lineage.revoke(); err != nil {
		return err
	}
	_ = a.sync(true) // Stopping is the way out of a fault, which has been logged.
	f.current.Store(nil)
	a.close()
	f.Monitor.Report(disk.Appending, nil)
	f.refuseWrites(nil)
	f.changed.Fire()
	return nil
}

// Close syncs the file and records a clean stop. Nothing may write any more.
func (f *File) Close() error {
	f.promiseMu.Lock()
	defer f.promiseMu.Unlock()
	a := f.current.Load()
	if a == nil {
		return nil
	}
	err := a.sync(true)
	a.close()
	if err != nil {
		return err
	}
	return f.lineage.store(false, &a.mark)
}
