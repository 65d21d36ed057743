package persistence

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Lock keeps other servers out of a directory, until Close or the end of the
// process.
func Lock(dir string) (io.Closer, error) {
	lock := flock.New(filepath.Join(dir, "shoal.lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot use the directory %s: %w", dir, err)
	case !locked:
		return nil, fmt.Errorf("another server is using the directory %s; give each its own with --dir", dir)
	}
	return lock, nil
}
