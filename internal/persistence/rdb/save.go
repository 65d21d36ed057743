package rdb

import (
	"context"
	"io"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"shoal/internal/data"
	"shoal/internal/data/value"
	"shoal/internal/script/catalog"
	"shoal/internal/wire/rdbwire"
	"shoal/internal/wire/rdbwire/lzf"
	"shoal/storage"
)

// SaveOptions says how to write a snapshot.
type SaveOptions struct {
	Origin   Origin
	Compress bool
	// Saved, if not nil, follows the number of keys written.
	Saved *atomic.Int64
}

// checkEvery is how many keys pass between two looks at the context.
const checkEvery = 1024

// Save writes a snapshot as an RDB file. The caller closes the snapshot.
func Save(ctx context.Context, w io.Writer, snapshot *storage.Snapshot, o SaveOptions) error {
	return save(ctx, w, snapshot.Counts, snapshot.Catalog, snapshot.Each, o)
}

// SaveLocked writes the keyspace as it is. tx must hold every slot.
func SaveLocked(ctx context.Context, w io.Writer, tx *storage.Tx, counts storage.Counts, o SaveOptions) error {
	return save(ctx, w, counts, tx.Catalog().Shared(), func(emit func(storage.Record) error) (err error) {
		visitAll(tx, func(key []byte, v value.Value) {
			if err == nil {
				err = emit(storage.Record{Key: key, Value: v})
			}
		})
		return err
	}, o)
}

// visitAll includes the keys that are past their time.
func visitAll(tx *storage.Tx, visit func(key []byte, v value.Value)) {
	defer keepExpired(tx)()
	tx.Scan(0, math.MaxInt, visit)
}

func keepExpired(tx *storage.Tx) (undo func()) {
	before := tx.Expiry
	tx.Expiry = storage.Keep
	return func() { tx.Expiry = before }
}

func save(ctx context.Context, w io.Writer, counts storage.Counts, code catalog.Contents, each func(func(storage.Record) error) error, o SaveOptions) error {
	var compressor *lzf.Compressor
	if o.Compress {
		compressor = new(lzf.Compressor)
	}
	out := rdbwire.NewEncoder(w, compressor)
	writeHeader(out, o.Origin, counts, code)
	var saved int64
	err := each(func(r storage.Record) error {
		if r.ExpireAt != 0 {
			out.Byte(byte(opExpireMillis))
			out.Int64(r.ExpireAt)
		}
		t := data.Of(r.Type)
		out.Byte(byte(t.Code(r.Value)))
		out.String(r.Key)
		t.Write(out, r.Value)
		if saved++; saved%checkEvery != 0 || out.Err() != nil {
			return out.Err()
		}
		if o.Saved != nil {
			o.Saved.Store(saved)
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	out.Byte(byte(opEOF))
	return out.Finish()
}

func writeHeader(out *rdbwire.Encoder, origin Origin, counts storage.Counts, code catalog.Contents) {
	aux := func(name, text string) { writeAux(out, name, text) }
	out.Raw([]byte(magic))
	aux("redis-ver", "7.2.4")
	aux("redis-bits", strconv.Itoa(strconv.IntSize))
	aux("ctime", strconv.FormatInt(time.Now().Unix(), 10))
	if origin.ID != "" {
		aux(auxStreamDB, "0")
		aux(auxReplicationID, origin.ID)
		aux(auxReplicationOffset, strconv.FormatInt(origin.Offset, 10))
	}
	writeCatalog(out, code)
	out.Byte(byte(opSelectDB))
	out.Length(0)
	out.Byte(byte(opResizeDB))
	out.Length(uint64(counts.Keys))
	out.Length(uint64(counts.Expiring))
}
