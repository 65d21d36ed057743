package topology

import (
	"reflect"
	"slices"
)

// Concerned returns a test of whether the change from an earlier topology is about a node's own
// shard or about the cluster as a whole, rather than only about other shards and their nodes.
func (t *Topology) Concerned(earlier *Topology) func(NodeID) bool {
	all, changed := !reflect.DeepEqual(t.withoutShards(), earlier.withoutShards()), map[ShardID]bool{}
	for _, pair := range [][2]*Topology{{t, earlier}, {earlier, t}} {
		one, other := pair[0], pair[1]
		for i := range one.Nodes {
			if node := &one.Nodes[i]; (i >= len(other.Nodes) || *node != other.Nodes[i]) && !other.has(node) {
				changed[node.Shard] = true
			}
		}
	}
	return func(id NodeID) bool {
		own := t.ShardOf(id)
		return all || own == nil || changed[own.ID] || !reflect.DeepEqual(own, earlier.Shard(own.ID))
	}
}

// withoutShards also leaves out their nodes, and what only counts changes.
func (t *Topology) withoutShards() Topology {
	rest := *t
	rest.Shards, rest.Nodes, rest.Version, rest.LastEpoch, rest.Events = nil, nil, 0, 0, nil
	return rest
}

func (t *Topology) has(node *Node) bool {
	own := t.Node(node.ID)
	return own != nil && *own == *node
}

// Reroutes reports whether the change from an earlier topology is about where any key is served.
func (t *Topology) Reroutes(earlier *Topology) bool {
	for i := range t.Shards {
		shard := &t.Shards[i]
		if len(shard.Slots)+len(shard.Marks) == 0 {
			continue
		}
		was := earlier.Shard(shard.ID)
		if was == nil || was.Epoch != shard.Epoch || !earlier.has(t.Node(shard.Master)) || !slices.Equal(was.Slots, shard.Slots) || !slices.Equal(was.Marks, shard.Marks) {
			return true
		}
	}
	return t.AssignedSlots() != earlier.AssignedSlots()
}
