package node

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"shoal/internal/observe/web"
	"shoal/internal/persistence/disk"
	"shoal/internal/topology"
)

// wireProbes runs after whatever adds a start or a farewell.
func (a *assembly) wireProbes() error {
	var started, stopping atomic.Bool
	a.starts = append(a.starts, func() error {
		started.Store(true)
		a.farewells = append(a.farewells, func() { stopping.Store(true) })
		return nil
	})
	a.routes = append(a.routes, web.Probes(func(ctx context.Context) error {
		switch {
		case !started.Load() || a.Control.State().Loading:
			return errors.New("it is loading its data")
		case stopping.Load():
			return errors.New("it is stopping")
		// A slow disk still serves, and the nodes that share one must not all go at once.
		case a.persistence.Disk().Condition().State > disk.Slow:
			return errors.New(a.diskTrouble())
		case a.cluster == nil:
			return nil
		}
		return a.readyInCluster(ctx)
	}, a.diskTrouble)...)
	return nil
}

// readyInCluster says why the cluster could not yet count on this node if another
// were restarted. A node that is down does not count against the others: it fails
// its own probe, and they must stay behind their load balancer.
func (a *assembly) readyInCluster(ctx context.Context) error {
	a.cluster.CatchUp(ctx)
	view := a.cluster.View()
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
	case a.cluster.Down():
		return errors.New("it answers CLUSTERDOWN")
	case shard.Master != self.ID:
		if link := a.replication.Status().Master; link == nil || !link.Up {
			return errors.New("it is not in sync with its master")
		}
		return nil
	case len(shard.Slots) > 0 && !a.serves(shard):
		return errors.New("it does not serve its slots")
	}
	live := slices.DeleteFunc(t.Replicas(shard), func(n *topology.Node) bool { return n.Failed })
	if len(live) > 0 && !shard.Async && !slices.ContainsFunc(live, func(n *topology.Node) bool { return shard.IsInSync(n.Member()) }) {
		return errors.New("none of its replicas is in sync")
	}
	return nil
}

// serves asks for one slot only, since a move pauses the others for a moment.
func (a *assembly) serves(shard *topology.Shard) bool {
	routes := a.Control.State().Routes
	for _, span := range shard.Slots {
		for slot := range span.All() {
			if routes.Slots[slot].Status.Serves() {
				return a.Control.Leased(time.Now())
			}
		}
	}
	return false
}
