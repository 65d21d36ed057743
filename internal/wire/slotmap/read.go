package slotmap

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"shoal/internal/wire/remote"
	"shoal/slots"
)

var errMalformed = errors.New("the slot map is malformed")

func newMap() *Map {
	m := &Map{}
	for slot := range m.Owners {
		m.Owners[slot] = NoShard
	}
	return m
}

// assign gives slots to a shard, and reports whether they are a range.
func (m *Map) assign(shard int, first, last int64) bool {
	if first < 0 || first > last || last >= slots.Count {
		return false
	}
	span := slots.Range{First: slots.Slot(first), Last: slots.Slot(last)}
	m.Shards[shard].Slots = append(m.Shards[shard].Slots, span)
	for slot := range span.All() {
		m.Owners[slot] = int16(shard)
	}
	return true
}

// Read asks a node by CLUSTER SLOTS, which every version of Redis answers. That
// leaves out the shards with no slots.
func Read(ctx context.Context, node *redis.Client) (*Map, error) {
	spans, err := node.ClusterSlots(ctx).Result() //nolint:staticcheck // Redis 6.2 has no CLUSTER SHARDS
	if err != nil {
		return nil, err
	}
	m := newMap()
	for _, span := range spans {
		var nodes []Node
		for _, n := range span.Nodes {
			// A host of "?" stays, or the masters of a foreign cluster could pass for one.
			host, _, _ := net.SplitHostPort(n.Addr) // go-redis joined them
			if host == "" {
				n.Addr = Address(n.Addr, node.Options().Addr)
			}
			nodes = append(nodes, Node{ID: n.ID, Address: n.Addr, Host: host})
		}
		if len(nodes) == 0 {
			return nil, errMalformed
		}
		shard := slices.IndexFunc(m.Shards, func(s Shard) bool { return s.Master.Address == nodes[0].Address })
		if shard < 0 {
			shard, m.Shards = len(m.Shards), append(m.Shards, Shard{Master: nodes[0], Replicas: nodes[1:]})
		}
		if !m.assign(shard, int64(span.Start), int64(span.End)) {
			return nil, errMalformed
		}
	}
	return m, nil
}

func readShards(ctx context.Context, node *redis.Client) (*Map, error) {
	shards := node.Do(ctx, "CLUSTER", "SHARDS")
	if err := shards.Err(); err != nil {
		return nil, err
	}
	return ParseShards(remote.ReplyOf(shards), node.Options())
}

// ParseShards reads the reply to CLUSTER SHARDS that a client with these options got.
func ParseShards(shards remote.Reply, asked *redis.Options) (*Map, error) {
	if !shards.IsList() {
		return nil, errMalformed
	}
	m := newMap()
	for i, entry := range shards.List() {
		var shard Shard
		for _, node := range entry.Field("nodes").List() {
			if node.Field("role").Text() == "master" {
				shard.Master = parseNode(node, asked)
			} else {
				shard.Replicas = append(shard.Replicas, parseNode(node, asked))
			}
		}
		bounds := entry.Field("slots").List()
		if m.Shards = append(m.Shards, shard); shard.Master.Address == "" || len(bounds)%2 != 0 {
			return nil, errMalformed
		}
		for pair := range slices.Chunk(bounds, 2) {
			if !pair[0].IsInt() || !pair[1].IsInt() || !m.assign(i, pair[0].Int(), pair[1].Int()) {
				return nil, errMalformed
			}
		}
	}
	return m, nil
}

func parseNode(node remote.Reply, asked *redis.Options) Node {
	wanted, other := node.Field("port").Int(), node.Field("tls-port").Int()
	if asked.TLSConfig != nil {
		wanted, other = other, wanted
	}
	port, health := strconv.FormatInt(cmp.Or(wanted, other), 10), node.Field("health").Text()
	return Node{
		ID: node.Field("id").Text(), Address: Address(node.Field("endpoint").Text()+":"+port, asked.Addr),
		Host: node.Field("ip").Text(), Port: port, Hostname: node.Field("hostname").Text(), Zone: node.Field("availability-zone").Text(),
		Online: health == "online", Failed: health == "fail",
	}
}
