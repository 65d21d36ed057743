package node

import (
	"context"

	"shoal/internal/config"
	"shoal/internal/persistence"
	"shoal/internal/persistence/aof"
	"shoal/internal/persistence/disk"
)

func (a *assembly) newFiles() *persistence.Files {
	options := persistence.Options{
		FS: disk.OS{}, Settings: a.Settings, Keys: a.Keyspace, Log: a.Log, Gate: a.Gate, Control: a.Control, Logger: a.logger,
		Changes: a.engine.Changes,
		Replay:  func() aof.Apply { return a.engine.NewReplayer(false).Apply },
	}
	if settings := a.Settings.Current(); settings.ClusterEnabled {
		options.AwaitSource = func(ctx context.Context) error { return a.cluster.AwaitSource(ctx) }
	} else if settings.ReplicaOf != (config.Endpoint{}) {
		options.AwaitSource = func(context.Context) error { return nil } // it goes on trying its master
	}
	return persistence.New(options)
}
