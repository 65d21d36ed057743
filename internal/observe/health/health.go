// Package health decides what a node's probes answer.
package health

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"shoal/cluster"
	"shoal/internal/engine/admission"
	"shoal/internal/observe/web"
	"shoal/internal/persistence"
	"shoal/internal/persistence/disk"
	"shoal/internal/replication"
	"shoal/internal/topology"
)

// Node is what the probes look at.
type Node struct {
	Control     *admission.Control
	Files       *persistence.Files
	Replication *replication.Replicator
	Cluster     *cluster.Cluster // nil on a standalone node
	// Started and Stopping are set by whoever starts and stops the node.
	Started, Stopping atomic.Bool
}

// Routes returns /healthz and /readyz.
func (n *Node) Routes() []web.Route { return web.Probes(n.ready, n.diskTrouble) }

func (n *Node) ready(ctx context.Context) error {
	switch {
	case !n.Started.Load() || n.Control.State().Loading:
		return errors.New("it is loading its data")
	case n.Stopping.Load():
		return errors.New("it is stopping")
	// A slow disk still serves, and the nodes that share one must not all go at once.
	case n.Files.Disk().Condition().State > disk.Slow:
		return errors.New(n.diskTrouble())
	case n.Cluster == nil:
		return nil
	}
	return n.readyInCluster(ctx)
}

// diskTrouble says what is wrong with the disk, or "". It names no file, since
// anyone may read the probes.
func (n *Node) diskTrouble() string {
	if c := n.Files.Disk().Condition(); c.Bad() {
		return "its disk is " + c.State.String()
	}
	return ""
}

// readyInCluster says why the cluster could not yet count on this node if another
// were restarted. A node that is down does not count against the others: it fails
// its own probe, and they must stay behind their load balancer.
func (n *Node) readyInCluster(ctx context.Context) error {
	n.Cluster.CatchUp(ctx)
	view := n.Cluster.View()
	t := view.Topology
	self, shard := t.Node(view.Self), t.ShardOf(view.Self)
	switch {
	case view.Split:
		return errors.New("the cluster has split")
	case view.Leader == "":
		return errors.New("it hears no leader of the voters")
	case self.Failed:
		return errors.New("the voters do not hear it")
	case t.AssignedSlots() == 0:
		return errors.New("it is not in a cluster that has slots")
	case n.Cluster.Down():
		return errors.New("it answers CLUSTERDOWN")
	case shard.Master != self.ID:
		if link := n.Replication.Status().Master; link == nil || !link.Up {
			return errors.New("it is not in sync with its master")
		}
		return nil
	case len(shard.Slots) > 0 && !n.serves(shard):
		return errors.New("it does not serve its slots")
	}
	live := slices.DeleteFunc(t.Replicas(shard), func(r *topology.Node) bool { return r.Failed })
	if len(live) > 0 && !shard.Async && !slices.ContainsFunc(live, func(r *topology.Node) bool { return shard.IsInSync(r.Member()) }) {
		return errors.New("none of its replicas is in sync")
	}
	return nil
}

// serves asks for one slot only, since a move pauses the others for a moment.
func (n *Node) serves(shard *topology.Shard) bool {
	routes := n.Control.State().Routes
	for _, span := range shard.Slots {
		for slot := range span.All() {
			if routes.Slots[slot].Status.Serves() {
				return n.Control.Leased(time.Now())
			}
		}
	}
	return false
}
