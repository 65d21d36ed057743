package persistence

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"shoal/internal/persistence/disk"
)

// startEmpty follows a load that failed. If the files are damaged and another node
// can send the data, it moves them away and empties the keyspace. The lineage is
// new, since only a load that succeeds inherits one.
func (f *Files) startEmpty(ctx context.Context, failure error) error {
	damage, ok := errors.AsType[*disk.DamageError](failure)
	if !ok || f.AwaitSource == nil {
		return failure
	}
	f.Logger.Error("cannot load the data; looking for a master to sync from", "error", failure)
	if err := f.AwaitSource(ctx); err != nil {
		return fmt.Errorf("%w; it cannot sync again instead: %w", failure, err)
	}
	kept := damage.Path + ".damaged-" + time.Now().UTC().Format("20060102T150405.000Z")
	if err := f.FS.Rename(damage.Path, kept); err != nil {
		return errors.Join(failure, err)
	}
	if err := f.FS.SyncDir(filepath.Dir(kept)); err != nil {
		return errors.Join(failure, err)
	}
	f.Logger.Warn("moved the damaged files away, and will sync again; delete them once this node is in sync", "to", kept)
	f.Keys.Clear()
	return nil
}
