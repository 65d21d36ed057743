package cluster

import (
	"cmp"
	"context"
	"net/netip"
	"time"

	"shoal/cluster/internal/consensus"
	"shoal/cluster/internal/move"
	"shoal/internal/topology"
)

// Meet starts to bring this node and the one at a bus address into one cluster.
// It keeps trying for as long as the node runs.
func (c *Cluster) Meet(ctx context.Context, bus netip.AddrPort) error {
	return c.enqueue(ctx, func(core *consensus.Core, now time.Duration) { core.Meet(now, bus.String()) })
}

// OwnsKeys reports whether the node holds keys that are not merely a copy of
// another node's.
func (c *Cluster) OwnsKeys() bool {
	v := c.View()
	return v.Topology.IsMaster(v.Self) && !v.leftover && c.keys.Visible().Keys > 0
}

// receivesKeys reports whether the node is a master that holds keys of an open
// migration. That may commit unheard, and they are then the only copy.
func (c *Cluster) receivesKeys() bool {
	v := c.View()
	for _, span := range move.Incoming(v.Topology, v.Topology.ShardOf(v.Self)) {
		for slot := range span.All() {
			if c.keys.Occupied(slot) {
				return v.Topology.IsMaster(v.Self)
			}
		}
	}
	return false
}

// Reset makes the node a master without slots in a cluster of its own, under a
// new id if hard. It needs no majority. The caller is to remove any keys.
func (c *Cluster) Reset(ctx context.Context, hard bool) error {
	if c.OwnsKeys() || c.receivesKeys() {
		return topology.Refusal("CLUSTER RESET can't be called with master nodes containing keys")
	}
	ctx, cancel := context.WithTimeout(ctx, c.patience())
	defer cancel()
	failure, err := ask(ctx, c, func(core *consensus.Core, now time.Duration) error { return core.Reset(now, hard) })
	if err = cmp.Or(err, failure); err != nil {
		return err
	}
	c.log.Info("Reset to a cluster of one", "id", c.View().Self)
	c.awaitRole(ctx)
	return nil
}

// Failover makes this replica the master of its shard.
func (c *Cluster) Failover(ctx context.Context, mode FailoverMode) error {
	return c.failover.manual(ctx, mode)
}

// SaveState writes the node's state to its file again.
func (c *Cluster) SaveState(ctx context.Context) error {
	failure, err := ask(ctx, c, func(*consensus.Core, time.Duration) error {
		return cmp.Or(c.file.Save(c.agreement.saved), c.file.SavePeers(c.bus.Peers()))
	})
	return cmp.Or(err, failure)
}
