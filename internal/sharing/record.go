package sharing

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync"

	"shoal/internal/config"
)

const (
	// recordSuffix follows the name of the cluster-config-file.
	recordSuffix = ".shared"
	recordFormat = 1
)

// record is what a node remembers across a restart. Its maps and slices are replaced, never edited.
type record struct {
	Format   int            `json:"format"`
	Users    usersRecord    `json:"users"`
	Settings settingsRecord `json:"settings"`
}

// recordFile holds the record. A change to it waits for no disk, and is safe after the next flush.
type recordFile struct {
	path string
	log  *slog.Logger

	mu      sync.Mutex
	current record
	dirty   bool

	// writing orders the flushes, and guards the rest.
	writing sync.Mutex
	written []byte
	failing bool
}

func openRecord(path string, logger *slog.Logger) (*recordFile, error) {
	f := &recordFile{path: path, log: logger, current: record{Format: recordFormat}}
	var err error
	if f.written, err = os.ReadFile(path); errors.Is(err, fs.ErrNotExist) {
		return f, nil
	} else if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(f.written, &f.current); err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); delete it, and the node takes the users and settings of its cluster, or else those of its own files", path, err)
	}
	if f.current.Format != recordFormat {
		return nil, fmt.Errorf("%s has format %d, and this release reads format %d; run a newer release", path, f.current.Format, recordFormat)
	}
	return f, nil
}

func (f *recordFile) read() record {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.current
}

func (f *recordFile) update(change func(*record)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.current)
	f.dirty = true
}

func (f *recordFile) flush() error {
	f.writing.Lock()
	defer f.writing.Unlock()
	f.mu.Lock()
	current, dirty := f.current, f.dirty
	f.dirty = false
	f.mu.Unlock()
	if !dirty && !f.failing {
		return nil
	}
	content, err := json.Marshal(current)
	if err == nil && (f.failing || !bytes.Equal(content, f.written)) {
		err = config.ReplaceFile(f.path, content, true)
	}
	if err != nil && !f.failing {
		f.log.Error("Cannot write the node's record of users and settings; will try again", "file", f.path, "error", err)
	}
	f.written, f.failing = content, err != nil
	return err
}
