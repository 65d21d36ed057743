package rdb

import (
	"context"
	"io"
	"strconv"
	"sync/atomic"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/base/version"
	"shoal/internal/config"
	"shoal/internal/data"
	"shoal/internal/data/datatype"
	"shoal/internal/data/value"
	"shoal/internal/engine/twophase"
	"shoal/internal/replication/logmark"
	"shoal/internal/script/catalog"
	"shoal/internal/wire/rdbwire"
	"shoal/internal/wire/rdbwire/lzf"
	"shoal/storage"
)

// SaveOptions says how to write a snapshot.
type SaveOptions struct {
	Origin Origin
	// StreamDB is the database that the log has selected at Origin.
	StreamDB database.ID
	Compress bool
	// Format is the form of a file whose data does not fit version 11. The default is Redis's.
	Format config.RDBFormat
	// Lossless overrides a Format that cannot hold all of the data. Without it,
	// such a file names no Origin, so that nobody resumes a history from it.
	Lossless bool
	// Saved, if not nil, follows the number of keys written.
	Saved *atomic.Int64

	attempts []twophase.Record
	time     logmark.Time
}

// checkEvery is how many keys pass between two looks at the context.
const checkEvery = 1024

// Save writes a snapshot as an RDB file. The caller closes the snapshot.
func Save(ctx context.Context, w io.Writer, snapshot *storage.Snapshot, o SaveOptions) error {
	o.attempts, o.time = snapshot.Attempts, snapshot.Time
	return save(ctx, w, snapshot.ByDatabase, snapshot.Catalog, snapshot.Each, o)
}

// SaveLocked writes the keyspace as it is. tx must hold every slot.
func SaveLocked(ctx context.Context, w io.Writer, tx *storage.Tx, keys *storage.Keyspace, o SaveOptions) error {
	o.attempts, o.time = keys.Attempts.Records(), keys.Clock.Now()
	counts := map[database.ID]storage.Counts{}
	for _, db := range keys.Databases() {
		counts[db] = keys.VisibleIn(db)
	}
	return save(ctx, w, counts, tx.Catalog().Shared(), tx.Each, o)
}

// visitAll goes through the databases in ascending order, and includes the keys that are past their time.
func visitAll(tx *storage.Tx, visit func(storage.Record)) {
	_ = tx.Each(func(r storage.Record) error { // A failure is the Tx's Fault.
		visit(r)
		return nil
	})
}

func keepExpired(tx *storage.Tx) (undo func()) {
	before := tx.Expiry
	tx.Expiry = storage.Keep
	return func() { tx.Expiry = before }
}

func save(ctx context.Context, w io.Writer, counts map[database.ID]storage.Counts, code catalog.Contents, each func(func(storage.Record) error) error, o SaveOptions) error {
	var compressor *lzf.Compressor
	if o.Compress {
		compressor = new(lzf.Compressor)
	}
	out := rdbwire.NewEncoder(w, compressor)
	f, whole := formatOfFile(counts, o.Format)
	if !whole && o.Lossless {
		f, whole = formatOfFile(counts, config.RedisRDB)
	}
	writeHeader(out, f, whole, o, code)
	databases := selector{out: out, counts: counts, sized: map[database.ID]bool{}}
	databases.change(0)
	var saved int64
	err := each(func(r storage.Record) error {
		if r.DB != databases.current {
			databases.change(r.DB)
		}
		if r.ExpireAt != 0 {
			out.Byte(byte(opExpireMillis))
			out.Int64(r.ExpireAt)
		}
		out.Byte(byte(codeOf(r.Value, f)))
		out.String(r.Key)
		writeValue(out, r.Value, f)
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

// formatOfFile returns the format that the data takes in a line, and whether that holds all of it.
func formatOfFile(counts map[database.ID]storage.Counts, line config.RDBFormat) (f format, whole bool) {
	f, whole = datatype.Common, true
	for _, in := range counts {
		for t, n := range in.Extended {
			if n > 0 {
				f = max(f, formatFor(value.Type(t), line))
				whole = whole && (f != valkey9 || !data.Of(value.Type(t)).Extension.OnlyRedis)
			}
		}
	}
	return f, whole
}

func writeHeader(out *rdbwire.Encoder, f format, whole bool, o SaveOptions, code catalog.Contents) {
	aux := func(name, text string) { writeAux(out, name, text) }
	out.Raw([]byte(magicOf(f)))
	aux("redis-ver", version.Redis)
	aux("redis-bits", strconv.Itoa(strconv.IntSize))
	aux("ctime", strconv.FormatInt(time.Now().Unix(), 10))
	if o.Origin.ID != "" {
		aux(auxStreamDB, o.StreamDB.String())
	}
	if o.Origin.ID != "" && whole {
		aux(auxReplicationID, o.Origin.ID)
		aux(auxReplicationOffset, strconv.FormatInt(o.Origin.Offset, 10))
	}
	if o.time != 0 {
		aux(auxTime, strconv.FormatInt(int64(o.time), 10))
	}
	for _, record := range o.attempts {
		aux(auxAttempt, string(record.Append(nil)))
	}
	writeCatalog(out, code)
}

// selector says which database the next keys are in. A file may return to one, since
// writers hand a snapshot their keys out of turn.
type selector struct {
	out     *rdbwire.Encoder
	counts  map[database.ID]storage.Counts
	sized   map[database.ID]bool
	current database.ID
}

func (s *selector) change(db database.ID) {
	s.out.Byte(byte(opSelectDB))
	s.out.Length(uint64(db))
	if s.current = db; !s.sized[db] {
		s.sized[db] = true
		s.out.Byte(byte(opResizeDB))
		s.out.Length(uint64(s.counts[db].Keys))
		s.out.Length(uint64(s.counts[db].Expiring))
	}
}
