package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"shoal/internal/persistence/disk"
	"shoal/internal/topology"
)

// A part is a file to restore from.
type part struct {
	path string
	size int64
	// wanted holds the slots whose keys are taken from it.
	wanted topology.SlotSet
	// listed is its entry in the manifest, if there is one.
	listed *shardFile
	// now is the Unix millisecond by which its keys count as expired.
	now int64
	// match is the pattern of the keys to take, or "" for all.
	match string
	// content is set by verify.
	content content
}

// findParts lists the files of a backup, of a directory of RDB files, or the one
// file that path is.
func findParts(path string) ([]*part, error) {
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
		return []*part{{path: path, size: info.Size(), wanted: topology.AllSlots()}}, nil
	}
	m, err := readManifest(path)
	if errors.Is(err, fs.ErrNotExist) {
		return plainParts(path)
	}
	if err != nil {
		return nil, err
	}
	parts := make([]*part, len(m.Shards))
	for i, f := range m.Shards {
		p := &part{path: filepath.Join(path, f.File), size: f.Bytes, wanted: f.owned(), listed: &f}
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
		parts[i] = p
	}
	return parts, nil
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
