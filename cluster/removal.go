package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"shoal/cluster/internal/consensus"
	"shoal/internal/base/pulse"
	"shoal/internal/topology"
	"shoal/slots"
)

// The changes in this file can cost a node its keys. What makes each one safe is
// either a condition in its commit, or is kept true by this node until the commit
// has been decided.

// stopWrites returns once no write runs, and lets none start until resume.
func (c *Cluster) stopWrites(ctx context.Context) (resume func(), err error) {
	resume = c.control.PauseWrites()
	if err := c.keys.Quiesce(ctx, slots.Range{Last: slots.Count - 1}); err != nil {
		resume()
		return nil, topology.Refusal("A script is still running; wait for it, or use SCRIPT KILL")
	}
	return resume, nil
}

// commitWhileEmpty commits a change of this node, unless it has keys. A proposal may
// commit at any later time, so writes wait until its outcome is known, even if the
// caller does not.
func (c *Cluster) commitWhileEmpty(ctx context.Context, change topology.Change, hasKeys func() bool, refusal topology.Refusal) error {
	ctx, cancel := context.WithTimeout(ctx, c.Patience())
	defer cancel()
	if hasKeys() { // a refusal need not hold up any write
		return refusal
	}
	resume, err := c.stopWrites(ctx)
	if err != nil {
		return err
	}
	if hasKeys() {
		resume()
		return refusal
	}
	done := make(chan error, 1)
	c.spawn(func(ctx context.Context) {
		err := c.propose(ctx, change)
		for errors.Is(err, ErrNoMajority) && ctx.Err() == nil {
			err = c.propose(ctx, change)
		}
		if ctx.Err() == nil {
			resume()
		}
		done <- err
	})
	outcome, err := await(ctx, c, done)
	if errors.Is(err, context.DeadlineExceeded) {
		return ErrNoMajority
	}
	if err = cmp.Or(err, outcome); err == nil {
		c.awaitRole(ctx)
	}
	return err
}

// FlushSlots leaves the slots of this node, which must have no keys, without an owner.
func (c *Cluster) FlushSlots(ctx context.Context) error {
	hasKeys := func() bool { return c.holdsData() || c.receivesKeys() }
	return c.commitWhileEmpty(ctx, topology.FlushSlots{Node: c.View().Self}, hasKeys, "DB must be empty to perform CLUSTER FLUSHSLOTS.")
}

// Replicate makes this node a replica of a master, whose keys will replace its own.
// It refuses if those may exist nowhere else.
func (c *Cluster) Replicate(ctx context.Context, master topology.NodeID) error {
	v := c.View()
	t, change := v.Topology, topology.Replicate{Node: v.Self, Master: master}
	removable := topology.RequireRemovable{Node: v.Self}
	switch {
	case t.IsMaster(v.Self):
		if err := c.declareBeforeLeaving(ctx); err != nil {
			return err
		}
		return c.commitWhileEmpty(ctx, change, c.ownsKeys, topology.ErrNotEmpty)
	case t.ShardOf(v.Self).Master == master:
		return nil
	case len(t.Keeps(t.ShardOf(v.Self))) > 0 && !c.failover.hasOtherCopy(ctx):
		return topology.Refusal("This replica may hold the last copy of its shard's keys, since no other node that has them all answers")
	case t.Speaks(topology.LevelSafeguards):
		return c.Commit(ctx, removable, change)
	}
	if err := removable.Check(t); err != nil {
		return err
	}
	return c.Commit(ctx, change)
}

// declareBeforeLeaving puts this master's shard in Topology.Emptied once it has gone, which ends
// any doubt about its attempts. If the declaration is refused, it may still leave without.
func (c *Cluster) declareBeforeLeaving(ctx context.Context) error {
	// No attempt begins below this level, and a declaration would raise that of a cluster that older releases can still join.
	if !c.Uses(topology.LevelDatabases) {
		return nil
	}
	if err := c.DeclareEmpty(ctx); !errors.As(err, new(topology.Refusal)) {
		return err
	}
	return nil
}

