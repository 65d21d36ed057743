package importer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/base/pulse"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
	"shoal/slots"
)

// sweepKeys is how many names a sweep asks for at once.
const sweepKeys = 10_000

// scope is a part of the target's keys.
type scope struct {
	slots topology.SlotSet
	// only is nil for every database.
	only *database.ID
	// expiringHashes leaves out the keys that cannot have a field with an expiry time.
	expiringHashes bool
}

// page is some keys of one database.
type page struct {
	db   database.ID
	keys []string
}

// sweep shows visit all the keys in a scope but stateKey, a page at a time. It
// starts again if the target changes shape, so visit may see a key twice.
func (w *writer) sweep(ctx context.Context, s scope, visit func(page) error) error {
	var deadline time.Time // set by the first failure, since a sweep may be long
	for {
		var err error
		before := w.layout
		for _, shard := range before.Shards {
			if err = w.sweepMaster(ctx, before, shard.Master.Address, s, visit); err != nil {
				w.refresh(ctx, shard.Slots[0].First)
				break
			}
		}
		if err == nil || isFatal(err) {
			return err
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(targetPatience)
		} else if time.Now().After(deadline) {
			return fatalf("cannot list the target's keys: %w", err)
		}
		if err := pulse.Sleep(ctx, retryPause); err != nil {
			return fatalError{err}
		}
	}
}

func (w *writer) sweepMaster(ctx context.Context, l *slotmap.Map, master string, s scope, visit func(page) error) error {
	databases, err := databasesOf(ctx, w.dialer, master)
	if err != nil {
		return err
	}
	for _, db := range databases {
		if s.only != nil && *s.only != db.ID || s.expiringHashes && db.ExpiringHashes == 0 {
			continue
		}
		if err := w.sweepDatabase(ctx, master, db.ID, s, visit); err != nil {
			return err
		}
	}
	now, err := readLayout(ctx, w.dialer, master)
	if err != nil {
		return err
	}
	moving, err := movesKeys(ctx, w.dialer, master)
	if err != nil || (!moving && sameOwners(now, l)) {
		return err
	}
	if checkCovered(now, master) == nil {
		w.layout = now
	}
	return fmt.Errorf("slots are moving on %s", master)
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

func (w *writer) sweepDatabase(ctx context.Context, master string, db database.ID, s scope, visit func(page) error) error {
	conn, err := w.dialer.In(ctx, master, db)
	if err != nil {
		return remote.Explain(master, err)
	}
	defer func() { _ = conn.Close() }() // it only goes back to the pool
	var kind string
	if s.expiringHashes {
		kind = "hash"
	}
	for cursor := uint64(0); ; {
		keys, next, err := conn.ScanType(ctx, cursor, "", sweepKeys, kind).Result()
		if err != nil {
			return remote.Explain(master, err)
		}
		keys = slices.DeleteFunc(keys, func(key string) bool { return db == 0 && key == stateKey || !s.slots.Has(slots.Of([]byte(key))) })
		if err := visit(page{db, keys}); err != nil {
			return err
		}
		if cursor = next; cursor == 0 {
			return nil
		}
	}
}

// clear deletes the keys of some slots, in every database.
func (w *writer) clear(ctx context.Context, set topology.SlotSet) error {
	return w.sweep(ctx, scope{slots: set}, func(p page) error { return w.run(ctx, onEach(p.db, "UNLINK", p.keys)) })
}
