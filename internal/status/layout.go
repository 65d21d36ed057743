package status

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"shoal/internal/remote"
	"shoal/internal/topology"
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
	for _, entry := range list(shards.Val()) {
		shard := parseShard(pairs(entry), voters, client.Options().TLSConfig != nil)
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
	text, err := client.Do(ctx, "CLUSTER", "TOPOLOGY").Text()
	if err != nil {
		return Shard{}, err
	}
	var known topology.Report
	if err := json.Unmarshal([]byte(text), &known); err != nil {
		return Shard{}, err
	}
	if known.Topology == nil || known.Topology.Node(known.Self) == nil {
		return Shard{}, errors.New("it does not list itself")
	}
	n := known.Topology.Node(known.Self)
	return Shard{Slots: topology.SlotSet{}, Replicas: []Node{}, Master: Node{
		ID: string(n.ID), Host: n.IP, Hostname: n.Hostname, Zone: n.Zone, Voter: true, InSync: true,
		Address: net.JoinHostPort(n.IP, strconv.Itoa(n.PortFor(client.Options().TLSConfig != nil))),
	}}, nil
}

func parseShard(entry record, voters []string, encrypted bool) Shard {
	shard := Shard{Slots: topology.SlotSet{}, Replicas: []Node{}}
	for ends := list(entry["slots"]); len(ends) >= 2; ends = ends[2:] {
		shard.Slots = append(shard.Slots, slots.Range{First: slots.Slot(integer(ends[0])), Last: slots.Slot(integer(ends[1]))})
	}
	for _, item := range list(entry["nodes"]) {
		n := pairs(item)
		port := integer(n["port"])
		if encrypted || port == 0 {
			port = cmp.Or(integer(n["tls-port"]), port)
		}
		node := Node{
			ID: n.text("id"), Host: n.text("ip"), Hostname: n.text("hostname"), Zone: n.text("availability-zone"),
			Address: net.JoinHostPort(n.text("ip"), strconv.FormatInt(port, 10)),
			Voter:   slices.Contains(voters, n.text("id")),
			Failed:  n.text("health") == "fail", InSync: n.text("health") == "online",
		}
		if n.text("role") == "master" {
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
