package cluster

import "shoal/internal/topology"

// counters count what has happened to a node since it started.
type counters struct {
	// Failovers and Handovers are the times that it took its shard from another node.
	Failovers, Handovers int64
	// Moved, Cancelled and Failed are the migrations from it that have ended.
	Moved, Cancelled, Failed int64
}

// add counts what lies between two topologies.
func (n *counters) add(self topology.NodeID, old, t *topology.Topology) {
	if old.Cluster != t.Cluster || old.Node(self) == nil {
		return
	}
	switch was, shard := old.ShardOf(self), t.ShardOf(self); {
	case was.ID != shard.ID || was.Master == self || shard.Master != self:
	case shard.HandedOver:
		n.Handovers++
	default:
		n.Failovers++
	}
	for _, m := range old.Migrations {
		switch ended := t.EndedMigration(m.ID); {
		case ended == nil || m.Source.Master != self:
		case ended.Outcome == topology.Moved:
			n.Moved++
		case ended.Outcome == topology.Cancelled:
			n.Cancelled++
		default:
			n.Failed++
		}
	}
}
