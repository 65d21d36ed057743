// Package disk is the seam between persistence and the file system, so that
// tests can fill it, fail it and cut its power, and a Monitor can judge the disk.
// It imports nothing else from Shoal.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// FS is a file system. A file's bytes survive a power cut once it has been
// synced, and its name once its directory has.
type FS interface {
	Open(path string) (Source, error)
	// Create opens an empty file for appending, in place of any that is there.
	Create(path string) (File, error)
	// Append opens an existing file for appending.
	Append(path string) (File, error)
	Rename(from, to string) error
	Remove(path string) error
	// Mkdir makes a directory unless it exists.
	Mkdir(path string) error
	// List returns the names in a directory.
	List(dir string) ([]string, error)
	SyncDir(dir string) error
}

// Source is a file that is open for reading.
type Source interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// File is a file that is open for appending. Sync may run beside Write.
type File interface {
	io.WriteCloser
	Sync() error
	Truncate(size int64) error
	// Reserve sets aside room for length bytes at offset without changing the
	// file's size. It fails only if there is no room.
	Reserve(offset, length int64) error
}

// OS is the operating system's file system.
type OS struct{}

const (
	fileMode = 0o644
	dirMode  = 0o755
)

type osSource struct {
	*os.File
	size int64
}

func (s osSource) Size() int64 { return s.size }

// Open implements FS.
func (OS) Open(path string) (Source, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return osSource{f, info.Size()}, nil
}

type osFile struct{ *os.File }

func openForAppend(path string, flags int) (File, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|flags, fileMode)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

// Create implements FS.
func (OS) Create(path string) (File, error) { return openForAppend(path, os.O_CREATE|os.O_TRUNC) }

// Append implements FS.
func (OS) Append(path string) (File, error) { return openForAppend(path, 0) }

// Rename implements FS.
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements FS.
func (OS) Remove(path string) error { return os.Remove(path) }

// Mkdir implements FS.
func (OS) Mkdir(path string) error {
	if err := os.Mkdir(path, dirMode); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// List implements FS.
func (OS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// SyncDir implements FS.
func (OS) SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
