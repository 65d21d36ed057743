package rdb

import (
	"bufio"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/data/datatype"
	"shoal/internal/engine/twophase"
	"shoal/internal/replication/logmark"
	"shoal/internal/script/catalog"
	"shoal/internal/wire/rdbwire"
	"shoal/storage"
)

// LoadOptions says how to load a snapshot.
type LoadOptions struct {
	// Settings must be set.
	Settings *config.Settings
	// DropExpired leaves out the keys that are past their time. That is wrong
	// if a log follows, since its commands may still have seen them.
	DropExpired bool
	// Tx is set by a caller that holds every slot, and takes the keys.
	Tx *storage.Tx
}

// Summary describes a snapshot that has been loaded.
type Summary struct {
	Origin Origin
	// Keys counts those that were stored, and Expired those that were dropped.
	Keys, Expired int64
	// StreamDB is the database that the log after the snapshot starts in.
	StreamDB database.ID
	// Modules names those whose auxiliary records, which belong to no key, were left out.
	Modules []string
	// Catalog holds the scripts and function libraries.
	Catalog catalog.Contents
	// Attempts are the transactions across shards that had yet to end.
	Attempts []twophase.Record
	// Time is that of the last time mark, if the log had any.
	Time logmark.Time
}

// Load adds the keys and the catalog of an RDB file to the keyspace, without logging them. It
// takes from r just what belongs to the file, and is fastest if r's buffer holds
// 64 KB or more. A fault in the file is a *rdbwire.Error, and leaves the keys before
// it in the keyspace.
func Load(ctx context.Context, r *bufio.Reader, keys *storage.Keyspace, o LoadOptions) (Summary, error) {
	l := &loader{
		input: input{Reader: datatype.Reader{Decoder: rdbwire.NewDecoder(r), Settings: o.Settings}},
		batch: batch{keys: keys, tx: o.Tx},
	}
	if o.DropExpired {
		l.now = time.Now().UnixMilli()
	}
	defer l.batch.flush()
	summary, err := l.run(ctx)
	if err == nil {
		keys.Catalog.Load(summary.Catalog)
		keys.Clock.Observe(summary.Time)
	}
	// A running node knows better than its file, and outside a cluster nobody could end a doubt.
	if err == nil && o.Tx == nil && o.Settings.ClusterEnabled {
		keys.Attempts.Load(summary.Attempts)
	}
	return summary, err
}

func (l *loader) run(ctx context.Context) (Summary, error) {
	var err error
	if l.Format, err = parseMagic(string(l.Raw(magicSize))); err != nil {
		l.Fail(err)
	}
	for records := 0; l.Err() == nil && l.record(); records++ {
		if l.stopped != nil {
			return l.Summary, l.stopped
		}
		l.batch.keepPace(ctx)
		if records%checkEvery == 0 && ctx.Err() != nil {
			return l.Summary, ctx.Err()
		}
	}
	if l.Err() == nil && l.Format >= firstWithChecksum {
		// Zero is what "rdbchecksum no" writes.
		if sum, stored := l.Sum(), uint64(l.Int64()); stored != 0 && stored != sum {
			l.Fail(errors.New("the checksum does not match: the file is damaged before here"))
		}
	}
	l.Sum()
	if l.Origin.Offset < 0 || !l.hasOffset {
		l.Origin = Origin{}
	}
	if l.Err() != nil && l.faultyKey != nil {
		return l.Summary, fmt.Errorf("key %.200q %w", l.faultyKey, l.Err())
	}
	return l.Summary, l.Err()
}

type loader struct {
	input
	Summary
	batch batch
	// now is 0 if no key is to be dropped.
	now       int64
	hasOffset bool
	db        database.ID
	// expireAt is for the next key.
	expireAt  int64
	faultyKey []byte
	// visit, if not nil, takes the keys in place of the batch. stopped is its error.
	visit   func(storage.Record) error
	stopped error
}

// record reads one record, and reports whether more follow.
func (l *loader) record() bool {
	switch op := code(l.Byte()); op {
	case opEOF:
		return false
	case opExpireMillis:
		l.expireAt = max(l.Int64(), 1)
	case opExpireSecs:
		l.expireAt = max(int64(l.Int32())*1000, 1)
	case opSelectDB:
		l.db = l.database(l.Length())
	case opAux:
		l.aux(string(l.String()), string(l.String()))
	// The next four are only hints, of table sizes and of use.
	case opResizeDB:
		_, _ = l.Length(), l.Length()
	case opSlotInfo:
		_, _, _ = l.Length(), l.Length(), l.Length()
	case opIdle:
		l.Length()
	case opFrequency:
		l.Byte()
	case opFunction:
		if library := l.library(); library != nil {
			l.Catalog.Libraries = append(l.Catalog.Libraries, library)
		}
	case opModuleAux:
		if name := l.skipModuleAux(); len(l.Modules) < maxModules && !slices.Contains(l.Modules, name) {
			l.Modules = append(l.Modules, name)
		}
	case opKeyMeta, opOldFunction:
		l.Fail(l.refuseOpcode(op))
	default:
		l.key(op)
	}
	return true
}

func (l *loader) aux(name, text string) {
	const idLength = 40
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case name == auxReplicationID && len(text) == idLength && isHex(text):
		l.Origin.ID = text
	case name == auxReplicationOffset:
		l.Origin.Offset, l.hasOffset = n, err == nil
	case name == auxStreamDB:
		l.StreamDB = l.database(uint64(max(n, 0)))
	case name == auxTime && err == nil:
		l.Time = logmark.Time(n)
	case name == auxAttempt:
		record, err := twophase.ParseRecord([]byte(text))
		if l.Attempts = append(l.Attempts, record); err != nil {
			l.Fail(fmt.Errorf("a record of a transaction across shards: %w", err))
		}
	case name == auxLoadedScript:
		l.Catalog.Scripts = append(l.Catalog.Scripts, catalog.NewScript([]byte(text), catalog.Loaded))
	case name == auxEvictableScript:
		l.Catalog.Scripts = append(l.Catalog.Scripts, catalog.NewScript([]byte(text), catalog.Evictable))
	}
}

func (l *loader) database(number uint64) database.ID {
	if number >= database.Max {
		l.Fail(datatype.Unsupported("database %d, which is above %d,", number, database.Max-1))
	}
	return database.ID(number)
}

func isHex(text string) bool {
	_, err := hex.DecodeString(text)
	return err == nil
}

func (l *loader) key(encoding code) {
	key := l.batch.hold(l.String())
	if l.Err() != nil {
		return
	}
	const codeString = 0 // needs no heap, which takes a checksum to find
	if encoding != codeString {
		l.Heap = l.batch.keys.Heap(key)
	}
	v := l.value(encoding)
	v.ExpireAt, l.expireAt = l.expireAt, 0
	switch full := l.batch.keys.Fits(len(v.Bytes), 0); {
	case l.Err() != nil:
		l.faultyKey = key
		return
	case full != nil:
		free(v)
		l.stopped = full
	case isEmpty(v):
	case v.ExpireAt != 0 && v.ExpireAt < l.now:
		free(v)
		l.Expired++
	case l.visit != nil:
		l.stopped = l.visit(storage.Record{DB: l.db, Key: key, Value: v})
		free(v)
		l.Keys++
	default:
		l.batch.add(l.db, key, v)
		l.Keys++
		return
	}
	l.batch.flush()
}
