// Package crashfs is a disk.FS in memory for tests. It can fill up, fail, and
// show at any moment what a power cut would leave. It imports only disk.
package crashfs

import (
	"bytes"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"shoal/internal/persistence/disk"
)

// FS is the file system. The root directory is ".".
type FS struct {
	mu            sync.Mutex
	live, durable map[string]*inode
	unsynced      []link
	full          bool
	before        func(op, path string) error
}

type inode struct {
	data, synced []byte
	reserved     int64
}

// A link is one atomic change of a directory: it frees a name, sets one, or both.
type link struct {
	from, to string
	file     *inode
}

func (l link) apply(names map[string]*inode) {
	delete(names, l.from)
	if l.to != "" {
		names[l.to] = l.file
	}
}

// New returns an empty file system.
func New() *FS { return &FS{live: map[string]*inode{}, durable: map[string]*inode{}} }

// Before has hook called ahead of every change. An error from it fails the change.
func (c *FS) Before(hook func(op, path string) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.before = hook
}

// SetFull says whether files may grow past what they have reserved.
func (c *FS) SetFull(full bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.full = full
}

// Killed returns what the death of the process would leave: everything.
func (c *FS) Killed() *FS {
	c.mu.Lock()
	defer c.mu.Unlock()
	return image(c.live, func(n *inode) []byte { return n.data })
}

// PowerCut returns one of the states that a power cut could leave. Each
// unsynced change of a directory may be lost. A file keeps any prefix of its
// unsynced bytes, and may have zeros in place of the rest.
func (c *FS) PowerCut(random *rand.Rand) *FS {
	c.mu.Lock()
	defer c.mu.Unlock()
	names := maps.Clone(c.durable)
	for _, l := range c.unsynced {
		if random.IntN(2) == 0 {
			l.apply(names)
		}
	}
	return image(names, func(n *inode) []byte {
		if !bytes.HasPrefix(n.data, n.synced) {
			return n.synced
		}
		kept := slices.Clip(n.data[:len(n.synced)+random.IntN(len(n.data)-len(n.synced)+1)])
		return append(kept, make([]byte, random.IntN(2)*(len(n.data)-len(kept)))...)
	})
}

func image(names map[string]*inode, content func(*inode) []byte) *FS {
	c := New()
	for _, path := range slices.Sorted(maps.Keys(names)) {
		if dir := filepath.Dir(path); dir == "." || names[dir] != nil {
			data := slices.Clip(content(names[path]))
			c.live[path] = &inode{data: data, synced: data}
		}
	}
	c.durable = maps.Clone(c.live)
	return c
}

func (c *FS) change(op, path string, do func() error) error {
	c.mu.Lock()
	hook := c.before
	c.mu.Unlock()
	var err error
	if hook != nil {
		err = hook(op, path)
	}
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		err = do()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return nil
}

func (c *FS) relink(l link) error {
	if dir := filepath.Dir(l.to); l.file == nil || dir != "." && c.live[dir] == nil {
		return fs.ErrNotExist
	}
	l.apply(c.live)
	c.unsynced = append(c.unsynced, l)
	return nil
}

type source struct{ *bytes.Reader }

func (source) Close() error { return nil }

// Open implements disk.FS.
func (c *FS) Open(path string) (disk.Source, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := c.live[path]; n != nil {
		return source{bytes.NewReader(n.data)}, nil
	}
	return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
}

// Create implements disk.FS.
func (c *FS) Create(path string) (disk.File, error) {
	f := &file{c, path, &inode{}}
	return f, c.change("create", path, func() error { return c.relink(link{to: path, file: f.inode}) })
}

// Append implements disk.FS.
func (c *FS) Append(path string) (disk.File, error) {
	f := &file{fs: c, path: path}
	return f, c.change("open", path, func() error {
		if f.inode = c.live[path]; f.inode == nil {
			return fs.ErrNotExist
		}
		return nil
	})
}

// Rename implements disk.FS.
func (c *FS) Rename(from, to string) error {
	return c.change("rename", to, func() error { return c.relink(link{from, to, c.live[from]}) })
}

// Remove implements disk.FS.
func (c *FS) Remove(path string) error {
	return c.change("remove", path, func() error { return c.relink(link{from: path, file: c.live[path]}) })
}

// Mkdir implements disk.FS.
func (c *FS) Mkdir(path string) error {
	return c.change("mkdir", path, func() error {
		if c.live[path] != nil {
			return nil
		}
		return c.relink(link{to: path, file: &inode{}})
	})
}

// List implements disk.FS.
func (c *FS) List(dir string) ([]string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if dir != "." && c.live[dir] == nil {
		return nil, fs.ErrNotExist
	}
	var names []string
	for path := range c.live {
		if filepath.Dir(path) == dir {
			names = append(names, filepath.Base(path))
		}
	}
	slices.Sort(names)
	return names, nil
}

// SyncDir implements disk.FS.
func (c *FS) SyncDir(dir string) error {
	return c.change("syncdir", dir, func() error {
		c.unsynced = slices.DeleteFunc(c.unsynced, func(l link) bool {
			here := filepath.Dir(max(l.from, l.to)) == dir
			if here {
				l.apply(c.durable)
			}
			return here
		})
		return nil
	})
}

type file struct {
	fs   *FS
	path string
	*inode
}

func (f *file) Write(p []byte) (n int, err error) {
	err = f.fs.change("write", f.path, func() error {
		if n = len(p); f.fs.full {
			n = min(n, max(int(f.reserved)-len(f.data), 0))
		}
		if f.data = append(f.data, p[:n]...); n < len(p) {
			return syscall.ENOSPC
		}
		return nil
	})
	return n, err
}

func (f *file) Sync() error {
	return f.fs.change("sync", f.path, func() error { f.synced = f.data; return nil })
}

func (f *file) Truncate(size int64) error {
	return f.fs.change("truncate", f.path, func() error { f.data = f.data[:size:size]; return nil })
}

func (f *file) Reserve(offset, length int64) error {
	return f.fs.change("reserve", f.path, func() error {
		if f.fs.full {
			return syscall.ENOSPC
		}
		f.reserved = offset + length
		return nil
	})
}

func (f *file) Close() error { return nil }
