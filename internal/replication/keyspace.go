package replication

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"log/slog"

	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/persistence/rdb"
	"shoal/internal/replication/replog"
	"shoal/internal/script/catalog"
	"shoal/internal/topology"
	"shoal/storage"
)

// Keyspace is the Data of a real node.
type Keyspace struct {
	Keys     *storage.Keyspace
	Log      *replog.Log
	Settings *config.Store
	Logger   *slog.Logger
}

// Dump implements Data.
func (k Keyspace) Dump(ctx context.Context, w io.Writer, to Greeting, cut func(replog.Position) error) error {
	var (
		position replog.Position
		mark     replog.Mark
		db       database.ID
	)
	ranges := topology.AllSlots()
	if to.NoKeys {
		ranges = nil
	}
	snapshot, err := k.Keys.SnapshotSlots(ctx, ranges, func() {
		// A file without the keys must not pass for the state at an offset.
		if position, db = k.Log.Cut(); !to.NoKeys {
			mark = k.Log.MarkAt(position)
		}
	})
	if err != nil {
		return err
	}
	defer snapshot.Close()
	if to.NoFunctions {
		snapshot.Catalog = catalog.Contents{}
	}
	if err := cut(position); err != nil {
		return err
	}
	settings := k.Settings.Current()
	return rdb.Save(ctx, w, snapshot, rdb.SaveOptions{
		Origin: rdb.Origin(mark), StreamDB: db, Compress: settings.RDBCompression, Format: cmp.Or(to.Format, settings.RDBFormat),
	})
}

// CheckHeader implements Data.
func (Keyspace) CheckHeader(r *bufio.Reader) error { return rdb.CheckHeader(r) }

// Check implements Data.
func (k Keyspace) Check(ctx context.Context, r io.Reader) error {
	_, err := rdb.Check(ctx, bufio.NewReaderSize(r, readSize), k.Keys, k.Settings.Current())
	return err
}

// HasRoom implements Data.
func (k Keyspace) HasRoom(more int64) bool { return k.Keys.Fits(0, more) == nil }

// AbandonSnapshots implements Data.
func (k Keyspace) AbandonSnapshots() { k.Keys.AbandonSnapshots() }

// Load implements Data.
func (k Keyspace) Load(ctx context.Context, r io.Reader) error {
	summary, err := rdb.Load(ctx, bufio.NewReaderSize(r, readSize), k.Keys, rdb.LoadOptions{Settings: k.Settings.Current()})
	if err == nil {
		k.Log.Select(summary.StreamDB)
		summary.LogOmissions(k.Logger)
	}
	return err
}

// Clear implements Data.
func (k Keyspace) Clear() { k.Keys.Clear() }

// Empty implements Data.
func (k Keyspace) Empty() bool { return k.Keys.Counts().Keys == 0 }

// Barrier implements Data.
func (k Keyspace) Barrier() { k.Keys.Barrier() }
