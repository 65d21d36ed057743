// Package catalog holds the source of a node's scripts and function libraries,
// which are saved, replicated and moved with its keys. It runs none of them, and
// imports only the log's positions and the packages below them.
package catalog

import (
	"cmp"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"shoal/internal/replication/replog"
)

// Catalog is safe for concurrent use. The zero value is empty.
type Catalog struct {
	// Order is held around a change and its record in the log, and at a snapshot's
	// cut, as a slot's lock is for its keys. No slot may be awaited under it.
	Order sync.Mutex

	// serial counts the additions.
	serial    atomic.Uint64
	libraries atomic.Pointer[Libraries]

	mu      sync.RWMutex
	scripts map[ID]*Script
	shelves [kinds]shelf
	evicted int64
}

// Contents is some of a catalog, the oldest first.
type Contents struct {
	Scripts   []*Script
	Libraries []*Library
}

// Shared returns what a snapshot holds: all but the Local scripts.
func (c *Catalog) Shared() Contents {
	all, _ := c.Since(0)
	all.Scripts = slices.DeleteFunc(all.Scripts, func(s *Script) bool { return s.Kind == Local })
	return all
}

// A Cursor stands for all that had been added at some time. Zero is the start.
type Cursor uint64

// Since returns what has been added after a cursor and is still there, and the next cursor.
func (c *Catalog) Since(from Cursor) (added Contents, next Cursor) {
	if Cursor(c.serial.Load()) == from {
		return added, from
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	for i := range c.shelves {
		for at := c.shelves[i].Back(); at != nil && scriptAt(at).serial > from; at = at.Prev() {
			added.Scripts = append(added.Scripts, scriptAt(at))
		}
	}
	slices.SortFunc(added.Scripts, func(a, b *Script) int { return cmp.Compare(a.serial, b.serial) })
	for _, l := range c.Libraries().All {
		if l.serial > from {
			added.Libraries = append(added.Libraries, l)
		}
	}
	return added, Cursor(c.serial.Load())
}

// Load adds what a snapshot held. A library replaces one of its name.
func (c *Catalog) Load(contents Contents) {
	for _, s := range contents.Scripts {
		c.Add(s, 0)
	}
	if len(contents.Libraries) > 0 {
		c.SetLibraries(c.Libraries().With(contents.Libraries...), 0)
	}
}

// Clear empties the catalog.
func (c *Catalog) Clear() {
	c.FlushScripts(Loaded, Evictable, Local)
	c.SetLibraries(nil, 0)
}

// Commands yields the commands that add the contents to any server.
func (c Contents) Commands() iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for _, l := range c.Libraries {
			if !yield([]string{"FUNCTION", "LOAD", l.Code}) {
				return
			}
		}
		for _, s := range c.Scripts {
			if !yield(s.Command()) {
				return
			}
		}
	}
}

// A Journal appends a command to the log, and returns where that then ends.
type Journal func(args ...string) replog.Position
