package metrics

import (
	"shoal/cluster"
	"shoal/internal/topology"
)

func (s Scrape) cluster(c *cluster.Cluster) {
	view := c.View()
	t := view.Topology
	s.Gauge("cluster_info", "The ids of the node and its shard, and its zone, as labels.", 1,
		Label{"node_id", string(view.Self)}, Label{"shard", string(t.Node(view.Self).Shard)}, Label{"zone", t.Node(view.Self).Zone})
	s.Flag("cluster_down", "Whether the node answers CLUSTERDOWN for every key.", c.Down())
	s.Flag("cluster_split", "Whether some nodes follow other voters since a takeover.", view.Split)
	s.Gauge("cluster_topology_version", "The changes in the node's topology.", int64(t.Version))
	s.Gauge("cluster_slots_assigned", "Slots that have an owner.", int64(t.AssignedSlots()))
	s.Gauge("cluster_unreviewed_losses", "Promotions that may have lost acknowledged writes, and that no operator has cleared.", int64(len(t.UnclearedLosses())))
	s.Gauge("set_aside_files", "This node's files of keys that may exist nowhere else, and that no operator has cleared.", int64(len(c.SetAside().Uncleared())))
	s.members(c, view)
	s.shard(view)
	s.migrations(c, view)
}

func (s Scrape) members(c *cluster.Cluster, view *cluster.View) {
	t := view.Topology
	var failed, failedVoters, stranded int64
	for _, node := range t.Nodes {
		if !node.Failed && (node.ID == view.Self || !c.Suspects(node.ID)) {
			continue
		}
		if failed++; t.RaftID(node.ID) != 0 {
			failedVoters++
		}
		if shard := t.Shard(node.Shard); shard.Master == node.ID {
			stranded += int64(shard.Slots.Len())
		}
	}
	s.Gauge("cluster_nodes", "Nodes in the cluster.", int64(len(t.Nodes)))
	s.Gauge("cluster_nodes_failed", "Nodes that are silent.", failed)
	s.Gauge("cluster_slots_failed", "Slots whose master is silent.", stranded)
	s.Gauge("cluster_voters", "Voters in the cluster.", int64(len(t.Voters)))
	s.Gauge("cluster_voters_failed", "Voters that are silent.", failedVoters)
	s.Flag("cluster_voter", "Whether this node is a voter.", t.RaftID(view.Self) != 0)
	s.Flag("cluster_leader", "Whether this node leads the voters.", view.Leader == view.Self)
	s.Flag("cluster_has_leader", "Whether this node hears a leader of the voters.", view.Leader != "")
}

func (s Scrape) shard(view *cluster.View) {
	t := view.Topology
	shard := t.ShardOf(view.Self)
	s.Gauge("shard_slots", "The slots of the node's shard.", int64(shard.Slots.Len()))
	s.Gauge("shard_nodes", "The nodes of the shard, its master included.", int64(1+len(t.Replicas(shard))))
	s.Gauge("shard_in_sync_nodes", "The size of the shard's in-sync set, its master included.", int64(len(shard.InSync)))
	s.Flag("shard_async", "Whether the master acknowledges writes without its replicas.", shard.Async)
	s.Gauge("shard_epoch", "The epoch of the shard's master.", int64(shard.Epoch))
	s.Gauge("shard_slots_marked", "The shard's slots that are moving key by key, in or out.", int64(len(shard.Marks)))
	const help = "The times that this node took over its shard: after a failure, or by an orderly handover."
	s.Counter("failovers_total", help, view.Counters.Failovers, Label{"kind", "failure"})
	s.Counter("failovers_total", help, view.Counters.Handovers, Label{"kind", "handover"})
}

// migrations counts each at its source, so that a sum over the nodes is the cluster's.
func (s Scrape) migrations(c *cluster.Cluster, view *cluster.View) {
	var open, moving, sent, remaining int64
	for _, m := range view.Topology.Migrations {
		if m.Source.Master == view.Self {
			progress, _ := c.MigrationProgress(m.ID)
			open, moving, sent, remaining = open+1, moving+int64(m.Slots.Len()), sent+progress.Sent, remaining+progress.Remaining
		}
	}
	s.Gauge("migrations_open", "Moves of whole slots that are leaving this node.", open)
	s.Gauge("migration_slots", "The slots of those moves.", moving)
	s.Gauge("migration_sent_bytes", "What those moves have sent.", sent)
	s.Gauge("migration_backlog_bytes", "The log that those moves have yet to send.", remaining)
	const help = "Moves from this node that have ended."
	s.Counter("migrations_total", help, view.Counters.Moved, Label{"outcome", string(topology.Moved)})
	s.Counter("migrations_total", help, view.Counters.Cancelled, Label{"outcome", string(topology.Cancelled)})
	s.Counter("migrations_total", help, view.Counters.Failed, Label{"outcome", string(topology.Failed)})
}
