package rdb

import (
	"context"

	"shoal/internal/base/database"
	"shoal/internal/data/value"
	"shoal/storage"
)

const (
	batchRecords = 64
	// batchBytes is also the size from which a value is stored without a copy.
	batchBytes = 32 << 10
)

// batch gathers records, so that the cache misses of storing them overlap.
type batch struct {
	keys    *storage.Keyspace
	tx      *storage.Tx
	records []storage.Record
	bytes   []byte
}

// hold returns a copy of p that lasts until flush.
func (b *batch) hold(p []byte) []byte {
	start := len(b.bytes)
	b.bytes = append(b.bytes, p...)
	return b.bytes[start:]
}

// add takes a key from hold, and a value whose bytes last only for the call.
func (b *batch) add(db database.ID, key []byte, v value.Value) {
	full := len(b.records)+1 == batchRecords || len(b.bytes)+len(v.Bytes) >= batchBytes
	if !full {
		v.Bytes = b.hold(v.Bytes)
	}
	if b.records = append(b.records, storage.Record{DB: db, Key: key, Value: v}); full {
		b.flush()
	}
}

// keepPace holds a load to the pace at which values go to disk. While none can, they stay in memory.
func (b *batch) keepPace(ctx context.Context) {
	switch {
	case len(b.records) > 0: // nothing has been stored since the last time
	case b.tx != nil:
		b.tx.Spill(ctx)
	default:
		b.keys.Spill()
		_ = b.keys.AwaitSpill()
	}
}

func (b *batch) flush() {
	if b.tx == nil {
		b.keys.Load(b.records)
	} else {
		own := b.tx.DB
		for _, r := range b.records {
			b.tx.DB = r.DB
			b.tx.Put(r.Key, r.Value)
		}
		b.tx.DB = own
	}
	b.records, b.bytes = b.records[:0], b.bytes[:0]
}
