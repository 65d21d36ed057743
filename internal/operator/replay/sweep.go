package replay

import (
	"context"
	"fmt"
	"slices"

	"shoal/internal/base/database"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
	"shoal/slots"
)

// sweepKeys is how many names a sweep asks for at once.
const sweepKeys = 4096

// Scope is a part of the cluster's keys.
type Scope struct {
	Slots topology.SlotSet
	// DB is nil for every database.
	DB *database.ID
	// Match, if set, is a pattern as in SCAN.
	Match string
	// expiringHashes leaves out the keys that cannot have a field with an expiry time.
	expiringHashes bool
}

// Sweep shows visit all the keys in a scope but the receipt and the marker, a page at a
// time. It starts again if the cluster changes shape, so visit may see a key twice.
func (w *Writer) Sweep(ctx context.Context, s Scope, visit func(db database.ID, keys []string) error) error {
	return w.insist(ctx, func() error {
		layout := w.Layout()
		for _, shard := range layout.Shards {
			if len(topology.NewSlotSet(shard.Slots...).Intersect(s.Slots)) == 0 {
				continue
			}
			if err := w.sweepMaster(ctx, layout, shard.Master.Address, s, visit); err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *Writer) sweepMaster(ctx context.Context, before *slotmap.Map, master string, s Scope, visit func(database.ID, []string) error) error {
	if err := w.checkSettled(ctx, before, master); err != nil {
		return err
	}
	databases, err := databasesOf(ctx, w.dialer, master)
	if err != nil {
		return err
	}
	for _, db := range databases {
		if s.DB != nil && *s.DB != db.ID || s.expiringHashes && db.ExpiringHashes == 0 {
			continue
		}
		if err := w.sweepDatabase(ctx, master, db.ID, s, visit); err != nil {
			return err
		}
	}
	return w.checkSettled(ctx, before, master)
}

func (w *Writer) checkSettled(ctx context.Context, before *slotmap.Map, master string) error {
	now, err := slotmap.Ask(ctx, w.dialer, master)
	if err != nil {
		return err
	}
	moving, err := slotmap.MovesKeys(ctx, w.dialer, master)
	if err == nil && (moving || len(slots.Ranges(func(slot slots.Slot) bool { return now.Master(slot) != before.Master(slot) })) > 0) {
		return fmt.Errorf("slots are moving on %s", master)
	}
	return err
}

// databasesOf returns those in which a master holds keys. One that is loading or
// does not lead may show too few in INFO, but it refuses DBSIZE.
func databasesOf(ctx context.Context, dialer *remote.Dialer, master string) ([]remote.Database, error) {
	pipe := dialer.Client(master).Pipeline()
	pipe.DBSize(ctx)
	info := pipe.Info(ctx, "keyspace")
	_, err := pipe.Exec(ctx)
	return remote.Info(info.Val()).Databases(), remote.Explain(master, err)
}

func (w *Writer) sweepDatabase(ctx context.Context, master string, db database.ID, s Scope, visit func(database.ID, []string) error) error {
	conn, err := w.dialer.In(ctx, master, db)
	if err != nil {
		return remote.Explain(master, err)
	}
	defer func() { _ = conn.Close() }() // it only goes back to the pool
	var kind string
	if s.expiringHashes {
		kind = "hash"
	}
	o := w.options
	for cursor := uint64(0); ; {
		keys, next, err := conn.ScanType(ctx, cursor, s.Match, sweepKeys, kind).Result()
		if err != nil {
			return remote.Explain(master, err)
		}
		keys = slices.DeleteFunc(keys, func(key string) bool {
			return db == 0 && (key == o.Receipt || key == o.Marker.Key && key != "") || !s.Slots.Has(slots.Of([]byte(key)))
		})
		if err := visit(db, keys); err != nil {
			return final{err}
		}
		if cursor = next; cursor == 0 {
			return nil
		}
	}
}

// Count returns the number of keys in the cluster, without the receipt.
func (w *Writer) Count(ctx context.Context) (keys int64, err error) {
	err = w.insist(ctx, func() error {
		keys = 0
		for _, master := range w.Layout().Masters() {
			databases, err := databasesOf(ctx, w.dialer, master)
			if err != nil {
				return err
			}
			for _, db := range databases {
				keys += db.Keys
			}
		}
		return nil
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.receipt != "" {
		keys = max(0, keys-1)
	}
	return keys, err
}

// Clear deletes the keys in a scope: at once, or, if it has a Match, a page at a time.
func (w *Writer) Clear(ctx context.Context, s Scope) error {
	var b Batch
	if s.Match == "" {
		b.AddFlush(s.Slots, s.DB)
		return w.Commit(ctx, &b, "")
	}
	return w.Sweep(ctx, s, func(db database.ID, keys []string) error {
		for _, key := range keys {
			b.Add(db, Command("UNLINK", key))
		}
		return w.Commit(ctx, &b, "")
	})
}
