package backup

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"shoal/internal/persistence/disk"
)

// shardName matches the files of a backup. Each run has a mark of its own, so it
// writes over nothing that an earlier manifest names.
var shardName = regexp.MustCompile(`^(` + disk.TempPrefix + `)?shoal-[a-z2-7]{8}-shard-\d+\.rdb$`)

func newMark() string { return strings.ToLower(rand.Text()[:8]) }

func shardFileName(mark string, index int) string {
	return fmt.Sprintf("shoal-%s-shard-%d.rdb", mark, index+1)
}

func writtenByBackup(name string) bool {
	return shardName.MatchString(name) || name == disk.TempPrefix+manifestName
}

// checkDestination refuses a directory in which a backup would displace anything
// but the remains of an interrupted one, or a whole one that is to be replaced.
func checkDestination(dir string, replace bool) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot use %s for a backup: %w", dir, err)
	}
	for _, entry := range entries {
		// lost+found is in the root of every fresh ext4 volume.
		if name := entry.Name(); name != manifestName && name != "lost+found" && !writtenByBackup(name) {
			return fmt.Errorf("%s holds %q, which is no part of a backup; name a new or empty directory", dir, name)
		}
	}
	switch m, err := readManifest(dir); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return fmt.Errorf("%w; name a new or empty directory", err)
	case !replace:
		return fmt.Errorf("%s holds the backup of %s; name another directory, or pass --replace", dir, m.Created.Format("2006-01-02 15:04:05 MST"))
	}
	return nil
}

// lockDestination makes dir, and keeps other backups out of it until unlock.
func lockDestination(dir string) (unlock func() error, err error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, fmt.Errorf("cannot use %s for a backup: %w", dir, err)
	}
	if err := (disk.OS{}).SyncDir(filepath.Dir(filepath.Clean(dir))); err != nil && !errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot lock %s: %w", dir, err)
	case !locked:
		return nil, fmt.Errorf("another backup is writing to %s", dir)
	}
	return lock.Unlock, nil
}

// sweep deletes what backups have written to dir and its manifest does not name.
func sweep(dir string) error {
	m, err := readManifest(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		if writtenByBackup(name) && !slices.ContainsFunc(m.Shards, func(f shardFile) bool { return f.File == name }) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
		}
	}
	return err
}
