package persistence

import (
	"context"
	"errors"
	"io"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/persistence/aof"
	"shoal/internal/persistence/disk"
	"shoal/internal/persistence/rdb"
	"shoal/internal/replication/replog"
	"shoal/storage"
)

// longestRewriteWait bounds the wait between failing rewrites of a sound file.
// Each leaves one more increment behind.
const longestRewriteWait = 10 * time.Minute

// errRewriting refuses a second rewrite beside the first.
var errRewriting = errors.New("the append-only file is already being rewritten")

type base struct {
	*storage.Snapshot
	settings *config.Settings
}

func (b base) Write(ctx context.Context, w io.Writer, mark replog.Mark, db database.ID) error {
	return rdb.Save(ctx, w, b.Snapshot, rdb.SaveOptions{
		Origin: rdb.Origin(mark), StreamDB: db, Compress: b.settings.RDBCompression, Format: b.settings.RDBFormat, Lossless: true,
	})
}

func (f *Files) cutBase(ctx context.Context, atCut func()) (aof.Snapshot, error) {
	snapshot, err := f.Keys.Snapshot(ctx, atCut)
	return base{snapshot, f.Settings.Current()}, err
}

// StartRewrite has the append-only file rewritten in the background. With
// appendonly off, that leaves a base which nothing is appended to.
func (f *Files) StartRewrite() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.rewrite.running() || f.rewrite.scheduled {
		return errRewriting
	}
	f.rewrite.scheduled = true
	f.wake.Send()
	return nil
}

// tendFile brings the append-only file in line with the settings.
func (f *Files) tendFile() {
	f.applyFsync()
	f.fileMu.Lock()
	defer f.fileMu.Unlock()
	if f.rewriteIsDue() {
		_ = f.rewriteFile(f.ctx) // It logs its failure.
	}
	if _, _, on := f.file.Progress(); on && !f.Settings.Current().AppendOnly {
		if err := f.file.Stop(); err != nil {
			f.Logger.Error("cannot turn the append-only file off; will try again", "error", err)
		}
	}
}

func (f *Files) rewriteIsDue() bool {
	s, status := f.Settings.Current(), f.file.Status()
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.diskIsHung():
		return false
	case f.rewrite.scheduled:
		return true
	case !s.AppendOnly:
		return false
	case !status.Appending:
		return f.rewrite.rested(longestOutage)
	}
	growth := (status.Size - status.BaseSize) * 100 / max(status.BaseSize, 1)
	return s.AutoAOFRewritePercentage > 0 && growth >= int64(s.AutoAOFRewritePercentage) &&
		status.Size > s.AutoAOFRewriteMinSize && status.Err == nil && f.rewrite.rested(longestRewriteWait)
}

// rewriteFile needs f.fileMu.
func (f *Files) rewriteFile(ctx context.Context) error {
	f.mu.Lock()
	if !f.loaded || f.discarded {
		f.mu.Unlock()
		return ErrIncomplete
	}
	ctx = f.rewrite.begin(ctx)
	f.mu.Unlock()

	err := storage.ErrFlushed
	for errors.Is(err, storage.ErrFlushed) {
		err = f.file.Rewrite(ctx)
	}

	file := f.file.Status()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.rewrite.end(err) {
		f.Logger.Error("cannot rewrite the append-only file", "error", err)
		if !file.Appending && f.Settings.Current().AppendOnly {
			f.monitor.Report(disk.Rewriting, err)
		}
	} else if err == nil {
		f.monitor.Report(disk.Rewriting, nil)
		f.Logger.Info("rewrote the append-only file", "bytes", file.Size, "took", f.rewrite.took)
	}
	return err
}

// startFile returns once the append-only file follows the log, if it should.
func (f *Files) startFile(ctx context.Context) error {
	started := func() bool { return !f.Settings.Current().AppendOnly || f.file.Status().Appending }
	f.mu.Lock()
	stopping := f.stopping
	f.mu.Unlock()
	if !stopping && started() {
		return nil
	}
	f.fileMu.Lock()
	defer f.fileMu.Unlock()
	if started() {
		return nil
	}
	return f.rewriteFile(ctx)
}

// Discard says that a full sync is about to replace the data. The files keep
// the old data, and take nothing more until Rebase.
func (f *Files) Discard() error {
	f.mu.Lock()
	before := f.discarded
	f.discarded = true
	f.saves.abort()
	f.rewrite.abort()
	f.mu.Unlock()

	// Once this call has failed, the file is either being stopped already or left alone.
	givenUp := false
	setStopping := func(on bool) bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.stopping = on && !givenUp
		return f.stopping
	}
	err := f.monitor.Await(0, func() error {
		f.fileMu.Lock()
		defer f.fileMu.Unlock()
		if !setStopping(true) {
			return nil
		}
		defer setStopping(false)
		return f.file.Stop()
	})
	if err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.discarded, givenUp = before, true
	}
	return err
}

// Rebase says that the data is whole again, and returns once the append-only
// file holds it and follows the log.
func (f *Files) Rebase(ctx context.Context) error {
	f.mu.Lock()
	if f.discarded {
		// The snapshot on disk is of other data altogether.
		f.savedChanges -= max(f.Keys.Counts().Keys, 1)
	}
	f.discarded = false
	f.mu.Unlock()

	// The rewrite that holds the lock may be the one that this waits for.
	defer context.AfterFunc(ctx, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.rewrite.abort()
	})()
	return f.monitor.Await(0, func() error { return f.startFile(ctx) })
}
