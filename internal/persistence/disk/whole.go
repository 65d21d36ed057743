package disk

import (
	"errors"
	"io"
	"path/filepath"
)

// TempPrefix starts the name of a file that is not complete yet.
const TempPrefix = "temp-"

// syncEvery bounds a large file's unsynced bytes, behind which the fsync of the
// append-only file would have to queue.
const syncEvery = 16 << 20

// TempPath returns where Replace writes before it renames.
func TempPath(path string) string {
	return filepath.Join(filepath.Dir(path), TempPrefix+filepath.Base(path))
}

// Replace durably puts what write produces at path. After a crash or an error,
// path holds either all of it or what it held before.
func Replace(fsys FS, path string, write func(io.Writer) error) error {
	temp := TempPath(path)
	f, err := fsys.Create(temp)
	if err != nil {
		return err
	}
	if err = write(&steadyWriter{file: f}); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = fsys.Rename(temp, path)
	}
	if err != nil {
		_ = fsys.Remove(temp) // The next attempt overwrites it.
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}

// WriteFile is Replace for content that is in memory.
func WriteFile(fsys FS, path string, content []byte) error {
	return Replace(fsys, path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// ReadFile returns a small file's content.
func ReadFile(fsys FS, path string) ([]byte, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.NewSectionReader(f, 0, f.Size()))
	return content, errors.Join(err, f.Close())
}

type steadyWriter struct {
	file     File
	unsynced int
}

func (w *steadyWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	if w.unsynced += n; err == nil && w.unsynced >= syncEvery {
		w.unsynced, err = 0, w.file.Sync()
	}
	return n, err
}
