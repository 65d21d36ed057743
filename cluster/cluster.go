// Package cluster runs a node's part in a cluster: it keeps the topology in step
// with the voters, turns it into the routes that commands follow, fails shards
// over and moves slots. It runs no commands and speaks no RESP, and imports only
// replication, storage, gossip and the packages below them.
//
// This package is not API, and changes in any release. A program embeds Shoal
// through package node.
package cluster

import (
	"context"
	crand "crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"shoal/cluster/internal/consensus"
	"shoal/cluster/internal/statefile"
	"shoal/gossip"
	"shoal/internal/base/pulse"
	"shoal/internal/config"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/pubsub"
	"shoal/internal/persistence/setaside"
	"shoal/internal/replication/migration"
	"shoal/internal/topology"
	"shoal/storage"
)

// Config holds the parts of a node that its Cluster works with.
type Config struct {
	Settings *config.Store
	Control  *admission.Control
	Keys     *storage.Keyspace
	Log      *slog.Logger
	// Bind and Port are where the node listens for clients.
	Bind []netip.Addr
	Port int
	// Certificates is set if the bus uses mutual TLS.
	Certificates gossip.Certificates
	Failover     FailoverParts
	// Migration carries whole slots between nodes.
	Migration *migration.Migrator
	// PubSub is joined to that of the other nodes.
	PubSub *pubsub.Hub
	// StateSaved hears how each write of the topology ended. It must not wait.
	StateSaved func(error)
	// SetAside takes the keys that the node is about to drop and that may exist nowhere else.
	SetAside *setaside.Store
	// Access returns what the node now asks of its clients.
	Access func() Access
}

// Cluster is one node's membership of a cluster. It is safe for concurrent use.
type Cluster struct {
	settings *config.Store
	control  *admission.Control
	keys     *storage.Keyspace
	setAside *setaside.Store
	access   func() Access
	log      *slog.Logger
	file     *statefile.File
	bus      *gossip.Bus
	failover *failover
	mover    *mover

	agreement agreement
	router    router
	promised  promisedSlots
	view      atomic.Pointer[View]
	watchers  watchers

	ctx     context.Context
	stop    context.CancelFunc
	spawnMu sync.Mutex
	tasks   sync.WaitGroup
}

// Start loads the node's state, or makes it a new cluster of one, listens on the
// bus port and publishes the first routes.
func Start(cfg Config) (_ *Cluster, err error) {
	c := &Cluster{settings: cfg.Settings, control: cfg.Control, keys: cfg.Keys, setAside: cfg.SetAside, access: cfg.Access, log: cfg.Log}
	c.log = slog.New(addressing{cfg.Log.Handler(), c})
	c.agreement.writer.report = cfg.StateSaved
	c.router.paused = map[topology.MigrationID]topology.SlotSet{}
	c.ctx, c.stop = context.WithCancel(context.Background())
	s := cfg.Settings.Current()
	file, stored, err := openState(s, c.log)
	if err != nil {
		return nil, err
	}
	c.file = file
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Close())
		}
	}()

	var seed [32]byte
	_, _ = crand.Read(seed[:]) // It never fails.
	rng := rand.New(rand.NewChaCha8(seed))
	if stored.State.Self == "" {
		stored.State = consensus.NewState(rng, topology.Profile{})
	}
	c.view.Store(&View{Self: stored.State.Self, Topology: stored.State.Snapshot.Topology})
	if err := c.startBus(cfg, stored.Peers); err != nil {
		return nil, err
	}
	if err := c.startAgreement(stored.State, rng); err != nil {
		return nil, fmt.Errorf("save the topology: %w", err)
	}
	if c.failover, err = newFailover(c, cfg.Failover); err != nil {
		return nil, err
	}
	c.mover = newMover(c, cfg.Migration)
	c.bus.Handle(slotService, c.serveSlotRequest)
	c.bus.Handle(promotionService, c.servePromotion)
	c.bus.Handle(releaseService, c.serveRelease)
	c.carryMessages(cfg.PubSub)
	cfg.Settings.Watch(func(old, next *config.Settings) {
		c.publishRoutes()
		if t := c.Topology(); shardConfig(old, t) != shardConfig(next, t) {
			c.failover.reconfigure()
		}
	})
	c.spawn(c.runAgreement)
	c.spawn(c.keepPeers)
	c.spawn(c.keepSpare)
	c.spawn(c.failover.run)
	c.spawn(c.mover.run)
	c.spawn(c.keepMarks)
	c.log.Info("Cluster node started", "id", stored.State.Self, "bus", c.bus.Self().Addr, "nodes", len(c.Topology().Nodes))
	return c, nil
}

// Retire prepares the node to stop without the cluster noticing: it hands over
// its shard and the lead of the voters. It gives up after a node timeout.
func (c *Cluster) Retire(ctx context.Context) {
	if c.bus.Err() != nil {
		return // The shard and the vote are the twin's.
	}
	ctx, cancel := context.WithTimeout(ctx, c.settings.Current().ClusterNodeTimeout)
	defer cancel()
	// The lead goes first, so that no election falls into the shard's pause.
	c.yieldLeadership(ctx)
	c.failover.handOver(ctx)
	c.yieldLeadership(ctx)
}

func (c *Cluster) yieldLeadership(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, c.settings.Current().ClusterNodeTimeout/4)
	defer cancel()
	for {
		done, err := ask(ctx, c, func(core *consensus.Core, now time.Duration) bool { return core.Retire(now) })
		if done || err != nil || pulse.Sleep(ctx, consensus.TickInterval/4) != nil {
			return
		}
	}
}

// SetAside returns the files of keys that the node saved before it dropped them.
func (c *Cluster) SetAside() *setaside.Store { return c.setAside }

// Close leaves the bus and waits for the Cluster's goroutines.
func (c *Cluster) Close() error {
	c.spawnMu.Lock()
	c.stop()
	c.spawnMu.Unlock()
	if c.bus != nil {
		c.bus.Close()
	}
	c.tasks.Wait()
	return c.file.Close()
}

// spawn runs a task until Close, and reports whether it was in time to start.
func (c *Cluster) spawn(task func(context.Context)) bool {
	c.spawnMu.Lock()
	defer c.spawnMu.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.tasks.Go(func() { task(c.ctx) })
	return true
}
