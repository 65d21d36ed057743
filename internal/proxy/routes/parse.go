package routes

import (
	"cmp"
	"errors"
	"net"
	"slices"
	"strconv"

	"shoal/internal/wire/remote"
	"shoal/slots"
)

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

// parse reads the reply of CLUSTER SHARDS.
func (v view) parse(shards remote.Reply) (*Map, error) {
	if !shards.IsList() {
		return nil, errMalformed
	}
	m := &Map{Nodes: map[string]Node{}}
	for slot := range m.Owners {
		m.Owners[slot] = NoShard
	}
	for _, shard := range shards.List() {
		var members []member
		var master string
		for _, node := range shard.Field("nodes").List() {
			n := v.member(node)
			members, m.Nodes[n.address] = append(members, n), Node{Master: n.role == "master", Failed: n.health == "fail"}
			if n.role == "master" {
				master = n.address
			}
		}
		bounds := shard.Field("slots").List()
		if master == "" || len(bounds)%2 != 0 {
			return nil, errMalformed
		}
		for pair := range slices.Chunk(bounds, 2) {
			first, last := pair[0].Int(), pair[1].Int()
			if !pair[0].IsInt() || !pair[1].IsInt() || first < 0 || first > last || last >= slots.Count {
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

func (v view) member(node remote.Reply) member {
	port, other := node.Field("port").Int(), node.Field("tls-port").Int()
	if v.tls {
		port, other = other, port
	}
	return member{
		address: Address(node.Field("endpoint").Text(), strconv.FormatInt(cmp.Or(port, other), 10), v.host),
		role:    node.Field("role").Text(), health: node.Field("health").Text(), zone: node.Field("availability-zone").Text(),
	}
}

// Address spells an endpoint as the map does. A node that gives no host means the one that it was reached by.
func Address(host, port, reachedBy string) string {
	if host == "" || host == "?" {
		host = reachedBy
	}
	return net.JoinHostPort(host, port)
}
