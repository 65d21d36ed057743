package cluster

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"shoal/gossip"
	"shoal/internal/replication/migration"
	"shoal/internal/script/catalog"
	"shoal/internal/topology"
	"shoal/slots"
)

const (
	// catalogPipe names the connections that carry a transfer of no slots, and so
	// only scripts and functions, for a slot that moves key by key.
	catalogPipe = "catalog"
	// catalogMemory is how long after a move the next to the same shard sends only what is new.
	catalogMemory = 10 * time.Second
)

// catalogShares says what other shards have lately been sent.
type catalogShares struct {
	mu   sync.Mutex
	sent map[topology.ShardID]catalogShare
}

type catalogShare struct {
	epoch  uint64
	cursor catalog.Cursor
	used   time.Time
}

// PrepareKeys comes before keys of a slot are sent away, and reports whether some shard
// has the slot marked as moving. The other shards that have a part in it then have this
// node's scripts and functions, and will log the keys after all that this one has.
func (c *Cluster) PrepareKeys(ctx context.Context, slot slots.Slot) (moving bool, err error) {
	v := c.View()
	own, peers := v.Topology.ShardOf(v.Self), map[topology.ShardID]bool{}
	for _, shard := range v.Topology.Shards {
		for _, mark := range shard.Marks {
			if mark.Slot == slot {
				peers[shard.ID], peers[mark.Peer] = true, true
			}
		}
	}
	delete(peers, own.ID)
	for peer := range peers {
		if err := c.prepareShard(ctx, peer, slot, false); err != nil {
			return true, err
		}
	}
	return len(peers) > 0, nil
}

// prepareShard gives another shard the catalog, and only then logs that a slot goes on there.
func (c *Cluster) prepareShard(ctx context.Context, to topology.ShardID, slot slots.Slot, final bool) error {
	if err := c.mover.shareCatalog(ctx, to); err != nil {
		return err
	}
	return c.handOn(ctx, to, topology.OneSlot(slot), final)
}

// shareWithImporters does not wait for the first MIGRATE, since ASK may send clients ahead of it.
func (m *mover) shareWithImporters() {
	v, started := m.c.View(), map[topology.ShardID]bool{}
	own := v.Topology.ShardOf(v.Self)
	for _, mark := range own.Marks {
		if own.Master == v.Self && !mark.Importing && !started[mark.Peer] {
			started[mark.Peer] = true
			m.c.spawn(func(ctx context.Context) {
				_ = m.shareCatalog(ctx, mark.Peer) // MIGRATE and SETSLOT try again, and report it
			})
		}
	}
}

func (m *mover) shareCatalog(ctx context.Context, to topology.ShardID) error {
	t := m.c.Topology()
	target := t.Shard(to)
	if target == nil || t.Node(target.Master).Failed {
		return nil // An operator who moves a slot there is repairing the cluster.
	}
	m.shares.mu.Lock()
	share := m.shares.sent[to]
	m.shares.mu.Unlock()
	if share.epoch != target.Epoch || time.Since(share.used) > catalogMemory {
		share = catalogShare{epoch: target.Epoch}
	}
	added, next := m.c.keys.Catalog.Since(share.cursor)
	if len(added.Scripts)+len(added.Libraries) > 0 {
		if err := m.sendCatalog(ctx, target.Master, share.cursor); err != nil {
			return fmt.Errorf("send the scripts and functions to node %s: %w", target.Master, err)
		}
	}
	m.shares.mu.Lock()
	defer m.shares.mu.Unlock()
	if m.shares.sent == nil {
		m.shares.sent = map[topology.ShardID]catalogShare{}
	}
	m.shares.sent[to] = catalogShare{target.Epoch, next, time.Now()}
	return nil
}

func (m *mover) sendCatalog(ctx context.Context, to topology.NodeID, after catalog.Cursor) error {
	ctx, cancel := context.WithTimeout(ctx, m.c.Patience())
	defer cancel()
	conn, err := m.c.bus.DialPipe(ctx, string(to), catalogPipe)
	if err != nil {
		return err
	}
	sending := m.migrator.Send(ctx, conn, migration.Job{Patience: m.c.settings.Current().ClusterNodeTimeout, CatalogAfter: after})
	defer sending.Close()
	return sending.Finish(ctx)
}

func (m *mover) acceptCatalog(ctx context.Context, _ gossip.Peer, conn net.Conn) {
	_ = m.migrator.Receive(ctx, conn, migration.Job{Patience: m.c.settings.Current().ClusterNodeTimeout}) // the source is told
}
