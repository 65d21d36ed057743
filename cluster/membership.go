package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"time"

	"shoal/cluster/internal/consensus"
	"shoal/cluster/internal/move"
	"shoal/internal/topology"
)

// Meet starts to bring this node and the one at a bus address into one cluster.
// It keeps trying for as long as the node runs.
func (c *Cluster) Meet(ctx context.Context, bus netip.AddrPort) error {
	return c.enqueue(ctx, func(core *consensus.Core, now time.Duration) {
		core.Configure(c.coreSettings()) // a password may just have been set
		core.Meet(now, bus.String())
	})
}

// ownsKeys reports whether the node holds keys that are not merely a copy of
// another node's.
func (c *Cluster) ownsKeys() bool {
	v := c.View()
	return v.Topology.IsMaster(v.Self) && !v.leftover && c.holdsData()
}

// holdsData also covers transactions across shards, which may yet bring keys, or be asked about.
func (c *Cluster) holdsData() bool { return c.keys.Visible().Keys > 0 || !c.keys.Attempts.Empty() }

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
// new id if hard, and has flush remove the keys that it had as a replica. It needs
// no majority.
func (c *Cluster) Reset(ctx context.Context, hard bool, flush func() error) error {
	const errHasKeys topology.Refusal = "CLUSTER RESET can't be called with master nodes containing keys"
	if c.ownsKeys() { // a refusal need not hold up any write
		return errHasKeys
	}
	brief, cancel := context.WithTimeout(ctx, c.Patience())
	defer cancel()
	resume, err := c.stopWrites(brief)
	if err != nil {
		return err
	}
	defer resume()
	spare := c.failover.status.Load().Spare
	var before *View
	// On the core's goroutine, so that no promotion comes between the check and the reset.
	failure, err := ask(ctx, c, func(core *consensus.Core, now time.Duration) error {
		if before = c.View(); c.ownsKeys() || c.receivesKeys() {
			return errHasKeys
		}
		return core.Reset(now, hard)
	})
	if err = cmp.Or(err, failure); err != nil {
		return err
	}
	c.log.Info("Reset to a cluster of one", "id", c.View().Self)
	c.awaitRole(brief)
	if err := c.failover.Log.AwaitApplied(ctx, c.failover.Log.End()); err != nil {
		return fmt.Errorf("the node has been reset, and keeps its keys: %w", err)
	}
	// A master's keys are those of a migration, which may have arrived after the check.
	if t := before.Topology; !spare || t.IsMaster(before.Self) {
		shard := t.ShardOf(before.Self)
		if _, err := c.setAside.Save(ctx, "CLUSTER RESET dropped what may have been the last copy", t.Keeps(shard)); err != nil {
			return fmt.Errorf("the node has been reset, and keeps its keys, which may be the last copy: %w", err)
		}
	}
	if c.keys.Counts().Keys == 0 {
		return nil
	}
	return flush()
}

// DropCopy has flush remove the node's keys, if it is alone and they are from its
// time as a replica. One that has found a new use keeps them.
func (c *Cluster) DropCopy(ctx context.Context, flush func() error) error {
	onlyACopy := func() bool {
		v := c.View()
		return v.leftover && len(v.Topology.Nodes) == 1
	}
	if !onlyACopy() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.Patience())
	defer cancel()
	c.awaitRole(ctx)
	resume, err := c.stopWrites(ctx)
	if err != nil {
		return err
	}
	defer resume()
	if !onlyACopy() {
		return nil
	}
	return flush()
}

// FailoverInSync makes this replica the master without asking the present one,
// unless it is outside the in-sync set when that commits.
func (c *Cluster) FailoverInSync(ctx context.Context) error {
	v := c.View()
	return c.Commit(ctx, topology.Promote{
		Basis: v.Topology.ShardOf(v.Self).Basis(), Candidate: v.Topology.Node(v.Self).Member(), Reason: "CLUSTER FAILOVER IN-SYNC",
	})
}

// Failover makes this replica the master of its shard. A master may ask only for a takeover.
func (c *Cluster) Failover(ctx context.Context, mode FailoverMode) error {
	if v := c.View(); mode == FailoverTakeover && v.Topology.IsMaster(v.Self) {
		return c.takeOverAsMaster(ctx)
	}
	return c.failover.manual(ctx, mode)
}
