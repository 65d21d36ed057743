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
func (e *Files) startEmpty(ctx context.Context, failure error) error {
	damage, ok := errors.AsType[*disk.DamageError](failure)
	if !ok || e.AwaitSource == nil {
		return failure
	}
	e.Logger.Error("cannot load the data; looking for a master to sync from", "error", failure)
	if err := e.AwaitSource(ctx); err != nil {
		return fmt.Errorf("%w; it cannot sync again instead: %w", failure, err)
	}
	kept := damage.Path + ".damaged-" + time.Now().UTC().Format("20060102T150405.000Z")
	if err := e.FS.Rename(damage.Path, kept); err != nil {
		return errors.Join(failure, err)
	}
	if err := e.FS.SyncDir(filepath.Dir(kept)); err != nil {
		return errors.Join(failure, err)
	}
	e.Logger.Warn("moved the damaged files away, and will sync again; delete them once this node is in sync", "to", kept)
	e.empty()
	return nil
}

func (e *Files) empty() {
	tx := e.Keys.NewTx()
	tx.LockAll()
	defer tx.Unlock()
	tx.Flush()
	e.Keys.Catalog.Clear()
}
