package persistence

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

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

// beginSave needs e.mu.
func (e *Files) beginSave(ctx context.Context) (context.Context, error) {
	switch {
	case e.saves.running():
		return nil, ErrSaving
	case !e.loaded || e.discarded:
		return nil, ErrIncomplete
	}
	return e.saves.begin(ctx), nil
}

// Save writes a snapshot and returns when it is durable. The caller must hold
// no slot.
func (e *Files) Save(ctx context.Context) error {
	e.mu.Lock()
	ctx, err := e.beginSave(ctx)
	e.mu.Unlock()
	if err != nil {
		return err
	}
	return e.save(ctx, func() {})
}

// saveInstead is Save, but takes the place of a snapshot that is under way.
func (e *Files) saveInstead(ctx context.Context) error {
	for {
		if err := e.Save(ctx); !errors.Is(err, ErrSaving) {
			return err
		}
		e.mu.Lock()
		e.saves.abort()
		done := e.saves.done
		e.mu.Unlock()
		<-done
	}
}

// StartSave writes a snapshot in the background. The channel closes once later
// writes can no longer get into it.
func (e *Files) StartSave() (cut <-chan struct{}, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.startSave()
}

func (e *Files) startSave() (<-chan struct{}, error) {
	if err := e.ctx.Err(); err != nil {
		return nil, err
	}
	ctx, err := e.beginSave(e.ctx)
	if err != nil {
		return nil, err
	}
	cut, markCut := context.WithCancel(ctx)
	e.workers.Go(func() {
		defer markCut()
		_ = e.save(ctx, markCut) // It logs its failure.
	})
	return cut.Done(), nil
}

// CancelSave gives up the snapshot that is under way, and reports whether there
// was one.
func (e *Files) CancelSave() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.saves.abort()
	return e.saves.running()
}

// LastSave returns when the last snapshot succeeded, or the node started.
func (e *Files) LastSave() time.Time {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.savedAt
}

func (e *Files) save(ctx context.Context, afterCut func()) error {
	var changes int64
	err := storage.ErrFlushed
	for errors.Is(err, storage.ErrFlushed) {
		var snapshot *storage.Snapshot
		o := e.saveOptions()
		snapshot, err = e.Keys.Snapshot(ctx, func() { changes, o.Origin = e.Changes(), e.origin() })
		if afterCut(); err == nil {
			e.keysToSave.Store(snapshot.Counts.Keys)
			err = e.writeSnapshot(ctx, func(w io.Writer) error { return rdb.Save(ctx, w, snapshot, o) })
			snapshot.Close()
		}
	}
	return e.endSave(changes, err)
}

func (e *Files) saveOptions() rdb.SaveOptions {
	e.savedKeys.Store(0)
	return rdb.SaveOptions{Compress: e.Settings.Current().RDBCompression, Saved: &e.savedKeys}
}

// origin needs every slot held.
func (e *Files) origin() rdb.Origin { return rdb.Origin(e.Log.MarkAt(e.Log.Applied())) }

func (e *Files) snapshotPath() string {
	s := e.Settings.Current()
	return s.Path(s.DBFilename)
}

func (e *Files) writeSnapshot(ctx context.Context, write func(io.Writer) error) error {
	return disk.Replace(e.FS, e.snapshotPath(), func(w io.Writer) error {
		// A full sync cancels ctx before it empties the keyspace.
		return errors.Join(write(w), ctx.Err())
	})
}

func (e *Files) endSave(changes int64, err error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.saves.end(err) {
		e.Logger.Error("cannot save a snapshot", "file", e.snapshotPath(), "error", err)
	} else if err == nil {
		e.savedAt, e.savedChanges = time.Now(), changes
		e.Logger.Info("saved a snapshot", "file", e.snapshotPath(), "keys", e.keysToSave.Load(), "took", e.saves.took)
	}
	e.reportSaves()
	return err
}

// reportSaves refuses writes while snapshots fail. It needs e.mu.
func (e *Files) reportSaves() {
	refusal, fault := "", error(nil)
	if s := e.Settings.Current(); e.saves.failures > 0 && s.StopWritesOnBgsaveError && len(s.Save) > 0 {
		refusal, fault = saveRefusal, e.saves.err
	}
	e.monitor.Report(disk.Saving, fault)
	e.Control.RefuseWrites(admission.SnapshotFailed, refusal)
}

// followRules saves when a rule asks for it, and again after a failure: while
// writes are refused, no rule might ever ask.
func (e *Files) followRules() {
	rules := e.Settings.Current().Save
	if len(rules) == 0 {
		return
	}
	changes := e.Changes()
	e.mu.Lock()
	defer e.mu.Unlock()
	due := e.saves.failures > 0 || slices.ContainsFunc(rules, func(r config.SaveRule) bool {
		return changes-e.savedChanges >= r.Changes && time.Since(e.savedAt) > r.After
	})
	if due && !e.diskIsHung() && e.saves.rested(longestOutage) {
		_, _ = e.startSave() // If it cannot start now, the next tick tries.
	}
}
