package persistence

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/engine/admission"
	"shoal/internal/persistence/disk"
	"shoal/internal/persistence/rdb"
	"shoal/storage"
)

// longestOutage bounds the wait between attempts at work whose failure refuses
// writes or leaves them unprotected.
const longestOutage = 5 * time.Second

const saveRefusal = "MISCONF Shoal is configured to save RDB snapshots, but it's currently unable to persist to disk. " +
	"Commands that may modify the data set are disabled until a snapshot succeeds (stop-writes-on-bgsave-error option). " +
	"Please check the logs for details about the RDB error."

var (
	// ErrSaving refuses a second snapshot beside the first.
	ErrSaving = errors.New("a snapshot is already being saved")
	// ErrIncomplete refuses to write part of the data over the files.
	ErrIncomplete = errors.New("the data has not been loaded in full")
)

// beginSave needs f.mu.
func (f *Files) beginSave(ctx context.Context) (context.Context, error) {
	switch {
	case f.saves.running():
		return nil, ErrSaving
	case !f.loaded || f.discarded:
		return nil, ErrIncomplete
	}
	return f.saves.begin(ctx), nil
}

// Save writes a snapshot and returns when it is durable. The caller must hold
// no slot.
func (f *Files) Save(ctx context.Context) error {
	f.mu.Lock()
	ctx, err := f.beginSave(ctx)
	f.mu.Unlock()
	if err != nil {
		return err
	}
	return f.save(ctx, func() {})
}

// saveInstead is Save, but takes the place of a snapshot that is under way.
func (f *Files) saveInstead(ctx context.Context) error {
	for {
		if err := f.Save(ctx); !errors.Is(err, ErrSaving) {
			return err
		}
		f.mu.Lock()
		f.saves.abort()
		done := f.saves.done
		f.mu.Unlock()
		<-done
	}
}

// StartSave writes a snapshot in the background. The channel closes once later
// writes can no longer get into it.
func (f *Files) StartSave() (cut <-chan struct{}, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.startSave()
}

func (f *Files) startSave() (<-chan struct{}, error) {
	if err := f.ctx.Err(); err != nil {
		return nil, err
	}
	ctx, err := f.beginSave(f.ctx)
	if err != nil {
		return nil, err
	}
	cut, markCut := context.WithCancel(ctx)
	f.workers.Go(func() {
		defer markCut()
		_ = f.save(ctx, markCut) // It logs its failure.
	})
	return cut.Done(), nil
}

// CancelSave gives up the snapshot that is under way, and reports whether there
// was one.
func (f *Files) CancelSave() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.saves.abort()
	return f.saves.running()
}

// LastSave returns when the last snapshot succeeded, or the node started.
func (f *Files) LastSave() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.savedAt
}

func (f *Files) save(ctx context.Context, afterCut func()) error {
	var changes int64
	err := storage.ErrFlushed
	for errors.Is(err, storage.ErrFlushed) {
		var snapshot *storage.Snapshot
		o := f.saveOptions()
		snapshot, err = f.Keys.Snapshot(ctx, func() {
			changes = f.Changes()
			o.Origin, o.StreamDB = f.origin()
		})
		if afterCut(); err == nil {
			f.keysToSave.Store(snapshot.Counts.Keys)
			err = f.writeSnapshot(ctx, func(w io.Writer) error { return rdb.Save(ctx, w, snapshot, o) })
			snapshot.Close()
		}
	}
	return f.endSave(changes, err)
}

func (f *Files) saveOptions() rdb.SaveOptions {
	f.savedKeys.Store(0)
	settings := f.Settings.Current()
	return rdb.SaveOptions{Compress: settings.RDBCompression, Format: settings.RDBFormat, Saved: &f.savedKeys}
}

// origin needs every slot held.
func (f *Files) origin() (rdb.Origin, database.ID) {
	position, db := f.Log.Cut()
	return rdb.Origin(f.Log.MarkAt(position)), db
}

func (f *Files) snapshotPath() string {
	s := f.Settings.Current()
	return s.Path(s.DBFilename)
}

func (f *Files) writeSnapshot(ctx context.Context, write func(io.Writer) error) error {
	return disk.Replace(f.FS, f.snapshotPath(), func(w io.Writer) error {
		// A full sync cancels ctx before it empties the keyspace.
		return errors.Join(write(w), ctx.Err())
	})
}

func (f *Files) endSave(changes int64, err error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.saves.end(err) {
		f.Logger.Error("cannot save a snapshot", "file", f.snapshotPath(), "error", err)
	} else if err == nil {
		f.savedAt, f.savedChanges = time.Now(), changes
		f.Logger.Info("saved a snapshot", "file", f.snapshotPath(), "keys", f.keysToSave.Load(), "took", f.saves.took)
	}
	f.reportSaves()
	return err
}

// reportSaves refuses writes while snapshots fail. It needs f.mu.
func (f *Files) reportSaves() {
	refusal, fault := "", error(nil)
	if s := f.Settings.Current(); f.saves.failures > 0 && s.StopWritesOnBgsaveError && len(s.Save) > 0 {
		refusal, fault = saveRefusal, f.saves.err
	}
	f.monitor.Report(disk.Saving, fault)
	f.Control.RefuseWrites(admission.SnapshotFailed, refusal)
}

// followRules saves when a rule asks for it, and again after a failure: while
// writes are refused, no rule might ever ask.
func (f *Files) followRules() {
	rules := f.Settings.Current().Save
	if len(rules) == 0 {
		return
	}
	changes := f.Changes()
	f.mu.Lock()
	defer f.mu.Unlock()
	due := f.saves.failures > 0 || slices.ContainsFunc(rules, func(r config.SaveRule) bool {
		return changes-f.savedChanges >= r.Changes && time.Since(f.savedAt) > r.After
	})
	if due && !f.diskIsHung() && f.saves.rested(longestOutage) {
		_, _ = f.startSave() // If it cannot start now, the next tick tries.
	}
}
