package importer

import (
	"bytes"
	"context"

	"shoal/internal/base/database"
	"shoal/internal/wire/psync"
	"shoal/slots"
)

// apply adds one command of the stream to the batch.
func (f *follower) apply(ctx context.Context, c psync.Command) error {
	switch c.Name {
	case "", "PING", "REPLCONF", "MULTI", "EXEC", "PUBLISH", "SPUBLISH":
		return nil
	case "SELECT":
		// A master also selects a database to publish, so the target need not have it yet.
		var ok bool
		if f.database, ok = database.Selected(c.Args); !ok {
			f.database = database.Max
		}
		return nil
	case "FLUSHALL":
		f.batch.AddFlush(f.shard.slots, nil)
		return nil
	case "FLUSHDB":
		f.batch.AddFlush(f.shard.slots, &f.database)
		return nil
	case "SCRIPT", "FUNCTION":
		if flushesCatalog(c.Args) { // The target's catalog is that of all the source's shards.
			return nil
		}
	case "CLUSTER", "TRIMSLOTS", "SFLUSH", "RESTORE-ASKING":
		if f.shard.clustered {
			return errSlotsMove
		}
	}
	if at := f.firstKeys[c.Name]; at > 0 && at < len(c.Args) && !f.shard.slots.Has(slots.Of(c.Args[at])) {
		return errSlotsMove
	}
	if c.Name == "FUNCTION" && len(c.Args) > 3 && bytes.EqualFold(c.Args[1], []byte("RESTORE")) {
		c.Args = c.Args[:3] // without FLUSH
	}
	if err := f.batch.AddHeld(f.database, c.Args); err != nil {
		return fatalError{err}
	}
	if f.batch.Full() {
		return f.flush(ctx)
	}
	return nil
}

func flushesCatalog(args [][]byte) bool {
	return len(args) < 3 || bytes.EqualFold(args[1], []byte("FLUSH"))
}

// flush returns once the target has acknowledged all that was added.
func (f *follower) flush(ctx context.Context) error { return fatal(f.writer.Commit(ctx, &f.batch, "")) }
