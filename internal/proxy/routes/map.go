// Package routes keeps the proxy's map of the cluster: which node has each
// slot. It may import remote and slots.
package routes

import (
	"maps"
	"slices"

	"shoal/slots"
)

// Map is the cluster at one moment. It does not change.
type Map struct {
	// Generation and Version name the topology. Versions compare only within a generation.
	Generation string
	Version    int64
	// Owners holds, for each slot, an index into Shards or NoShard.
	Owners [slots.Count]int16
	Shards []Shard
	Nodes  map[string]Node // by address
}

// NoShard owns the slots that are not assigned.
const NoShard = -1

// Shard is a master with its replicas.
type Shard struct {
	Master string
	// Readers are the nodes that may serve reads when replicas do: see readers.
	Readers []string
}

// Node is what the map says of an address.
type Node struct{ Master, Failed bool }

func (m *Map) equal(other *Map) bool {
	return m.Generation == other.Generation && m.Version == other.Version && m.Owners == other.Owners && maps.Equal(m.Nodes, other.Nodes) &&
		slices.EqualFunc(m.Shards, other.Shards, func(a, b Shard) bool { return a.Master == b.Master && slices.Equal(a.Readers, b.Readers) })
}

// Master returns the address that owns a slot, or "".
func (m *Map) Master(slot slots.Slot) string {
	if shard := m.Owners[slot]; shard != NoShard {
		return m.Shards[shard].Master
	}
	return ""
}

// Samples returns the first slot of each shard that has any. A request for a
// whole shard is routed by it, so that it follows a failover.
func (m *Map) Samples() []slots.Slot {
	samples, seen := []slots.Slot(nil), make([]bool, len(m.Shards))
	for slot, shard := range &m.Owners {
		if shard != NoShard && !seen[shard] {
			samples, seen[shard] = append(samples, slots.Slot(slot)), true
		}
	}
	return samples
}

// RunEnd returns the first slot after this one that has another owner, or slots.Count.
func (m *Map) RunEnd(slot slots.Slot) slots.Slot {
	end := slot
	for end < slots.Count && m.Owners[end] == m.Owners[slot] {
		end++
	}
	return end
}
