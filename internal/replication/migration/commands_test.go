package migration_test

import (
	"shoal/internal/commands/clustercmd"
	"shoal/internal/replication/migration"
)

// A target's replica must know CLUSTER FLUSHSLOT.
func init() { migration.ClusterCommands = clustercmd.Commands(nil, clustercmd.Parts{}) } //nolint:gochecknoinits // only an outside test file may import them
