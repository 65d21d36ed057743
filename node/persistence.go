package node

import (
	"context"
	"crypto/tls"
	"slices"

	"shoal/internal/commands/debugcmd"
	"shoal/internal/commands/dumpcmd"
	"shoal/internal/commands/savecmd"
	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/persistence"
	"shoal/internal/persistence/aof"
	"shoal/internal/persistence/disk"
	"shoal/slots"
)

type persistenceParts struct {
	persistence *persistence.Files
}

func (a *assembly) wirePersistence() error {
	lock, err := persistence.Lock(a.Settings.Current().Dir)
	if err != nil {
		return err
	}
	options := persistence.Options{
		FS: disk.OS{}, Settings: a.Settings, Keys: a.Keyspace, Log: a.Log, Gate: a.Gate, Control: a.Control, Logger: a.logger,
		Changes: a.engine.Changes,
		Replay:  func() aof.Apply { return a.engine.NewReplayer(false).Apply },
	}
	if settings := a.Settings.Current(); settings.ClusterEnabled {
		options.AwaitSource = a.awaitSource
	} else if settings.ReplicaOf != (config.Endpoint{}) {
		options.AwaitSource = func(context.Context) error { return nil } // it goes on trying its master
	}
	a.persistence = persistence.New(options)
	stopping, beginStopping := context.WithCancel(context.Background())
	a.farewells = append(a.farewells, beginStopping)
	links := &dumpcmd.Links{Stopping: stopping, TLS: func() *tls.Config { return a.certs.ClientIf(a.Settings.Current().TLSCluster) }}
	if a.Settings.Current().ClusterEnabled {
		links.Ahead = func(ctx context.Context, slot slots.Slot) error { return a.cluster.ShareCatalog(ctx, slot) }
	}
	a.stops = append(a.stops, lock.Close, a.persistence.Close, links.Close)

	loading, stopLoading := context.WithCancel(context.Background())
	a.Control.SetLoading(true)
	a.starts = append(a.starts, func() error {
		defer stopLoading()
		err := a.persistence.Load(loading)
		a.Control.SetLoading(err != nil)
		return err
	})
	shutdown := func() {
		stopLoading()
		a.requestStop()
	}
	scripts := a.newScripts()
	a.commands = slices.Concat(a.commands, dumpcmd.Commands(links), savecmd.Commands(a.persistence, shutdown, scripts.YieldToShutdown), debugcmd.Commands(a.persistence))
	a.sections = append(a.sections, engine.InfoSection{Name: "Persistence", Write: func(info *engine.Info) { a.persistence.Info(info) }})
	return nil
}
