package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"shoal/internal/operator/backup/history"
	"shoal/internal/persistence/disk"
	"shoal/internal/topology"
)

// A part is a file to restore from.
type part struct {
	path string
	size int64
	// wanted holds the slots whose keys are taken from it.
	wanted topology.SlotSet
	// sha256 and keys are what the backup has recorded of it, if anything.
	sha256 string
	keys   *int64
	// compressed is set for a snapshot of a continuous backup.
	compressed bool
	// content is set by the source's check.
	content content
}

// A source is what a restore reads: some files, and perhaps the changes after them.
type source struct {
	parts []*part
	// plan is set for a moment of a continuous backup.
	plan *plan
	// missing has the slots that a partial backup lacks.
	missing topology.SlotSet
	// shared has no users if they cannot be read, for the reason in usersFault.
	shared     history.Shared
	usersFault error
	// release lets a running backup delete the files again.
	release func()

	choice
	// tally is of the parts after check, and of the restored keys after send.
	tally
}

// identity is the same for the same data under any names.
func (s *source) identity() string {
	if s.plan != nil {
		return momentPrefix + s.plan.until.UTC().Format(time.RFC3339Nano) + " " + s.plan.chain.Cluster + s.match
	}
	sums := make([]string, len(s.parts))
	for i, p := range s.parts {
		sums[i] = p.content.sha256
	}
	slices.Sort(sums)
	return checksumOf(fmt.Append(nil, sums)) + s.match
}

// momentPrefix starts the identity of a moment, and is followed by its time.
const momentPrefix = "until "

// isContinuous reports whether path is the directory of a continuous backup.
func isContinuous(path string) bool {
	names, _ := disk.OS{}.List(path) // findFiles says what is wrong with it.
	return slices.ContainsFunc(names, history.Owns)
}

// findFiles lists the files of a backup, of a directory of RDB files, or the one
// file that path is.
func findFiles(path string) (*source, error) {
	s := &source{release: func() {}}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no file or directory %s", path)
	case err != nil:
		return nil, err
	case info.IsDir():
	case info.Name() == manifestName:
		path = filepath.Dir(path)
	default:
		s.parts = []*part{{path: path, size: info.Size(), wanted: topology.AllSlots()}}
		return s, nil
	}
	m, err := readManifest(path)
	if errors.Is(err, fs.ErrNotExist) {
		s.parts, err = plainParts(path)
		return s, err
	}
	if err != nil {
		return nil, err
	}
	s.missing, s.shared.Settings = m.Missing.set(), m.Settings
	if m.Users != nil {
		s.shared.Users, s.usersFault = m.Users.read(path)
	}
	for _, f := range m.Shards {
		p := &part{path: filepath.Join(path, f.File), size: f.Bytes, wanted: f.Slots.set(), sha256: f.SHA256, keys: &f.Keys}
		switch info, err := os.Lstat(p.path); {
		case errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("the backup is incomplete: %s is missing", p.path)
		case err != nil:
			return nil, err
		case !info.Mode().IsRegular():
			return nil, fmt.Errorf("%s is a link or a directory, where the backup has a file", p.path)
		case info.Size() < f.Bytes:
			return nil, fmt.Errorf("%s is cut short: it has %d bytes of %d", p.path, info.Size(), f.Bytes)
		case info.Size() > f.Bytes:
			return nil, fmt.Errorf("%s is damaged: it has %d bytes, and the manifest says %d", p.path, info.Size(), f.Bytes)
		}
		s.parts = append(s.parts, p)
	}
	return s, nil
}

func plainParts(dir string) ([]*part, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var parts []*part
	for _, entry := range entries {
		name, path := strings.ToLower(entry.Name()), filepath.Join(dir, entry.Name())
		switch {
		case writtenByBackup(name):
			return nil, fmt.Errorf("the backup in %s has no %s: it was interrupted, or not copied whole", dir, manifestName)
		case strings.HasSuffix(name, ".rdb.zst"):
			return nil, fmt.Errorf("%s is one chain of a continuous backup: name the directory that holds it", dir)
		case strings.HasSuffix(name, ".base.rdb"):
			return nil, fmt.Errorf("%s is only the start of an append-only file; load it in its server, SAVE, and restore that file", path)
		// A server's unfinished save, and the attributes that macOS keeps beside a file.
		case strings.HasPrefix(name, disk.TempPrefix), strings.HasPrefix(name, "._"):
		case strings.HasSuffix(name, ".rdb"):
			info, err := os.Stat(path)
			if err != nil {
				return nil, err
			}
			parts = append(parts, &part{path: path, size: info.Size(), wanted: topology.AllSlots()})
		}
	}
	if len(parts) == 0 {
		return nil, fmt.Errorf("%s holds no backup: it has no %s and no .rdb file", dir, manifestName)
	}
	return parts, nil
}

func totalSize(parts []*part) int64 { return sum(parts, func(p *part) int64 { return p.size }) }
