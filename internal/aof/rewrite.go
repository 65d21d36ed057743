package aof

import (
	"context"
	"errors"
	"io"

	"shoal/internal/config"
	"shoal/internal/disk"
	"shoal/internal/replog"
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
	var mark replog.Mark
	snapshot, err := f.Cut(ctx, func() {
		mark = f.Log.MarkAt(f.Log.End())
		a.switchAt(f.Log.End(), file)
	})
	if err != nil {
		return errors.Join(err, file.Close())
	}
	defer snapshot.Close()
	if err := a.sync(true); err != nil {
		return err
	}
	size, err := f.writeBase(ctx, base, snapshot, mark)
	if err != nil {
		return err
	}
	if err := f.commit(manifest{base, increment}); err != nil {
		return err
	}
	f.resetSize(a, size)
	return nil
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
	reader := f.Log.NewReader()
	snapshot, err := f.Cut(ctx, func() { reader.SkipTo(f.Log.End()) })
	if err != nil {
		reader.Close()
		return err
	}
	defer snapshot.Close()
	mark := reader.Mark()
	file, err := f.FS.Create(f.dir.path(increment.name))
	if err != nil {
		reader.Close()
		return err
	}
	a := startAppender(f, reader, file, 0)
	size, err := f.writeBase(ctx, base, snapshot, mark)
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

// resume appends to the files that have just been loaded, given their sizes.
func (f *File) resume(m manifest, sizes []int64) (err error) {
	var file disk.File
	var size, older int64
	for _, n := range sizes {
		older += n
	}
	if last := m[len(m)-1]; last.kind == kindIncrement {
		// What a killed process wrote may not have reached the disk yet.
		if err = f.syncParts(m); err == nil {
			size = sizes[len(m)-1]
			file, err = f.FS.Append(f.dir.path(last.name))
		}
	} else if _, last, err = f.dir.nextParts(m); err == nil {
		m, file, err = f.dir.extend(m, last)
	}
	if err != nil {
		return err
	}
	f.adopt(m)
	a := startAppender(f, f.Log.NewReader(), file, size)
	f.resetSize(a, older-size)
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

func (f *File) writeBase(ctx context.Context, base part, snapshot Snapshot, mark replog.Mark) (int64, error) {
	path := f.dir.path(base.name)
	if err := disk.Replace(f.FS, path, func(w io.Writer) error { return snapshot.Write(ctx, w, mark) }); err != nil {
		return 0, err
	}
	written, err := f.FS.Open(path)
	if err != nil {
		return 0, err
	}
	return written.Size(), written.Close()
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
	a.mu.Lock()
	defer a.mu.Unlock()
	f.older.Store(before + a.size - a.written)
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
