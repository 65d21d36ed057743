package importer

import (
	"bytes"
	"context"

	"shoal/internal/base/database"
)

// databaseOf reads the number of a database that a write of the source names, and
// makes sure that the target has it.
func (b *batch) databaseOf(ctx context.Context, number []byte) (database.ID, error) {
	db, ok := database.Parse(number)
	if !ok {
		return 0, fatalf("the source uses database %.20q, and Shoal has at most %d", number, database.Max)
	}
	return db, b.admit(ctx, db)
}

// admit ends the import at a database that the target lacks.
func (b *batch) admit(ctx context.Context, db database.ID) error {
	if db <= b.admitted {
		return nil
	}
	if err := b.writer.checkDatabase(ctx, db); err != nil {
		return fatalError{err}
	}
	b.admitted = db
	return nil
}

// in adds what add does to another database than the stream has selected.
func (b *batch) in(db database.ID, add func()) {
	own := b.database
	b.database = db
	add()
	b.database = own
}

// eachKey has add make the writes for every key that the shard has in a database.
// They have taken effect when it returns.
func (b *batch) eachKey(ctx context.Context, db database.ID, add func(key []byte)) error {
	if err := b.flush(ctx); err != nil {
		return err
	}
	return b.writer.sweep(ctx, scope{slots: b.shard.slots, only: &db}, func(p page) error {
		b.in(db, func() {
			for _, key := range p.keys {
				add([]byte(key))
			}
		})
		return b.flush(ctx)
	})
}

// swap carries over SWAPDB, which a cluster of several shards lacks, key by key.
// The keys of the first database wait in the second under borrowed names while
// that one's move out. No pass meets a key that it has dealt with.
func (b *batch) swap(ctx context.Context, one, other []byte) error {
	first, err := b.databaseOf(ctx, one)
	if err != nil {
		return err
	}
	second, err := b.databaseOf(ctx, other)
	if err != nil || first == second {
		return err
	}
	if err := b.eachKey(ctx, first, func(key []byte) {
		if !isOwn(string(key)) {
			b.add(key, request{"RENAME", key, borrowed(key, key)})
			b.add(key, request{"MOVE", borrowed(key, key), second.String()})
		}
	}); err != nil {
		return err
	}
	if err := b.eachKey(ctx, second, func(key []byte) {
		if !isOwn(string(key)) {
			b.add(key, request{"MOVE", key, first.String()})
		}
	}); err != nil {
		return err
	}
	return b.eachKey(ctx, second, func(key []byte) {
		if name, waits := bytes.CutPrefix(key, borrowed(key, nil)); waits {
			b.add(key, request{"RENAME", key, name})
		}
	})
}
