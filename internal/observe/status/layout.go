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
	var owned []slots.Range
	for _, entry := range remote.ReplyOf(shards).List() {
		shard := parseShard(entry, voters, client.Options().TLSConfig != nil)
		report.Shards, owned = append(report.Shards, shard), append(owned, shard.Slots...)
	}
	if _, self := report.Find(id.Val()); self == nil {
		lone, err := readLoneShard(ctx, client)
		if err != nil {
			return nil, "", err
		}
		report.Shards, owned = []Shard{lone}, nil
	}
	everything := topology.SlotSet{{First: 0, Last: slots.Count - 1}}
	report.Unowned = append(topology.SlotSet{}, everything.Minus(topology.NewSlotSet(owned...))...)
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

func parseShard(entry remote.Reply, voters []string, encrypted bool) Shard {
	shard := Shard{Slots: topology.SlotSet{}, Replicas: []Node{}}
	for first, last := range entry.Field("slots").Pairs() {
		shard.Slots = append(shard.Slots, slots.Range{First: slots.Slot(first.Int()), Last: slots.Slot(last.Int())})
	}
	for _, n := range entry.Field("nodes").List() {
		port := n.Field("port").Int()
		if encrypted || port == 0 {
			port = cmp.Or(n.Field("tls-port").Int(), port)
		}
		node := Node{
			ID: n.Field("id").Text(), Host: n.Field("ip").Text(), Hostname: n.Field("hostname").Text(), Zone: n.Field("availability-zone").Text(),
			Address: net.JoinHostPort(n.Field("ip").Text(), strconv.FormatInt(port, 10)),
			Voter:   slices.Contains(voters, n.Field("id").Text()),
			Failed:  n.Field("health").Text() == "fail", InSync: n.Field("health").Text() == "online",
		}
		if n.Field("role").Text() == "master" {
			shard.Master = node
		} else {
			shard.Replicas = append(shard.Replicas, node)
		}
	}
	slices.SortFunc(shard.Replicas, byAddress)
	return shard
}

func byAddress(a, b Node) int { return cmp.Compare(a.Address, b.Address) }

// firstSlot sorts an empty set last.
func firstSlot(set topology.SlotSet) int {
	if len(set) == 0 {
		return slots.Count
	}
	return int(set[0].First)
}
