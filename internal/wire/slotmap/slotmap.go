// Package slotmap reads which node has each slot, as a cluster tells its clients.
// The proxy, the operator's tool and the status report all read it here.
package slotmap

import (
	"net"
	"slices"
	"strings"

	"shoal/slots"
)

// Map is one node's answer. It does not change.
type Map struct {
	// Owners holds, for each slot, an index into Shards or NoShard.
	Owners [slots.Count]int16
	Shards []Shard
}

// NoShard owns the slots that are not assigned.
const NoShard = -1

// Shard is a master with its replicas.
type Shard struct {
	Slots    []slots.Range
	Master   Node
	Replicas []Node
}

// Node is a member of a shard.
type Node struct {
	// Address is where clients are sent.
	ID, Address string
	// Host is empty for a node that has met no other, and so does not know it.
	Host string
	// Only CLUSTER SHARDS gives the rest.
	Port, Hostname, Zone string
	Online, Failed       bool
}

// Master returns the address that owns a slot, or "".
func (m *Map) Master(slot slots.Slot) string {
	if shard := m.Owners[slot]; shard != NoShard {
		return m.Shards[shard].Master.Address
	}
	return ""
}

// Masters returns the address of each shard's master.
func (m *Map) Masters() (addresses []string) {
	for _, shard := range m.Shards {
		addresses = append(addresses, shard.Master.Address)
	}
	return addresses
}

// Nodes returns the address and the id of each master and replica.
func (m *Map) Nodes() (addresses, ids []string) {
	for _, shard := range m.Shards {
		for _, node := range append([]Node{shard.Master}, shard.Replicas...) {
			addresses, ids = append(addresses, node.Address), append(ids, node.ID)
		}
	}
	return addresses, ids
}

// Unowned returns the first slot that has no master, or -1.
func (m *Map) Unowned() int { return slices.Index(m.Owners[:], NoShard) }

// Address spells the HOST:PORT of a redirection as a Map does: an IPv6 host gets
// its brackets, and a node that gives no host means the one that it was asked at.
func Address(endpoint, asked string) string {
	colon := strings.LastIndexByte(endpoint, ':')
	host := strings.Trim(endpoint[:max(colon, 0)], "[]")
	if host == "" || host == "?" {
		host, _, _ = net.SplitHostPort(asked) // it has been dialled
	}
	return net.JoinHostPort(host, endpoint[colon+1:])
}
