package setaside

import (
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"shoal/internal/persistence/disk"
)

const (
	recordFormat  = "shoal-set-aside"
	recordVersion = 1

	keysSuffix   = ".rdb"
	recordSuffix = ".json"
)

// Record tells of one file of set-aside keys.
type Record struct {
	// Name is the file's, without its suffix. Names sort by time.
	Name string `json:"name"`
	// Path is absolute, on the node's host.
	Path string `json:"path"`
	Facts
}

// Facts is the part of a Record that is stored, and holds wherever the file is moved.
type Facts struct {
	At     time.Time `json:"at,omitzero"`
	Reason string    `json:"reason"`
	Keys   int64     `json:"keys"`
	// Cleared says that an operator has seen it.
	Cleared bool `json:"cleared,omitempty"`
}

type storedRecord struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Facts
}

func (s *Store) recordOf(name string) Record {
	return Record{Name: name, Path: filepath.Join(s.dir, name+keysSuffix)}
}

func (s *Store) recordPath(name string) string { return filepath.Join(s.dir, name+recordSuffix) }

func (s *Store) writeRecord(r Record) error {
	text, err := json.MarshalIndent(storedRecord{recordFormat, recordVersion, r.Facts}, "", "  ")
	if err != nil {
		return err
	}
	return disk.WriteFile(s.fs, s.recordPath(r.Name), append(text, '\n'))
}

// readRecords also deletes unfinished files, whose keys were never dropped.
func (s *Store) readRecords() ([]Record, error) {
	files, err := s.fs.List(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var names []string
	for _, file := range files {
		switch suffix := filepath.Ext(file); {
		case suffix != keysSuffix && suffix != recordSuffix:
		case strings.HasPrefix(file, disk.TempPrefix):
			_ = s.fs.Remove(filepath.Join(s.dir, file)) // it only takes room
		default:
			names = append(names, strings.TrimSuffix(file, suffix))
		}
	}
	slices.Sort(names)
	var records []Record
	for _, name := range slices.Compact(names) {
		// Of a cleared file that the operator has taken away, nothing is left to tell.
		if r := s.readRecord(name); !r.Cleared || slices.Contains(files, name+keysSuffix) {
			records = append(records, r)
		}
	}
	return records, nil
}

// readRecord reports a file even if its record cannot be read: that must neither
// hide the keys nor stop the node.
func (s *Store) readRecord(name string) Record {
	r := s.recordOf(name)
	var stored storedRecord
	text, err := disk.ReadFile(s.fs, s.recordPath(name))
	if err == nil && json.Unmarshal(text, &stored) == nil && stored.Format == recordFormat && stored.Version == recordVersion {
		r.Facts = stored.Facts
	} else {
		r.Reason = "its record is missing, damaged or from a newer release"
	}
	return r
}
