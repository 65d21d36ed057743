// Package routes keeps the proxy's map of the cluster: which node has each
// slot. It may import remote and slots.
package routes

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"slices"
	"strconv"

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

// member is a node in the reply of CLUSTER SHARDS.
type member struct {
	address, role, health, zone string
}

// readers prefers the replicas in a zone, then the master if it is there, then the other replicas.
func readers(members []member, zone string) []string {
	rank := func(m member) int {
		switch near, replica := zone != "" && m.zone == zone, m.role != "master"; {
		case near && replica:
			return 0
		case near:
			return 1
		case replica:
			return 2
		}
		return 3
	}
	members = slices.DeleteFunc(slices.Clone(members), func(m member) bool { return m.health != "online" })
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(rank(a), rank(b)) })
	var best []string
	for _, m := range members {
		if rank(m) == rank(members[0]) && m.role != "master" {
			best = append(best, m.address)
		}
	}
	return best
}

var errMalformed = errors.New("the reply to CLUSTER SHARDS is malformed")

// view is where the map is seen from.
type view struct {
	// host is that of the node that was asked. It stands for an endpoint that is not given.
	host, zone string
	tls        bool
}

// parse reads the reply of CLUSTER SHARDS, as go-redis decodes it from RESP2.
func (v view) parse(shards []any) (*Map, error) {
	m := &Map{Nodes: map[string]Node{}}
	for slot := range m.Owners {
		m.Owners[slot] = NoShard
	}
	for _, shard := range shards {
		var members []member
		var master string
		for _, node := range field[[]any](shard, "nodes") {
			n := v.member(node)
			members, m.Nodes[n.address] = append(members, n), Node{Master: n.role == "master", Failed: n.health == "fail"}
			if n.role == "master" {
				master = n.address
			}
		}
		bounds := field[[]any](shard, "slots")
		if master == "" || len(bounds)%2 != 0 {
			return nil, errMalformed
		}
		for pair := range slices.Chunk(bounds, 2) {
			first, _ := pair[0].(int64)
			last, ok := pair[1].(int64)
			if !ok || first < 0 || last >= slots.Count {
				return nil, errMalformed
			}
			for slot := first; slot <= last; slot++ {
				m.Owners[slot] = int16(len(m.Shards))
			}
		}
		m.Shards = append(m.Shards, Shard{Master: master, Readers: readers(members, v.zone)})
	}
	return m, nil
}

func (v view) member(node any) member {
	port, other := field[int64](node, "port"), field[int64](node, "tls-port")
	if v.tls {
		port, other = other, port
	}
	return member{
		address: Address(field[string](node, "endpoint"), strconv.FormatInt(cmp.Or(port, other), 10), v.host),
		role:    field[string](node, "role"), health: field[string](node, "health"), zone: field[string](node, "availability-zone"),
	}
}

// Address spells an endpoint as the map does. A node that gives no host means the one that it was reached by.
func Address(host, port, reachedBy string) string {
	if host == "" || host == "?" {
		host = reachedBy
	}
	return net.JoinHostPort(host, port)
}

// field returns a value from a list of names and values, or the zero value.
func field[T string | int64 | []any](pairs any, name string) (value T) {
	list, _ := pairs.([]any)
	for i := 0; i+1 < len(list); i += 2 {
		if key, _ := list[i].(string); key == name {
			value, _ = list[i+1].(T)
		}
	}
	return value
}
