// Package backup saves a cluster as a directory of RDB files with a manifest, or
// keeps its every change. It restores either, or plain RDB files, into a cluster of
// any shape. It may import the operator's other packages, and rdb.
package backup

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"shoal/internal/persistence/disk"
	"shoal/internal/topology"
	"shoal/slots"
)

const (
	manifestName   = "manifest.json"
	manifestFormat = "shoal-backup"
	// Only a partial backup has version 2, so that 0.1.0 restores any other.
	wholeVersion, manifestVersion = 1, 2
	// maxManifestBytes leaves room for a shard to each slot.
	maxManifestBytes = 16 << 20
)

// A manifest makes a set of files a backup. It is written last.
type manifest struct {
	Format  string      `json:"format"`
	Version int         `json:"version"`
	Created time.Time   `json:"created"`
	Shards  []shardFile `json:"shards"`
	// Missing holds the slots that a partial backup lacks.
	Missing  slotPairs         `json:"missing_slots,omitempty"`
	Users    *usersFile        `json:"users,omitempty"`
	Settings map[string]string `json:"settings,omitempty"`
}

type shardFile struct {
	File string `json:"file"`
	// Node is the address that the file came from.
	Node string `json:"node"`
	// Slots are those that the node owned. A key of another slot in the file is a stray copy.
	Slots slotPairs `json:"slots"`
	// Keys counts those in Slots.
	Keys   int64  `json:"keys"`
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256"`
}

// slotPairs holds the first and last slot of each range.
type slotPairs [][2]int

func pairsOf(set topology.SlotSet) slotPairs {
	pairs := make(slotPairs, len(set))
	for i, r := range set {
		pairs[i] = [2]int{int(r.First), int(r.Last)}
	}
	return pairs
}

func (p slotPairs) check() error {
	for _, pair := range p {
		if pair[0] < 0 || pair[0] > pair[1] || pair[1] >= slots.Count {
			return fmt.Errorf("%d-%d is not a range of slots", pair[0], pair[1])
		}
	}
	return nil
}

// set needs pairs that have passed check.
func (p slotPairs) set() topology.SlotSet {
	ranges := make([]slots.Range, len(p))
	for i, pair := range p {
		ranges[i] = slots.Range{First: slots.Slot(pair[0]), Last: slots.Slot(pair[1])}
	}
	return topology.NewSlotSet(ranges...)
}

func checkName(name string) error {
	if !filepath.IsLocal(name) || strings.ContainsAny(name, `/\`) {
		return fmt.Errorf("%q is not the name of a file beside it", name)
	}
	return nil
}

// names reports whether a file is part of the backup.
func (m manifest) names(file string) bool {
	return m.Users != nil && m.Users.File == file || slices.ContainsFunc(m.Shards, func(f shardFile) bool { return f.File == file })
}

func (f shardFile) check() error {
	if err := checkName(f.File); err != nil {
		return err
	}
	if sum, err := hex.DecodeString(f.SHA256); err != nil || len(sum) != 32 {
		return fmt.Errorf("%q has no SHA-256 checksum", f.File)
	}
	return f.Slots.check()
}

func (m manifest) check() error {
	if err := m.Missing.check(); err != nil {
		return err
	}
	if len(m.Shards) == 0 {
		return errors.New("it names no file")
	}
	if m.Users != nil {
		if err := checkName(m.Users.File); err != nil {
			return err
		}
	}
	covered := m.Missing.set()
	for _, f := range m.Shards {
		if err := f.check(); err != nil {
			return err
		}
		owned := f.Slots.set()
		if twice := covered.Intersect(owned); len(twice) > 0 {
			return fmt.Errorf("slots %s belong to two files", twice[0])
		}
		covered = covered.Union(owned)
	}
	if missing := topology.AllSlots().Minus(covered); len(missing) > 0 {
		return fmt.Errorf("no file has slots %s", missing[0])
	}
	return nil
}

// readManifest returns an error that is fs.ErrNotExist if dir has none.
func readManifest(dir string) (m manifest, err error) {
	path := filepath.Join(dir, manifestName)
	file, err := openRegular(path)
	if err != nil {
		return m, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxManifestBytes+1))
	if err != nil {
		return m, err
	}
	if len(text) > maxManifestBytes {
		return m, fmt.Errorf("%s is not a backup's manifest: it is over %d MB", path, maxManifestBytes>>20)
	}
	// A later version need not fit this one's fields, so the version is judged first.
	switch err = json.Unmarshal(text, &m); {
	case m.Format == manifestFormat && m.Version > manifestVersion:
		return m, fmt.Errorf("%s has version %d, and this Shoal reads version %d; use a newer one", path, m.Version, manifestVersion)
	case err == nil && (m.Format != manifestFormat || m.Version < 1):
		return m, fmt.Errorf("%s is not the manifest of a Shoal backup", path)
	case err == nil:
		err = m.check()
	}
	if err != nil {
		return m, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return m, nil
}

func (m manifest) write(fsys disk.FS, dir string) error {
	if m.Version = wholeVersion; len(m.Missing) > 0 {
		m.Version = manifestVersion
	}
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return disk.WriteFile(fsys, filepath.Join(dir, manifestName), append(text, '\n'))
}

// openRegular refuses a pipe or a device, which could block or never end.
func openRegular(path string) (*os.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return os.Open(path)
}