// DeclareEmpty commits this master's word that it has no keys, which lets another
// node remove it.
func (c *Cluster) DeclareEmpty(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, c.Patience())
	defer cancel()
	for {
		// A master that has restarted knows what its shard holds only once it has taken that up.
		if c.awaitRole(ctx); ctx.Err() != nil {
			return topology.Refusal("This master has yet to take up its shard; please try again")
		}
		v := c.View()
		shard := v.Topology.ShardOf(v.Self)
		if shard.Master != v.Self {
			return topology.Refusal("Only a master can declare that it has no keys")
		}
		declaration := topology.DeclareEmpty{Shard: shard.ID, Epoch: shard.Epoch, Version: v.Topology.Version}
		if _, err := v.Topology.Apply(declaration); err != nil {
			return err
		}
		// The routes of this topology let no key in, but a write may have begun under older ones.
		c.publishRoutes()
		resume, err := c.stopWrites(ctx)
		if err != nil {
			return err
		}
		resume()
		if !c.keys.Attempts.Empty() {
			return topology.Refusal("The node has a part in transactions across shards that have yet to end")
		}
		if c.ownsKeys() {
			return topology.Refusal("The node holds keys outside any slot of its own")
		}
		if err := c.propose(ctx, declaration); !errors.Is(err, topology.ErrStale) || pulse.Sleep(ctx, consensus.TickInterval/4) != nil {
			return err
		}
	}
}

// RemoveNode forgets another node, on the condition that its shard can do without it.
// A replica's removal is best asked of its master, which vouches for its own copy.
func (c *Cluster) RemoveNode(ctx context.Context, id topology.NodeID, force bool) error {
	if err := c.propose(ctx); err != nil {
		return err
	}
	v := c.View()
	t, own, node := v.Topology, v.Topology.ShardOf(v.Self), v.Topology.Node(id)
	removable, forget := topology.RequireRemovable{Node: id, Force: force}, topology.Forget{Node: id}
	if node == nil {
		_, err := t.Apply(forget)
		return err
	}
	if t.Sentinel != "" {
		removable.MinNodes = topology.MinSentinelNodes
	}
	// The topology learns of a death late, so only a member can vouch that a copy is left.
	if shard := t.ShardOf(id); !force && !node.Failed && shard.Master != id && len(t.Keeps(shard)) > 0 && !shard.IsInSync(t.Node(v.Self).Member()) {
		return topology.Refusal("The replica may hold the last copy of its shard's keys; only another node that has them all can remove it")
	}
	if node.Shard == own.ID && own.Master == v.Self {
		// A master that has restarted stays in the set until it has reported what it lost.
		if !force && c.control.State().Replica {
			return topology.Refusal("This master has yet to take up its shard, which may need the replica; please try again")
		}
		removable.MinReplicas = shardConfig(c.settings.Current(), t).MinReplicas
	}
	if t.Speaks(topology.LevelSafeguards) || !node.Failed {
		return c.Commit(ctx, removable, forget)
	}
	// A dead node must be removable beside nodes that cannot read the condition. Replicate
	// stands in for it: it is refused if the node has since got slots, or its shard another master.
	if err := removable.Check(t); err != nil {
		return err
	}
	master := t.Shard(node.Shard).Master
	if master == id {
		master = own.Master
	}
	return c.Commit(ctx, topology.Replicate{Node: id, Master: master}, forget)
}

// TakeSlots gives this master, without their keys, the slots of a dead one that has
// nobody to take over.
func (c *Cluster) TakeSlots(ctx context.Context, from topology.NodeID) error {
	if err := c.propose(ctx); err != nil {
		return err
	}
	v := c.View()
	t, shard := v.Topology, v.Topology.ShardOf(from)
	switch {
	case shard == nil:
		return topology.UnknownNode(from)
	case len(shard.Slots) == 0:
		return nil
	case shard.Master != from || !abandoned(t, shard):
		return topology.Refusal(fmt.Sprintf("The shard of %s has a live node that has its keys", t.Node(from).Address()))
	}
	c.log.Warn("Taking the slots of a dead master, without their keys", "slots", shard.Slots.Len(), "owner", t.Node(from).Address())
	// The tenure in the first change refuses all three once the shard has a new master, or has lost a slot.
	return c.Commit(ctx,
		topology.AssignSlot{Slot: shard.Slots[0].First, To: t.ShardOf(v.Self).ID, From: shard.Tenure()},
		topology.DeleteSlots{Slots: shard.Slots}, topology.AddSlots{Node: v.Self, Slots: shard.Slots})
}
