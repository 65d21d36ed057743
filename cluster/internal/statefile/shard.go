package statefile

import (
	"encoding/json"
	"fmt"

	"go.etcd.io/bbolt"

	"shoal/cluster/internal/shard"
)

const shardKey = "shard"

// ShardState returns what SaveShardState last wrote, or the zero value.
func (f *File) ShardState() (stored shard.Stored, err error) {
	err = f.db.View(func(tx *bbolt.Tx) error {
		if b := tx.Bucket([]byte(bucket)); b != nil && b.Get([]byte(shardKey)) != nil {
			return json.Unmarshal(b.Get([]byte(shardKey)), &stored)
		}
		return nil
	})
	if err != nil {
		err = fmt.Errorf("read %s: %w", f.db.Path(), err)
	}
	return stored, err
}

// SaveShardState durably replaces what the shard protocol remembers. It must
// follow the first Save.
func (f *File) SaveShardState(stored shard.Stored) error {
	return f.update(func(tx *bbolt.Tx) error { return put(tx, shardKey, stored) })
}
