// Package setaside keeps the keys that a node is about to drop and that may exist
// nowhere else. Each time is an RDB file, with a record of when and why that is
// reported until an operator clears it. It may import rdb and the packages below.
package setaside

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/persistence/disk"
	"shoal/internal/persistence/rdb"
	"shoal/internal/topology"
	"shoal/storage"
)

// DirName is the folder of the files, in a node's dir.
const DirName = "set-aside"

// Store is one node's set-aside files. It is safe for concurrent use.
type Store struct {
	fs   disk.FS
	dir  string
	keys *storage.Keyspace
	log  *slog.Logger

	// mu orders the changes. Readers take no lock, so a hung disk does not hide the records.
	mu      sync.Mutex
	records atomic.Pointer[[]Record]
}

// Open reads the records under a node's dir, and logs those that are not cleared.
func Open(fsys disk.FS, nodeDir string, keys *storage.Keyspace, log *slog.Logger) (*Store, error) {
	dir, err := filepath.Abs(filepath.Join(nodeDir, DirName))
	if err != nil {
		return nil, err
	}
	s := &Store{fs: fsys, dir: dir, keys: keys, log: log}
	records, err := s.readRecords()
	if err != nil {
		return nil, fmt.Errorf("read the keys that were set aside: %w", err)
	}
	s.records.Store(&records)
	for _, r := range s.Uncleared() {
		log.Warn("Keys that were set aside await an operator", "file", r.Path, "keys", r.Keys, "reason", r.Reason)
	}
	return s, nil
}

// Records returns one for each file, oldest first. The caller must not change them.
func (s *Store) Records() []Record { return *s.records.Load() }

// Uncleared returns the records that no operator has cleared.
func (s *Store) Uncleared() []Record {
	return slices.DeleteFunc(slices.Clone(s.Records()), func(r Record) bool { return r.Cleared })
}

// Save durably writes the node's present keys of some slots, the hidden ones too,
// with its scripts and functions, and returns the file's path. If the slots hold
// no key it writes nothing, and returns "". After an error the keys must be kept.
//
// It waits for slot locks and for the disk. The caller must hold no slot, and must
// already have stopped the writes to these.
func (s *Store) Save(ctx context.Context, reason string, slots topology.SlotSet) (path string, err error) {
	record, err := s.save(ctx, reason, slots)
	if err != nil {
		s.log.Error("Cannot set aside keys that may exist nowhere else, so they are kept", "dir", s.dir, "reason", reason, "error", err)
		return "", fmt.Errorf("set keys aside in %s: %w", s.dir, err)
	}
	if record.Keys > 0 {
		s.log.Error("Set aside keys that may exist nowhere else; shoal cluster status says what to do", "file", record.Path, "keys", record.Keys, "reason", reason)
	}
	return record.Path, nil
}

func (s *Store) save(ctx context.Context, reason string, slots topology.SlotSet) (Record, error) {
	if len(slots) == 0 {
		return Record{}, nil
	}
	snapshot, err := s.keys.SnapshotSlots(ctx, slots, nil)
	if err != nil {
		return Record{}, err
	}
	defer snapshot.Close()
	if snapshot.Counts.Keys == 0 {
		return Record{}, nil
	}
	now := time.Now().UTC()
	r := s.recordOf(now.Format("20060102T150405.000Z-") + strings.ToLower(rand.Text()[:4]))
	r.At, r.Reason, r.Keys = now, reason, snapshot.Counts.Keys
	if err := s.fs.Mkdir(s.dir); err != nil {
		return Record{}, err
	}
	if err := s.fs.SyncDir(filepath.Dir(s.dir)); err != nil {
		return Record{}, err
	}
	if err := disk.Replace(s.fs, r.Path, func(w io.Writer) error {
		return rdb.Save(ctx, w, snapshot, rdb.SaveOptions{Compress: true})
	}); err != nil {
		return Record{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.writeRecord(r); err != nil {
		// The keys stay in memory, and each new attempt would leave one more copy.
		return Record{}, errors.Join(err, s.fs.Remove(r.Path))
	}
	s.publish(append(slices.Clone(s.Records()), r))
	return r, nil
}

// Clear records that an operator has seen a file, which stays where it is.
func (s *Store) Clear(name string) error {
	return s.edit(name, func(records []Record, i int) ([]Record, error) {
		records[i].Cleared = true
		s.log.Info("Clearing the report of set-aside keys", "file", records[i].Path)
		return records, s.writeRecord(records[i])
	})
}

// Delete removes a file and its record.
func (s *Store) Delete(name string) error {
	return s.edit(name, func(records []Record, i int) ([]Record, error) {
		s.log.Warn("Deleting set-aside keys", "file", records[i].Path)
		for _, path := range []string{records[i].Path, s.recordPath(name)} {
			if err := s.fs.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
		return slices.Delete(records, i, i+1), s.fs.SyncDir(s.dir)
	})
}

// edit finds a name among the records, so that none from a client becomes a path.
func (s *Store) edit(name string, change func(records []Record, i int) ([]Record, error)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.Records(), func(r Record) bool { return r.Name == name })
	if i < 0 {
		return fmt.Errorf("this node has set nothing aside under the name %.100q", name)
	}
	records, err := change(slices.Clone(s.Records()), i)
	if err == nil {
		s.publish(records)
	}
	return err
}

func (s *Store) publish(records []Record) { s.records.Store(&records) }
