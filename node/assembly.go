package node

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"shoal/internal/base/version"
	"shoal/internal/commands/aclcmd"
	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/engine/admission"
	"shoal/internal/observe/process"
	"shoal/internal/observe/web"
	"shoal/internal/replication/replog"
	"shoal/internal/server"
	"shoal/internal/wire/certs"
	"shoal/storage"
)

// assembly holds a node's parts while they are put together and taken apart.
// Each subsystem's wire method, in its own file, adds to the lists.
type assembly struct {
	engine.Parts
	engine *engine.Engine
	server *server.Server
	certs  *certs.Store
	logger *slog.Logger
	// requestStop makes the node stop, and does not wait.
	requestStop func()

	persistenceParts
	replicationParts
	clusterParts

	commands []*engine.Spec
	sections []engine.InfoSection
	routes   []web.Route
	// starts run in order. Clients may be answered meanwhile: see quietStart.
	starts []func() error
	// farewells run first when the node stops, while clients are still answered.
	// Then the server closes, and then stops run. Both run last first.
	farewells []func()
	stops     []func() error
}

func (a *assembly) assemble(settings *config.Store) error {
	host, err := process.Open(settings)
	if err != nil {
		return err
	}
	a.logger = host.Logger
	a.Parts = engine.Parts{
		Settings: settings, Keyspace: storage.New(), Log: replog.NewLog(), Gate: new(replog.Gate), Control: admission.New(),
	}
	a.stops = append(a.stops, host.Close, a.Keyspace.Close)
	if a.certs, err = certs.Open(settings, a.logger); err != nil {
		return err
	}
	a.engine = engine.NewEngine(a.Parts)
	if a.server, err = server.Listen(a.engine, a.certs, a.logger); err != nil {
		return err
	}
	for _, wire := range []func() error{a.wireMemory, a.wirePersistence, a.wireReplication, a.wireCluster, a.wireExpiry, a.wirePubSub, a.wireActivity, a.wireSentinel, a.wireCommands, a.wireMetrics, a.wireDashboard, a.wireProbes, a.wireHTTP} {
		if err := wire(); err != nil {
			return err
		}
	}
	a.engine.Install(a.commands)
	if err := a.openSentinelPort(); err != nil {
		return err
	}
	if err := aclcmd.Configure(a.engine, a.logger); err != nil {
		return err
	}
	return a.start()
}

// quietStart is how long clients wait for a starting node before they hear LOADING.
// One with little or no data is ready sooner, so its first client gets no error.
const quietStart = 500 * time.Millisecond

func (a *assembly) start() error {
	if err := a.server.StartLoops(); err != nil {
		return err
	}
	accept := sync.OnceFunc(func() { a.server.Accept(a.server) })
	// Also after a failure, so that the timer cannot run it while the server closes.
	defer accept()
	defer time.AfterFunc(quietStart, accept).Stop()
	for _, start := range a.starts {
		if err := start(); err != nil {
			return err
		}
	}
	a.logger.Info("ready for clients", "addresses", a.server.Endpoints(), "version", version.Shoal)
	return nil
}

func (a *assembly) wireExpiry() error {
	a.background(a.engine.Sweep)
	a.background(a.engine.Evict)
	return nil
}

// background runs a task until the node stops.
func (a *assembly) background(task func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { task(ctx) })
	a.stops = append(a.stops, func() error {
		cancel()
		running.Wait()
		return nil
	})
}

func (a *assembly) dismantle() (err error) {
	for _, farewell := range slices.Backward(a.farewells) {
		farewell()
	}
	if a.server != nil {
		a.server.Close()
	}
	for _, stop := range slices.Backward(a.stops) {
		err = errors.Join(err, stop())
	}
	return err
}
