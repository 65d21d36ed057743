package cluster

import (
	"log/slog"

	"shoal/internal/topology"
)

// logChanges tells the operator of the changes in membership and migrations between two
// topologies of one cluster.
func logChanges(log *slog.Logger, old, t *topology.Topology) {
	if old.Cluster != t.Cluster {
		return
	}
	if old.Generation.ID != t.Generation.ID {
		log.Warn("Following a new generation of voters, after a takeover", "generation", t.Generation.ID)
	}
	logMigrations(log, old, t)
	for i := range t.Shards {
		if shard, was := &t.Shards[i], old.Shard(t.Shards[i].ID); was != nil && was.Master != shard.Master {
			log.Info("A shard has a new master", "master", logName(t, shard.Master), "was", logName(old, was.Master), "epoch", shard.Epoch)
		}
	}
	for _, node := range old.Nodes {
		if t.Node(node.ID) == nil {
			log.Info("Node forgotten", "node", logName(old, node.ID))
		}
	}
	for _, node := range t.Nodes {
		was := old.Node(node.ID)
		if was == nil {
			log.Info("Node joined", "node", logName(t, node.ID))
			continue
		}
		if node.Failed && !was.Failed {
			log.Warn("Node has been silent for the node timeout", "node", node.ID)
		} else if was.Failed && !node.Failed {
			log.Info("Node is back", "node", node.ID)
		}
		if was.IP != "" && was.Address() != node.Address() {
			log.Info("Node has a new address", "node", logName(t, node.ID), "was", was.Address())
		}
		if was.Shard != node.Shard {
			log.Info("Node moved to another shard", "node", node.ID, "master", t.Shard(node.Shard).Master)
		}
		if votes := t.RaftID(node.ID) != 0; votes != (old.RaftID(node.ID) != 0) {
			log.Info("The voters changed", "node", node.ID, "votes", votes, "voters", len(t.Voters))
		}
	}
}

func logMigrations(log *slog.Logger, old, t *topology.Topology) {
	for _, m := range t.Migrations {
		if old.Migration(m.ID) == nil {
			log.Info("Migration opened", "migration", m.ID, "slots", m.Slots.Len(), "source", m.Source.Master, "target", m.Target.Master)
		}
	}
	for _, m := range old.Migrations {
		switch ended := t.EndedMigration(m.ID); {
		case ended == nil:
		case ended.Outcome == topology.Moved:
			log.Info("Migration moved its slots", "migration", m.ID)
		default:
			log.Warn("Migration aborted", "migration", m.ID, "reason", ended.Reason)
		}
	}
}
