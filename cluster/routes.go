package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"shoal/cluster/internal/move"
	"shoal/internal/config"
	"shoal/internal/engine/admission"
	"shoal/internal/topology"
	"shoal/slots"
)

// serviceState is what a node does with commands on its own shard's slots.
type serviceState uint8

const (
	// serving runs them on a master, and redirects them on a replica.
	serving serviceState = iota
	// holding makes them wait: the shard is paused, or about to come to this node.
	holding
	// down answers CLUSTERDOWN, for every slot.
	down
	// absent is down on a node that does not lead. If the topology calls it master,
	// it has restarted, and its data is not to be read even where reads are allowed.
	absent
)

// service is the failover's word on the node's shard. A master holds commands
// until it has a word for the shard's present epoch.
type service struct {
	epoch uint64
	state serviceState
}

// router holds what routes are made of, beside the topology and the settings.
type router struct {
	mu      sync.Mutex
	service service
	// held counts the reasons to hold a slot that is changing hands.
	held map[slots.Slot]int
	// paused holds the slots of each migration that is about to commit.
	paused map[topology.MigrationID]topology.SlotSet
	// hidden is what the keyspace was last told to hide.
	hidden topology.SlotSet
	// deposed is when ownsSlots, by the topology, last became false.
	ownsSlots bool
	deposed   time.Time
}

// setService publishes routes for a new state of the shard. A command that still runs
// under the old ones has to pass the gate, in the era in which it started.
func (c *Cluster) setService(s service) { c.reroute(func(r *router) { r.service = s }) }

// holdSlot makes commands on a slot wait until release is called. When it
// returns, none is running.
func (c *Cluster) holdSlot(slot slots.Slot) (release func()) {
	c.reroute(func(r *router) {
		if r.held == nil {
			r.held = map[slots.Slot]int{}
		}
		r.held[slot]++
	})
	_ = c.keys.Quiesce(context.Background(), slots.Range{First: slot, Last: slot}) // that context never ends
	return func() {
		c.reroute(func(r *router) {
			if r.held[slot]--; r.held[slot] == 0 {
				delete(r.held, slot)
			}
		})
	}
}

func (c *Cluster) publishRoutes() { c.reroute(func(*router) {}) }

func (c *Cluster) reroute(edit func(*router)) {
	c.router.mu.Lock()
	defer c.router.mu.Unlock()
	edit(&c.router)
	v := c.View()
	if hidden := move.Hidden(v.Topology, v.Topology.ShardOf(v.Self)); !slices.Equal(hidden, c.router.hidden) {
		c.router.hidden = hidden
		c.keys.Hide(hidden)
	}
	own := v.Topology.ShardOf(v.Self)
	ownsSlots := own.Master == v.Self && len(own.Slots) > 0
	if c.router.ownsSlots && !ownsSlots {
		c.router.deposed = time.Now()
	}
	c.router.ownsSlots = ownsSlots
	c.control.SetRoutes(c.router.routes(v, c.settings.Current()))
}

// routes returns what the node is to do with each slot. The endpoints are those
// of the shards' masters, in the order of the shards.
func (r *router) routes(v *View, s *config.Settings) *admission.Routes {
	t, own := v.ForClients().Topology, v.Topology.ShardOf(v.Self)
	isMaster, current := own.Master == v.Self, r.service.epoch == own.Epoch
	holds := current && r.service.state == holding || !current && isMaster
	restarted := isMaster && r.service.state == absent
	routes := &admission.Routes{
		Down:       r.service.state >= down && (current || isMaster),
		Held:       holds && isMaster || len(r.paused) > 0,
		Unverified: restarted,
		Leading:    isMaster && current && r.service.state == serving,
		Endpoints:  make([]string, len(t.Shards)),
		Emptied:    v.Topology.Emptied,

		Standalone: t.Sentinel != "", Deposed: r.deposed,
		Standby: v.Topology.Standby.Active(), Term: v.Topology.Standby.Term,
	}

	index, covered := make(map[topology.ShardID]uint16, len(t.Shards)), 0
	for i := range t.Shards {
		shard, route := &t.Shards[i], admission.Route{Status: admission.Elsewhere, Endpoint: uint16(i)}
		master := t.Node(shard.Master)
		routes.Endpoints[i], index[shard.ID] = redirection(master, s.PreferredEndpoint(), false), route.Endpoint
		routes.Shards = append(routes.Shards, admission.Shard{
			ID: shard.ID, Epoch: shard.Epoch, Master: shard.Master, Failed: master.Failed, HasKeys: len(shard.Slots)+len(shard.Marks) > 0,
		})
		if shard == own {
			routes.Own = routes.Shards[i]
		}
		if s.TLSPort != 0 {
			routes.TLSEndpoints = append(routes.TLSEndpoints, redirection(master, s.PreferredEndpoint(), true))
		}
		switch {
		case shard != own:
		case holds:
			route.Status = admission.Held
		case restarted:
			route.Status = admission.Down
		case isMaster:
			route.Status = admission.Served
		default:
			route.Status = admission.Replicated
		}
		for _, span := range shard.Slots {
			for slot := range span.All() {
				routes.Slots[slot] = route
			}
		}
		if !master.Failed {
			covered += shard.Slots.Len()
		}
	}
	routes.Down = routes.Down || s.ClusterRequireFullCoverage && covered < slots.Count

	for _, mark := range own.Marks {
		switch route := &routes.Slots[mark.Slot]; {
		case route.Status == admission.Unassigned:
		case holds:
			route.Status = admission.Held
		case restarted:
			route.Status = admission.Down
		case !isMaster:
			// Only the master knows which keys have moved.
			route.Status = admission.Elsewhere
		case mark.Importing:
			route.Status = admission.Importing
		default:
			*route = admission.Route{Status: admission.Migrating, Endpoint: index[mark.Peer]}
		}
	}
	for slot := range r.held {
		routes.Slots[slot].Status = admission.Held
	}
	for _, set := range r.paused {
		hold(routes, set)
	}
	if holds {
		// A master that has restarted may have missed the move.
		hold(routes, move.Incoming(t, own))
	}
	return routes
}

func hold(routes *admission.Routes, set topology.SlotSet) {
	for _, span := range set {
		for slot := range span.All() {
			routes.Slots[slot].Status = admission.Held
		}
	}
}
