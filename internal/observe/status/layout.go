package status

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"shoal/internal/topology"
	"shoal/internal/wire/remote"
	"shoal/internal/wire/slotmap"
	"shoal/slots"
)

// readLayout returns what one node's topology says, and that node's id.
func readLayout(ctx context.Context, client *redis.Client) (*Report, string, error) {
	// The version comes first, so that the shards are never older than it says.
	pipe := client.Pipeline()
	state, id, shards := pipe.ClusterInfo(ctx), pipe.ClusterMyID(ctx), pipe.Do(ctx, "CLUSTER", "SHARDS")
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, "", err
	}
	info := remote.Info(state.Val())
	if info.Field("cluster_topology_version") == "" {
		return nil, "", errors.New("it is not a Shoal node")
	}
	report := &Report{Version: uint64(info.Int("cluster_topology_version")), Leader: info.Field("cluster_leader")}
	report.Sentinel = info.Field("cluster_sentinel_name")
	voters := strings.Split(info.Field("cluster_voters"), ",")
	m, err := slotmap.ParseShards(remote.ReplyOf(shards), client.Options())
	if err != nil {
		return nil, "", err
	}
	var owned []slots.Range
	for _, read := range m.Shards {
		shard := Shard{Slots: append(topology.SlotSet{}, read.Slots...), Master: nodeOf(read.Master, voters), Replicas: []Node{}}
		for _, replica := range read.Replicas {
			shard.Replicas = append(shard.Replicas, nodeOf(replica, voters))
		}
		slices.SortFunc(shard.Replicas, byAddress)
		report.Shards, owned = append(report.Shards, shard), append(owned, shard.Slots...)
	}
	if _, self := report.Find(id.Val()); self == nil {
		lone, err := readLoneShard(ctx, client)
		if err != nil {
			return nil, "", err
		}
		report.Shards, owned = []Shard{lone}, nil
	}
	report.Unowned = append(topology.SlotSet{}, topology.AllSlots().Minus(topology.NewSlotSet(owned...))...)
	slices.SortFunc(report.Shards, func(a, b Shard) int {
		return cmp.Or(cmp.Compare(firstSlot(a.Slots), firstSlot(b.Slots)), byAddress(a.Master, b.Master))
	})
	return report, id.Val(), nil
}

// readLoneShard describes a forgotten node, whose CLUSTER SHARDS leads clients to
// its former cluster and leaves out the node itself.
func readLoneShard(ctx context.Context, client *redis.Client) (Shard, error) {
	known, err := ReadKnowledge(ctx, client)
	if err != nil {
		return Shard{}, err
	}
	n := known.Topology.Node(known.Self)
	return Shard{Slots: topology.SlotSet{}, Replicas: []Node{}, Master: Node{
		ID: string(n.ID), Host: n.IP, Hostname: n.Hostname, Zone: n.Zone, Voter: true, InSync: true,
		Address: net.JoinHostPort(n.IP, strconv.Itoa(n.PortFor(client.Options().TLSConfig != nil))),
	}}, nil
}

// nodeOf names a node by its IP address, wherever clients are sent.
func nodeOf(n slotmap.Node, voters []string) Node {
	return Node{
		ID: n.ID, Host: n.Host, Hostname: n.Hostname, Zone: n.Zone, Address: net.JoinHostPort(n.Host, n.Port),
		Voter: slices.Contains(voters, n.ID), Failed: n.Failed, InSync: n.Online,
	}
}

func byAddress(a, b Node) int { return cmp.Compare(a.Address, b.Address) }

// firstSlot sorts an empty set last.
func firstSlot(set topology.SlotSet) int {
	if len(set) == 0 {
		return slots.Count
	}
	return int(set[0].First)
}
