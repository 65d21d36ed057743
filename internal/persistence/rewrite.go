package persistence

import (
	"context"
	"errors"
	"io"
	"time"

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
	compress bool
}

func (b base) Write(ctx context.Context, w io.Writer, mark replog.Mark) error {
	return rdb.Save(ctx, w, b.Snapshot, rdb.SaveOptions{Origin: rdb.Origin(mark), Compress: b.compress})
}

func (e *Files) cutBase(ctx context.Context, atCut func()) (aof.Snapshot, error) {
	snapshot, err := e.Keys.Snapshot(ctx, atCut)
	return base{snapshot, e.Settings.Current().RDBCompression}, err
}

// StartRewrite has the append-only file rewritten in the background. With
// appendonly off, that leaves a base which nothing is appended to.
func (e *Files) StartRewrite() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.rewrite.running() || e.rewrite.scheduled {
		return errRewriting
	}
	e.rewrite.scheduled = true
	e.wake.Send()
	return nil
}

// tendFile brings the append-only file in line with the settings.
func (e *Files) tendFile() {
	e.applyFsync()
	e.fileMu.Lock()
	defer e.fileMu.Unlock()
	if e.rewriteIsDue() {
		_ = e.rewriteFile(e.ctx) // It logs its failure.
	}
	if _, _, on := e.file.Progress(); on && !e.Settings.Current().AppendOnly {
		if err := e.file.Stop(); err != nil {
			e.Logger.Error("cannot turn the append-only file off; will try again", "error", err)
		}
	}
}

func (e *Files) rewriteIsDue() bool {
	s, status := e.Settings.Current(), e.file.Status()
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.diskIsHung():
		return false
	case e.rewrite.scheduled:
		return true
	case !s.AppendOnly:
		return false
	case !status.Appending:
		return e.rewrite.rested(longestOutage)
	}
	growth := (status.Size - status.BaseSize) * 100 / max(status.BaseSize, 1)
	return s.AutoAOFRewritePercentage > 0 && growth >= int64(s.AutoAOFRewritePercentage) &&
		status.Size > s.AutoAOFRewriteMinSize && status.Err == nil && e.rewrite.rested(longestRewriteWait)
}

// rewriteFile needs e.fileMu.
func (e *Files) rewriteFile(ctx context.Context) error {
	e.mu.Lock()
	if !e.loaded || e.discarded {
		e.mu.Unlock()
		return ErrIncomplete
	}
	ctx = e.rewrite.begin(ctx)
	e.mu.Unlock()

	err := storage.ErrFlushed
	for errors.Is(err, storage.ErrFlushed) {
		err = e.file.Rewrite(ctx)
	}

	file := e.file.Status()
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.rewrite.end(err) {
		e.Logger.Error("cannot rewrite the append-only file", "error", err)
		if !file.Appending && e.Settings.Current().AppendOnly {
			e.monitor.Report(disk.Rewriting, err)
		}
	} else if err == nil {
		e.monitor.Report(disk.Rewriting, nil)
		e.Logger.Info("rewrote the append-only file", "bytes", file.Size, "took", e.rewrite.took)
	}
	return err
}

// startFile returns once the append-only file follows the log, if it should.
func (e *Files) startFile(ctx context.Context) error {
	started := func() bool { return !e.Settings.Current().AppendOnly || e.file.Status().Appending }
	e.mu.Lock()
	stopping := e.stopping
	e.mu.Unlock()
	if !stopping && started() {
		return nil
	}
	e.fileMu.Lock()
	defer e.fileMu.Unlock()
	if started() {
		return nil
	}
	return e.rewriteFile(ctx)
}

// Discard says that a full sync is about to replace the data. The files keep
// the old data, and take nothing more until Rebase.
func (e *Files) Discard() error {
	e.mu.Lock()
	before := e.discarded
	e.discarded = true
	e.saves.abort()
	e.rewrite.abort()
	e.mu.Unlock()

	// Once this call has failed, the file is either being stopped already or left alone.
	givenUp := false
	setStopping := func(on bool) bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.stopping = on && !givenUp
		return e.stopping
	}
	err := e.monitor.Await(0, func() error {
		e.fileMu.Lock()
		defer e.fileMu.Unlock()
		if !setStopping(true) {
			return nil
		}
		defer setStopping(false)
		return e.file.Stop()
	})
	if err != nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.discarded, givenUp = before, true
	}
	return err
}

// Rebase says that the data is whole again, and returns once the append-only
// file holds it and follows the log.
func (e *Files) Rebase(ctx context.Context) error {
	e.mu.Lock()
	if e.discarded {
		// The snapshot on disk is of other data altogether.
		e.savedChanges -= max(e.Keys.Counts().Keys, 1)
	}
	e.discarded = false
	e.mu.Unlock()

	// The rewrite that holds the lock may be the one that this waits for.
	defer context.AfterFunc(ctx, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.rewrite.abort()
	})()
	return e.monitor.Await(0, func() error { return e.startFile(ctx) })
}
