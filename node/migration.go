package node

import (
	"context"

	"shoal/internal/replication/migration"
	"shoal/slots"
)

func (a *assembly) newMigration() *migration.Migrator {
	return migration.New(migration.Parts{
		Settings: a.Settings, Keyspace: a.Keyspace, Memory: a.engine.Memory, Log: a.Log, Gate: a.Gate,
		NewImporter: func(ctx context.Context, r []slots.Range) migration.Importer { return a.engine.NewImporter(ctx, r) },
		NewFilter:   func(r []slots.Range) migration.Filter { return a.engine.NewLogFilter(r) },
		Drop:        a.engine.DropSlots,
	})
}
