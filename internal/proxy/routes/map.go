// Package routes keeps the proxy's map of the cluster: which node has each
// slot. It may import topology, slotmap, remote and slots.
package routes

import (
	"maps"
	"slices"

	"shoal/internal/wire/slotmap"
	"shoal/slots"
)

// Map is the cluster at one moment. It does not change.
type Map struct {
	// Generation and Version name the topology. Versions compare only within a generation.
	Generation string
	Version    int64
	// Spans means that every node can run requests on several slots, and Standalone
	// that the cluster is a Sentinel group, whose master takes them as any other.
	Spans, Standalone bool
	slotmap.Map
	// Readers holds, for each shard, the nodes that may serve reads when replicas do.
	Readers [][]string
	Nodes   map[string]Node // by address
}

// Node is what the map says of an address.
type Node struct{ Master, Failed bool }

// newMap sees the cluster from a zone, or from "".
func newMap(read *slotmap.Map, zone string) *Map {
	m := &Map{Map: *read, Nodes: map[string]Node{}}
	for _, shard := range m.Shards {
		m.Nodes[shard.Master.Address] = Node{Master: true, Failed: shard.Master.Failed}
		for _, replica := range shard.Replicas {
			m.Nodes[replica.Address] = Node{Failed: replica.Failed}
		}
		m.Readers = append(m.Readers, readers(shard, zone))
	}
	return m
}

// readers prefers the replicas in a zone, then the master if it is there, then the
// other replicas. None means the master.
func readers(shard slotmap.Shard, zone string) []string {
	var near, far []string
	for _, replica := range shard.Replicas {
		if replica.Online && zone != "" && replica.Zone == zone {
			near = append(near, replica.Address)
		} else if replica.Online {
			far = append(far, replica.Address)
		}
	}
	if near != nil || shard.Master.Online && zone != "" && shard.Master.Zone == zone {
		return near
	}
	return far
}

func (m *Map) equal(other *Map) bool {
	return m.Generation == other.Generation && m.Version == other.Version && m.Spans == other.Spans && m.Standalone == other.Standalone &&
		m.Owners == other.Owners && maps.Equal(m.Nodes, other.Nodes) &&
		slices.Equal(m.Masters(), other.Masters()) && slices.EqualFunc(m.Readers, other.Readers, slices.Equal)
}

// Samples returns the first slot of each shard that has any. A request for a
// whole shard is routed by it, so that it follows a failover.
func (m *Map) Samples() []slots.Slot {
	samples, seen := []slots.Slot(nil), make([]bool, len(m.Shards))
	for slot, shard := range &m.Owners {
		if shard != slotmap.NoShard && !seen[shard] {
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
