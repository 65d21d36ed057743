package topology

import "reflect"

// Concerns reports whether the change from an earlier topology is about a node's own shard or
// about the cluster as a whole, rather than only about other shards and their nodes.
func (t *Topology) Concerns(id NodeID, earlier *Topology) bool {
	return t != earlier && (t.Node(id) == nil || !reflect.DeepEqual(t.withoutOthers(id), earlier.withoutOthers(id)))
}

// withoutOthers leaves out the other shards, their nodes, and what only counts changes.
func (t *Topology) withoutOthers(id NodeID) Topology {
	own, rest := t.ShardOf(id), *t
	rest.Version, rest.LastEpoch, rest.Events = 0, 0, nil
	rest.Shards, rest.Nodes = []Shard{*own}, nil
	for _, node := range t.Nodes {
		if node.Shard == own.ID {
			rest.Nodes = append(rest.Nodes, node)
		}
	}
	return rest
}
