package cluster

import (
	"testing"

	"shoal/internal/config"
	"shoal/internal/engine/admission"
	"shoal/internal/topology"
	"shoal/slots"
)

// Master a owns slots 0-9 and migrates 1 to b, which owns 10-19. r is a's replica.
func resharding(t *testing.T) *topology.Topology {
	lone := func(id topology.NodeID, profile topology.Profile) *topology.Topology {
		return topology.Lone(topology.ClusterID(id), topology.Node{ID: id, Shard: topology.ShardID(id), Profile: profile}, 0)
	}
	join := func(t *topology.Topology) topology.Join { return topology.Join{Node: t.Nodes[0], Shard: t.Shards[0]} }
	top, err := lone("a", topology.Profile{IP: "10.0.0.1", Port: 1, Hostname: "alpha"}).Apply(
		join(lone("b", topology.Profile{IP: "::2", Port: 2})),
		join(lone("r", topology.Profile{IP: "10.0.0.3", Port: 3})),
		topology.Replicate{Node: "r", Master: "a"},
		topology.AddSlots{Node: "a", Slots: topology.SlotSet{{First: 0, Last: 9}}},
		topology.AddSlots{Node: "b", Slots: topology.SlotSet{{First: 10, Last: 19}}},
		topology.MarkSlot{Node: "b", Slot: 1, Importing: true, Peer: "a"},
		topology.MarkSlot{Node: "a", Slot: 1, Peer: "b"},
	)
	if err != nil {
		t.Fatal(err)
	}
	return top
}

func TestRoutes(t *testing.T) {
	const a, b = "10.0.0.1:1", "::2:2"
	top, ready := resharding(t), service{1, serving}
	for _, c := range []struct {
		name     string
		self     topology.NodeID
		service  service
		slot     slots.Slot
		status   admission.Status
		endpoint string
	}{
		{"own slot", "a", ready, 0, admission.Served, a},
		{"another's slot", "a", ready, 10, admission.Elsewhere, b},
		{"no owner", "a", ready, 20, admission.Unassigned, a},
		{"migrating", "a", ready, 1, admission.Migrating, b},
		{"importing", "b", ready, 1, admission.Importing, a},
		{"replica", "r", ready, 0, admission.Replicated, a},
		{"replica of a migrating slot", "r", ready, 1, admission.Elsewhere, a},
		{"epoch not taken up", "a", service{}, 0, admission.Held, a},
		{"importing while paused", "b", service{1, holding}, 1, admission.Held, a},
		{"another's slot while paused", "a", service{1, holding}, 10, admission.Elsewhere, b},
		{"replica about to take over", "r", service{1, holding}, 0, admission.Held, a},
		{"replica held in a past epoch", "r", service{0, holding}, 0, admission.Replicated, a},
	} {
		r := router{service: c.service}
		routes := r.routes(&View{Self: c.self, Topology: top}, config.Defaults())
		if got := routes.Slots[c.slot]; got.Status != c.status || routes.Endpoints[got.Endpoint] != c.endpoint || routes.Down {
			t.Errorf("%s: status %d to %s, down %t", c.name, got.Status, routes.Endpoints[got.Endpoint], routes.Down)
		}
	}
}

func TestRoutesFollowTheSettings(t *testing.T) {
	s, r := *config.Defaults(), router{service: service{1, serving}}
	s.ClusterRequireFullCoverage, s.ClusterPreferredEndpointType = true, config.EndpointHostname
	routes := r.routes(&View{Self: "a", Topology: resharding(t)}, &s)
	if !routes.Down || routes.Endpoints[0] != "alpha:1" || routes.Endpoints[1] != "?:2" {
		t.Errorf("down %t, endpoints %q", routes.Down, routes.Endpoints)
	}
}
