package node

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"shoal/cluster"
	"shoal/internal/base/version"
	"shoal/internal/commands/aclcmd"
	"shoal/internal/commands/dumpcmd"
	"shoal/internal/commands/pubsubcmd"
	"shoal/internal/commands/scriptcmd"
	"shoal/internal/commands/sentinelcmd"
	"shoal/internal/commands/servercmd"
	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/engine/admission"
	"shoal/internal/observe/bigkeys"
	"shoal/internal/observe/followers"
	"shoal/internal/observe/health"
	"shoal/internal/observe/process"
	"shoal/internal/persistence"
	"shoal/internal/proxy"
	"shoal/internal/replication"
	"shoal/internal/replication/replog"
	"shoal/internal/server"
	"shoal/internal/sharing"
	"shoal/internal/wire/certs"
	"shoal/storage"
)

// assembly holds a node's parts. This file gives the order in which they start, and
// the others how each is connected. They stop in the opposite order.
type assembly struct {
	engine.Parts
	logger      *slog.Logger
	certs       *certs.Store
	engine      *engine.Engine
	server      *server.Server
	files       *persistence.Files
	replication *replication.Replicator
	cluster     *cluster.Cluster // nil on a standalone node
	sharing     *sharing.Node    // the same
	sentinel    *engine.Port     // nil without sentinel-port
	proxy       *proxy.Proxy     // nil without proxy-port
	bigKeys     *bigkeys.Finder
	followers   *followers.Table
	health      *health.Node
	tiers       tiers

	// These commands have a life of their own.
	users     *aclcmd.Family
	migrate   *dumpcmd.Links
	scripts   *scriptcmd.Family
	pubsub    *pubsubcmd.Family
	sentinels *sentinelcmd.Family
	recent    *servercmd.Recent

	// usersDefined is set once the settings' users are in force.
	usersDefined atomic.Bool
	// stopping ends when SHUTDOWN, Close or a fault asks the node to stop.
	stopping    context.Context //nolint:containedctx // it lasts as long as the node
	requestStop context.CancelFunc
	// failures are those of the parts that have stopped.
	failures error
}

func newAssembly(settings *config.Store) *assembly {
	a := &assembly{Parts: engine.Parts{Settings: settings, Log: replog.NewLog(), Gate: new(replog.Gate), Control: admission.New()}}
	a.stopping, a.requestStop = context.WithCancel(context.Background())
	return a
}

// run starts the node, calls ready, and stops the node when that returns.
func (a *assembly) run(ready func()) error {
	defer a.requestStop()
	err := a.keepData(ready)
	if errors.Is(err, context.Canceled) && a.failures != nil {
		return a.failures // A fault ended the loading, and must not pass for a request to stop.
	}
	return errors.Join(err, a.failures)
}

func (a *assembly) stop(part func() error) { a.failures = errors.Join(a.failures, part()) }

// keepData starts the parts that hold the data, or copies of it.
func (a *assembly) keepData(ready func()) error {
	host, err := process.Open(a.Settings)
	if err != nil {
		return err
	}
	defer a.stop(host.Close)
	a.logger, a.Keyspace = host.Logger, storage.New()
	defer a.stop(a.Keyspace.Close)
	if a.Settings.Current().ClusterEnabled {
		if a.sharing, err = sharing.Open(a.Settings, a.logger); err != nil {
			return err
		}
	}
	if a.certs, err = certs.Open(a.Settings, a.logger); err != nil {
		return err
	}
	a.engine = engine.New(a.Parts)
	if a.server, err = server.Listen(a.engine, a.certs, a.logger); err != nil {
		return err
	}
	closeServer := sync.OnceFunc(a.server.Close)
	defer closeServer()

	if err := a.engine.Memory.Check(a.logger); err != nil {
		return err
	}
	defer background(func(ctx context.Context) { a.engine.Memory.Run(ctx, a.logger) })()
	if err := a.Keyspace.Map(); err != nil {
		return err
	}

	lock, err := persistence.Lock(a.Settings.Current().Dir)
	if err != nil {
		return err
	}
	defer a.stop(lock.Close)
	a.Control.SetLoading(true)
	a.files = a.newFiles()
	defer a.stop(a.closeTier)
	defer a.stop(a.files.Close)
	if err := a.startTier(); err != nil {
		return err
	}

	// Nothing may be written between loading the files and taking a role.
	resumeWrites := a.Control.PauseWrites()
	a.replication = a.newReplication()
	defer a.replication.Close()

	// The node joins the bus at once, so that it votes while its files load.
	if a.Settings.Current().ClusterEnabled {
		if a.cluster, err = a.startCluster(); err != nil {
			return err
		}
		defer a.stop(a.superviseCluster())
		a.engine.Levels, a.engine.FollowOwner = a.cluster, a.cluster.FollowOwner
	}
	return a.serveClients(closeServer, resumeWrites, ready)
}

