package backup

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gofrs/flock"

	"shoal/internal/operator/backup/history"
	"shoal/internal/persistence/disk"
	"shoal/internal/topology"
)

// shardName matches the files of a backup. Each run has a mark of its own, so it
// writes over nothing that an earlier manifest names.
var shardName = regexp.MustCompile(`^(` + disk.TempPrefix + `)?shoal-[a-z2-7]{8}-(shard-\d+\.rdb|users\.acl)$`)

func newMark() string { return strings.ToLower(rand.Text()[:8]) }

func shardFileName(mark string, index int) string {
	return fmt.Sprintf("shoal-%s-shard-%d.rdb", mark, index+1)
}

func usersFileName(mark string) string { return "shoal-" + mark + "-users.acl" }

func writtenByBackup(name string) bool {
	return shardName.MatchString(name) || name == disk.TempPrefix+manifestName
}

// checkEntries refuses a directory that holds a name which is not ours.
func checkEntries(dir string, ours func(name string) bool) error {
	names, err := disk.OS{}.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot use %s for a backup: %w", dir, err)
	}
	for _, name := range names {
		switch {
		case ours(name), name == "lost+found": // in the root of every fresh ext4 volume
		case history.Owns(name):
			return fmt.Errorf("%s holds a continuous backup; go on with it by --follow, or name a new or empty directory", dir)
		case name == manifestName || writtenByBackup(name):
			return fmt.Errorf("%s holds a backup that was taken without --follow; name a new or empty directory", dir)
		default:
			return fmt.Errorf("%s holds %q, which is no part of a backup; name a new or empty directory", dir, name)
		}
	}
	return nil
}

// checkDestination refuses a directory in which a backup would displace anything
// but the remains of an interrupted one, or a whole one that is to be replaced.
func checkDestination(dir string, replace bool) error {
	if err := checkEntries(dir, func(name string) bool { return name == manifestName || writtenByBackup(name) }); err != nil {
		return err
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

// checkDisplaced keeps a partial backup from replacing one that has the slots which it lacks.
func checkDisplaced(dir string, missing topology.SlotSet) error {
	if m, err := readManifest(dir); err == nil {
		if lost := missing.Minus(m.Missing.set()); len(lost) > 0 {
			return fmt.Errorf("the backup in %s has slots %s, which a partial one would lack; name another directory", dir, spellSlots(lost))
		}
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
		if writtenByBackup(name) && !m.names(name) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
		}
	}
	return err
}
