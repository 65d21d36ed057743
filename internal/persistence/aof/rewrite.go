package aof

import (
	"context"
	"errors"
	"io"

	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/persistence/disk"
	"shoal/internal/replication/replog"
)

// Rewrite replaces the files by a new base and the log after it. If the File is
// not appending, this starts it. At every moment the manifest lists files that
// hold every synced write.
func (f *File) Rewrite(ctx context.Context) error {
	if a := f.current.Load(); a != nil && !a.broken() {
		return f.compact(ctx, a)
	}
	return f.create(ctx)
}

// compact moves a on to a new increment, which the old manifest gains first.
func (f *File) compact(ctx context.Context, a *appender) error {
	// This keeps short the sync at the switch, for which replies wait.
	if err := a.sync(true); err != nil {
		return err
	}
	base, increment, err := f.dir.nextParts(f.manifest)
	if err != nil {
		return err
	}
	var file disk.File
	if f.manifest, file, err = f.dir.extend(f.manifest, increment); err != nil {
		return err
	}
	var queue *replog.Reader
	var end replog.Position
	var db database.ID
	snapshot, err := f.Cut(ctx, func() {
		queue = f.Log.NewReader()
		db = f.skipToCut(queue)
		end = a.switchAtEnd(file)
	})
	if err != nil {
		return errors.Join(err, file.Close())
	}
	defer snapshot.Close()
	// What a replica has yet to apply is not in the snapshot, and may be in the old
	// increment already. So it goes into the base, after the snapshot.
	mark := queue.Mark()
	var queued []byte
	if queue.Position() < end {
		queued = opening(0, db)
	}
	for last, start := (replog.Mark{}), queue.Position(); queue.Position() < end; {
		queued = appendLog(queued, &last, queue, start, end)
	}
	queue.Close()
	a.continueIn(replog.SelectedAfter(queued, db))
	if err := a.sync(true); err != nil {
		return err
	}
	size, err := f.writeBase(ctx, base, snapshot, mark, db, queued)
	if err != nil {
		return err
	}
	if err := f.commit(manifest{base, increment}); err != nil {
		return err
	}
	f.resetSize(a, size)
	return nil
}

// skipToCut takes a reader to where the keyspace stands, and returns the log's database there.
func (f *File) skipToCut(reader *replog.Reader) database.ID {
	position, db := f.Log.Cut()
	reader.SkipTo(position)
	return db
}

// create starts a new appender, whose increment counts only with its base.
func (f *File) create(ctx context.Context) error {
	if err := f.dir.prepare(); err != nil {
		return err
	}
	base, increment, err := f.dir.nextParts(nil)
	if err != nil {
		return err
	}
	// Nothing bounds the reader until the appender has it, so no I/O comes between.
	file, err := f.FS.Create(f.dir.path(increment.name))
	if err != nil {
		return err
	}
	reader := f.Log.NewReader()
	var db database.ID
	snapshot, err := f.Cut(ctx, func() { db = f.skipToCut(reader) })
	if err != nil {
		reader.Close()
		return errors.Join(err, file.Close(), f.FS.Remove(f.dir.path(increment.name)))
	}
	defer snapshot.Close()
	mark := reader.Mark()
	a := startAppender(f, reader, file, checksum{}, opening(0, db))
	size, err := f.writeBase(ctx, base, snapshot, mark, db, nil)
	if err == nil {
		err = a.sync(true)
	}
	if err != nil {
		// A later sweep takes whichever of them is still there.
		_, _ = f.FS.Remove(f.dir.path(increment.name)), f.FS.Remove(f.dir.path(base.name))
	} else {
		err = f.commit(manifest{base, increment})
	}
	if err != nil {
		a.close()
		return err
	}
	f.resetSize(a, size)
	return f.activate(a)
}

// resume appends to the files that have just been loaded, given their checksums
// and the database that the last one ends in.
func (f *File) resume(m manifest, sums []checksum, fileDB database.ID) (err error) {
	var file disk.File
	var sum checksum
	var size int64
	for _, s := range sums {
		size += s.offset
	}
	if last := m[len(m)-1]; last.kind == kindIncrement {
		// What a killed process wrote may not have reached the disk yet.
		if err = f.syncParts(m); err == nil {
			sum = sums[len(m)-1]
			file, err = f.FS.Append(f.dir.path(last.name))
		}
	} else if _, last, err = f.dir.nextParts(m); err == nil {
		fileDB = 0
		m, file, err = f.dir.extend(m, last)
	}
	if err != nil {
		return err
	}
	f.adopt(m)
	_, logDB := f.Log.Cut()
	a := startAppender(f, f.Log.NewReader(), file, sum, opening(fileDB, logDB))
	f.resetSize(a, size-sum.offset)
	return f.activate(a)
}

func (f *File) syncParts(m manifest) error {
	for _, p := range m {
		if p.kind != kindIncrement {
			continue
		}
		file, err := f.FS.Append(f.dir.path(p.name))
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return f.FS.SyncDir(f.Dir)
}

func (f *File) writeBase(ctx context.Context, base part, snapshot Snapshot, mark replog.Mark, db database.ID, commands []byte) (int64, error) {
	path := f.dir.path(base.name)
	var out countingWriter
	err := disk.Replace(f.FS, path, func(w io.Writer) error {
		out.Writer = w
		if err := snapshot.Write(ctx, &out, mark, db); err != nil || len(commands) == 0 {
			return err
		}
		sum := checksum{offset: out.n}
		sum.add(commands)
		_, err := out.Write(sum.appendTo(commands))
		return err
	})
	return out.n, err
}

type countingWriter struct {
	io.Writer
	n int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.n += int64(n)
	return n, err
}

// commit makes m the manifest. After an error either one may be on disk, so the
// files of both have to stay.
func (f *File) commit(m manifest) error {
	err := f.dir.writeManifest(m)
	if err == nil {
		f.adopt(m)
	}
	return err
}

func (f *File) adopt(m manifest) {
	f.manifest = m
	if err := f.dir.sweep(m); err != nil {
		f.Logger.Warn("cannot delete an obsolete append-only file", "error", err)
	}
}

// resetSize records the size of the files before the one that a writes.
func (f *File) resetSize(a *appender, before int64) {
	a.writeMu.Lock()
	defer a.writeMu.Unlock()
	f.older.Store(before + a.size - a.written.Load())
	f.baseSize.Store(before + a.size)
}

// activate makes a the current appender. Its sync covers whatever was
// acknowledged before replies waited for it.
func (f *File) activate(a *appender) error {
	if broken := f.current.Load(); broken != nil {
		broken.giveUpReplies()
	}
	f.promiseMu.Lock()
	defer f.promiseMu.Unlock()
	if broken := f.current.Swap(a); broken != nil {
		broken.close()
	}
	a.engage()
	f.changed.Fire()
	return f.promise(a, f.Fsync() == config.FsyncAlways)
}