// serveClients opens the ports, loads the data and takes a role.
func (a *assembly) serveClients(closeServer, resumeWrites, ready func()) error {
	migrating, endMigrating := context.WithCancel(context.Background())
	defer endMigrating()
	a.migrate = a.newLinks(migrating)
	defer a.stop(a.migrate.Close)
	if err := a.installCommands(); err != nil {
		return err
	}
	if a.cluster != nil {
		a.sharing.Start(a.stopping, a.cluster, a.engine.Users, a.users)
		defer a.stop(a.engine.Close)
		defer background(a.sharing.Run, a.spanShards().Run)()
	}
	a.usersDefined.Store(true)
	defer background(a.engine.Sweep, a.engine.Evict, a.engine.PubSub.Run, a.pubsub.Run, a.bigKeys.Run, a.recent.Run, a.dropDeposedClients)()
	// It starts once the node has a role, and outlasts the handover.
	loaded := make(chan struct{})
	defer background(a.roleChangeProgram(loaded))()

	if err := a.openProxy(); err != nil {
		return err
	}
	defer a.proxy.Close()

	// These two ports answer while the files load, and while the shard is handed over.
	closeHTTP, err := a.serveHTTP()
	if err != nil {
		return err
	}
	defer a.stop(closeHTTP)
	closeSentinel, err := a.serveSentinel()
	if err != nil {
		return err
	}
	defer closeSentinel()

	defer closeServer()
	if err := a.server.StartLoops(); err != nil {
		return err
	}
	// All that follows stops while clients are still answered.
	defer endMigrating()
	defer a.replication.Drain()
	if a.cluster != nil {
		defer a.cluster.Retire(context.Background())
	}
	a.proxy.Accept() // the other shards can serve its clients meanwhile
	if err := a.load(resumeWrites); err != nil {
		return err
	}
	close(loaded)
	defer a.scripts.Stop() // first, since the others wait for running commands
	defer a.proxy.Close()  // while the node still serves what is under way
	defer a.health.Stopping.Store(true)
	a.logger.Info("ready for clients", "addresses", a.server.Endpoints(), "version", version.Shoal)
	ready()
	return nil
}

// quietStart is how long clients wait for a starting node before they hear LOADING.
// One with little or no data is ready sooner, so its first client gets no error.
const quietStart = 500 * time.Millisecond

func (a *assembly) load(resumeWrites func()) error {
	accept := sync.OnceFunc(func() { a.server.Accept(a.server) })
	// Also after a failure, so that the timer cannot run it while the server closes.
	defer accept()
	defer time.AfterFunc(quietStart, accept).Stop()
	if err := a.files.Load(a.stopping); err != nil {
		return err
	}
	if a.cluster != nil {
		a.sharing.Loaded()
	}
	a.Control.SetLoading(false)
	a.replication.Start()
	resumeWrites()
	if a.cluster != nil {
		a.cluster.HandleReplicas(a.serveReplica)
		a.cluster.Loaded()
	}
	a.health.Started.Store(true)
	return nil
}

// background starts tasks. stop ends them, and waits for them.
func background(tasks ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() { task(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}
