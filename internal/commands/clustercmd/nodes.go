package clustercmd

import (
	"fmt"
	"strings"
	"time"

	"shoal/cluster"
	"shoal/internal/topology"
)

// report describes a cluster as one node sees it at one moment.
type report struct {
	*cluster.View
	cluster *cluster.Cluster
	// encrypted means that the client uses TLS, and is told the ports that do.
	encrypted bool
}

// nodes returns the text of CLUSTER NODES.
func (r report) nodes() string {
	var text strings.Builder
	for i := range r.Topology.Nodes {
		text.WriteString(r.nodeLine(&r.Topology.Nodes[i]))
		text.WriteByte('\n')
	}
	return text.String()
}

func (r report) nodeLine(node *topology.Node) string {
	shard, myself := r.Topology.Shard(node.Shard), node.ID == r.Self
	flags, master := "master", topology.NodeID("-")
	if shard.Master != node.ID {
		flags, master = "slave", shard.Master
	}
	pong, link := time.Now().UnixMilli(), "connected"
	switch {
	case myself:
		flags, pong = "myself,"+flags, 0
	case node.Failed:
		flags, pong, link = flags+",fail", 0, "disconnected"
	case r.cluster.Suspects(node.ID):
		flags, pong, link = flags+",fail?", 0, "disconnected"
	}

	var line strings.Builder
	fmt.Fprintf(&line, "%s %s:%d@%d", node.ID, node.IP, node.PortFor(r.encrypted), node.BusPort)
	if node.Hostname != "" {
		line.WriteString("," + node.Hostname)
	}
	fmt.Fprintf(&line, " %s %s 0 %d %d %s", flags, master, pong, shard.ConfigEpoch, link)
	if shard.Master != node.ID {
		return line.String()
	}
	for _, span := range shard.Slots {
		line.WriteString(" " + span.String())
	}
	if !myself {
		return line.String()
	}
	for _, mark := range shard.Marks {
		arrow := "->-"
		if mark.Importing {
			arrow = "-<-"
		}
		fmt.Fprintf(&line, " [%d%s%s]", mark.Slot, arrow, r.Topology.Shard(mark.Peer).Master)
	}
	return line.String()
}

// info returns the text of CLUSTER INFO.
func (r report) info(databases int) string {
	t := r.Topology
	var size, failed, suspected int
	for i := range t.Shards {
		shard := &t.Shards[i]
		if len(shard.Slots) > 0 {
			size++
		}
		if t.Node(shard.Master).Failed {
			failed += shard.Slots.Len()
		} else if r.cluster.Suspects(shard.Master) {
			suspected += shard.Slots.Len()
		}
	}
	voters := make([]string, len(t.Voters))
	for i, voter := range t.Voters {
		voters[i] = string(voter.Node)
	}
	state, split := "ok", 0
	if r.cluster.Down() {
		state = "fail"
	}
	if r.Split {
		split = 1
	}

	var text strings.Builder
	field := func(name string, value any) { fmt.Fprintf(&text, "cluster_%s:%v\r\n", name, value) }
	field("state", state)
	field("slots_assigned", t.AssignedSlots())
	field("slots_ok", t.AssignedSlots()-failed-suspected)
	field("slots_pfail", suspected)
	field("slots_fail", failed)
	for i, prefix := range []string{"", "voting_"} {
		suspected, failed := r.countDown(i == 1)
		field(prefix+"nodes_pfail", suspected)
		field(prefix+"nodes_fail", failed)
	}
	field("known_nodes", len(t.Nodes))
	field("size", size)
	field("current_epoch", t.CurrentEpoch())
	field("my_epoch", t.ShardOf(r.Self).ConfigEpoch)
	sent, received := r.cluster.Traffic()
	field("stats_messages_sent", sent.Messages.Load())
	field("stats_messages_received", received.Messages.Load())
	field("stats_bytes_sent", sent.Bytes.Load())
	field("stats_bytes_received", received.Bytes.Load())
	field("leader", r.Leader)
	field("voters", strings.Join(voters, ","))
	field("topology_version", t.Version)
	field("my_slots_version", t.ShardOf(r.Self).SlotsVersion)
	field("generation", t.Generation.ID)
	field("split", split)
	field("level_spoken", t.SpokenByAll())
	field("level_committed", t.Level)
	if t.Sentinel != "" {
		field("sentinel_name", t.Sentinel)
	}
	field("my_priority", r.cluster.Priority())
	field("write_ack", r.cluster.WriteAck())
	field("my_databases", databases)
	return text.String()
}

// countDown counts the nodes that CLUSTER NODES flags as "fail?" and as "fail".
func (r report) countDown(onlyVoters bool) (suspected, failed int) {
	for i := range r.Topology.Nodes {
		switch node := &r.Topology.Nodes[i]; {
		case node.ID == r.Self, onlyVoters && r.Topology.RaftID(node.ID) == 0:
		case node.Failed:
			failed++
		case r.cluster.Suspects(node.ID):
			suspected++
		}
	}
	return suspected, failed
}
