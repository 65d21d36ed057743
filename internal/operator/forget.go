package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"shoal/internal/base/pulse"
	"shoal/internal/observe/status"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
)

const (
	// Clients have moved on when a node has redirected none for calmTime, which
	// is longer than they pause between two reloads of the slot map.
	calmTime    = 500 * time.Millisecond
	maxCalmWait = 10 * time.Second

	runAgain = "the cluster has changed since this command began, so run it again if the node is still to go"
)

// forget removes a node from the topology, which also takes its vote. All that was
// checked so far may have changed, so the cluster tests it again as it commits.
func (o *Operator) forget(ctx context.Context, c cluster, id string, force bool) error {
	shard, node := c.Find(id)
	if node == nil {
		return nil
	}
	if node != &shard.Master && len(shard.Slots) > 0 && len(shard.Replicas) == 1 && node.Up() {
		o.say("leave %s without a replica", shard.Master.Address)
	}
	if o.say("forget %s (%s) on every node", node.Address, id); o.DryRun {
		return nil
	}
	// The node may be stopped as soon as this returns, so let its clients learn the new slot map.
	if node.Up() {
		o.awaitCalm(ctx, node.Address)
	}
	c, err := o.resurvey(ctx, c)
	if err != nil {
		return err
	}
	if _, now := c.Find(id); now == nil {
		o.Report.Say("%s has already left the cluster.", node.Address)
		return nil
	}
	// Once forgotten, the node no longer leads to the cluster, so an interrupt waits for these steps.
	last := context.WithoutCancel(ctx)
	_, node = c.Find(id)
	forced, err := o.commitRemoval(last, &c, node, force)
	if err != nil {
		return fmt.Errorf("%s stays in the cluster: %w", node.Address, err)
	}
	if node.Up() {
		if err := o.release(last, node, !forced); err != nil {
			return err
		}
	}
	node.Failed = true // it must not be asked about the cluster
	if _, err := o.await(last, c, isWithout(id)); err != nil {
		return err
	}
	switch {
	case node.Facts == nil:
		o.Report.Say("%s has left the cluster.", node.Address)
	case forced && node.Facts.Keys > 0:
		o.Report.Say("%s has left the cluster. It keeps its keys, which may exist nowhere else.", node.Address)
	default:
		o.Report.Say("%s has left the cluster, and can be stopped.", node.Address)
	}
	return nil
}

// commitRemoval reports whether it took force. It makes c's seed a node that stays.
func (o *Operator) commitRemoval(ctx context.Context, c *cluster, node *status.Node, force bool) (forced bool, err error) {
	known, err := o.knowledge(ctx, c.Source)
	if err != nil {
		return false, err
	}
	if err := canRemove(known.Topology, node); err != nil {
		return false, err
	}
	if shard, _ := c.Find(node.ID); node == &shard.Master && len(shard.Slots) > 0 {
		return false, fmt.Errorf("it is a master that has slots (%s); %s", spell(shard.Slots), runAgain)
	}
	remover := c.remover(node, known.Topology)
	if remover == nil {
		return false, errors.New("no other master is up to forget it: remove its replicas first")
	}
	c.seed = remover.Address
	if !isCurrent(known.Topology, remover) {
		// No node can test a condition. A dead node must go all the same, and seldom returns in this instant.
		if err := (topology.RequireRemovable{Node: topology.NodeID(node.ID), Force: force}).Check(known.Topology); err != nil {
			return false, err
		}
		return false, o.demand(ctx, remover.Address, "forget it", "CLUSTER", "FORGET", node.ID)
	}
	if shard, _ := c.Find(node.ID); node == &shard.Master && node.Up() {
		err = o.demand(ctx, node.Address, "declare that it has no keys", "CLUSTER", "DECLARE-EMPTY")
	}
	if err == nil {
		err = o.demand(ctx, remover.Address, "forget it", "CLUSTER", "REMOVE-NODE", node.ID)
	}
	if forced = force && isRefusal(err); forced {
		err = o.demand(ctx, remover.Address, "forget it", "CLUSTER", "REMOVE-NODE", node.ID, "FORCE")
	}
	if isRefusal(err) {
		err = fmt.Errorf("%w; %s", err, runAgain)
	}
	return forced, err
}

// remover returns the live node to ask for another's removal, or nil. Best is one
// that can test the conditions, then the shard's master, then any other member of
// the shard: the answer proves that a copy is left.
func (c cluster) remover(leaving *status.Node, t *topology.Topology) (best *status.Node) {
	own, _ := c.Find(leaving.ID)
	bestMerits := 0
	for shard, node := range c.Nodes() {
		// A node forgets neither itself nor its master.
		if !node.Up() || node == leaving || shard.Master.ID == leaving.ID {
			continue
		}
		merits := 1
		for i, has := range []bool{shard == own && node.InSync, node == &own.Master, isCurrent(t, node)} {
			if has {
				merits += 1 << i
			}
		}
		if merits > bestMerits {
			best, bestMerits = node, merits
		}
	}
	return best
}

// isCurrent reports whether a node has the commands that test conditions as they commit.
func isCurrent(t *topology.Topology, node *status.Node) bool {
	n := t.Node(topology.NodeID(node.ID))
	return n != nil && n.Level >= topology.LevelSafeguards
}

// canRemove refuses to remove a live node while the cluster could not make that safe.
func canRemove(t *topology.Topology, node *status.Node) error {
	old := slices.IndexFunc(t.Nodes, func(n topology.Node) bool { return n.Level < topology.LevelSafeguards })
	if n := t.Node(topology.NodeID(node.ID)); old < 0 || n == nil || n.Failed {
		return nil
	}
	return fmt.Errorf("%s (%s) runs a release that cannot keep a live node's removal safe from other commands: "+
		"upgrade it first, or move any slots off %s, stop that node and remove it by its id", t.Nodes[old].Address(), t.Nodes[old].ID, node.Address)
}

func isWithout(id string) func(cluster) error {
	return func(c cluster) error {
		if _, node := c.find(id); node != nil {
			return fmt.Errorf("%s still lists %s", c.seed, node.Address)
		}
		return hasItsVoters(c)
	}
}

// release waits until a node knows that it is out. With drop it deletes a replica's
// copy, so that the node can be added again.
func (o *Operator) release(ctx context.Context, node *status.Node, drop bool) error {
	return o.awaitNode(ctx, node.Address, "leave", func(ctx context.Context, client *redis.Client) error {
		if err := expectField(client.ClusterInfo(ctx), "cluster_known_nodes", "1"); err != nil || !drop {
			return err
		}
		return client.Do(ctx, "CLUSTER", "DROP-COPY").Err()
	})
}

// awaitCalm waits until a node has stopped redirecting clients.
func (o *Operator) awaitCalm(ctx context.Context, address string) {
	ctx, cancel := context.WithTimeout(ctx, maxCalmWait)
	defer cancel()
	redirects := func() string {
		return remote.Info(o.Dialer.Client(address).Info(ctx, "errorstats").Val()).Field("errorstat_MOVED")
	}
	for before := redirects(); pulse.Sleep(ctx, calmTime) == nil; {
		now := redirects()
		if now == before {
			return
		}
		before = now
	}
}
