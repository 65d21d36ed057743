package aof

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"

	"shoal/internal/persistence/disk"
	"shoal/internal/replication/replog"
)

const lineageVersion = 1

// lineageRecord is the content of the lineage file. The file exists only while
// the append-only file holds every write that this node has acknowledged.
type lineageRecord struct {
	Version int    `json:"version"`
	Token   string `json:"token"`
	// Unsynced says that acknowledged writes may be in the page cache only, so
	// that the claim holds only until the end of Boot.
	Unsynced bool   `json:"unsynced"`
	Boot     string `json:"boot"`
	// End is where the data ended, after a clean stop.
	End *replog.Mark `json:"end,omitempty"`
}

// lineage keeps a token that outlives a restart only if no write was lost.
type lineage struct {
	fs         disk.FS
	path, boot string

	token atomic.Pointer[string]
	// mu is held around each change of the file.
	mu sync.Mutex
}

func newLineage(d directory, boot string) *lineage {
	l := &lineage{fs: d.fs, path: d.path(d.name + ".lineage"), boot: boot}
	l.token.Store(new(rand.Text()))
	return l
}

func (l *lineage) current() string { return *l.token.Load() }

// inherit takes over the stored token if the data that was loaded, up to end,
// is surely complete. Otherwise it revokes it, before any repair hides why.
// foreign says that another program has appended since a clean stop.
func (l *lineage) inherit(end replog.Mark, damaged bool) (foreign bool, err error) {
	var r lineageRecord
	text, err := disk.ReadFile(l.fs, l.path)
	switch {
	case err != nil, json.Unmarshal(text, &r) != nil, r.Version != lineageVersion, r.Token == "":
	case r.End != nil && *r.End != end:
		foreign = end.Offset > r.End.Offset
	case damaged, end.ID == "":
	case r.Unsynced && (r.Boot != l.boot || l.boot == ""):
	default:
		l.token.Store(&r.Token)
		return false, nil
	}
	return foreign, l.revoke()
}

func (l *lineage) store(unsynced bool, end *replog.Mark) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	text, err := json.Marshal(lineageRecord{lineageVersion, l.current(), unsynced, l.boot, end})
	if err != nil {
		return err
	}
	return disk.WriteFile(l.fs, l.path, append(text, '\n'))
}

// revoke makes the next start draw a new token, unless store is called first.
func (l *lineage) revoke() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.fs.Remove(l.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := l.fs.SyncDir(filepath.Dir(l.path)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
