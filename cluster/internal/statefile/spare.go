package statefile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"go.etcd.io/bbolt"

	"shoal/cluster/internal/consensus"
	"shoal/internal/persistence/disk"
)

// SparePath returns where the spare of the file at path is kept.
func SparePath(path string) string { return path + ".spare" }

// WriteSpare replaces the file that can take the place of the one at path, should
// that be lost. It may lag behind, so it holds none of the node's promises to the
// voters or to its shard: a node that starts from it makes none that it cannot keep.
func WriteSpare(path string, c Contents) error {
	c.State.Seat = consensus.Seat{}
	temp := disk.TempPath(SparePath(path))
	if err := os.Remove(temp); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	db, err := bbolt.Open(temp, 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error { return errors.Join(putState(tx, c.State, true), put(tx, peersKey, c.Peers)) })
	if err := errors.Join(err, db.Sync(), db.Close()); err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return os.Rename(temp, SparePath(path))
}

// HasSpare reports whether the file at path has a spare.
func HasSpare(path string) bool {
	_, err := os.Stat(SparePath(path))
	return err == nil
}

// spareAdvice is the end of an error about the file at path.
func spareAdvice(path string) string {
	if !HasSpare(path) {
		return ""
	}
	return fmt.Sprintf(". To rejoin as the same node with its data, run `cp %s %s` and start again", SparePath(path), path)
}
