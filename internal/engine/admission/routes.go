package admission

import (
	"math"
	"slices"
	"time"

	"shoal/internal/topology"
	"shoal/slots"
)

// Routes says, for each slot, what this node does with a command on it.
type Routes struct {
	// Down makes every command on keys answer CLUSTERDOWN.
	Down bool
	// Held makes commands on the whole keyspace, such as FLUSHALL and SCAN,
	// wait. Set it while the node's whole shard is paused.
	Held bool
	// Unverified makes commands on the whole keyspace answer CLUSTERDOWN too. The node
	// is called master and does not lead, so its keys may be stale.
	Unverified bool
	// Standalone means that every slot has the same status, and that clients are
	// shown a standalone server, which never redirects.
	Standalone bool
	// Standby means that the cluster follows another, and that only connections of its Term may write.
	Standby bool
	Term    uint64
	// Deposed is when the node last stopped being the master of some slots.
	Deposed time.Time
	Slots   [slots.Count]Route
	// Endpoints holds the "host:port" texts that redirections name.
	Endpoints []string
	// TLSEndpoints, if set, replaces it for clients that use TLS.
	TLSEndpoints []string

	// Shards is in the order of Endpoints, and Own is this node's.
	Shards []Shard
	Own    Shard
	// Emptied is as in the topology.
	Emptied []topology.ShardID
	// Leading means that the node serves as the master of Own, in its epoch.
	Leading bool
	// Coverage sums a weight for each slot that the node owns, and Assigned for each that any does.
	Coverage, Assigned uint64

	// served has a bit for each slot that IsServed. Unlike Slots, it stays in the cache.
	served [slots.Count / 64]uint64
}

// Shard is what a node knows of one.
type Shard struct {
	ID     topology.ShardID
	Epoch  uint64
	Master topology.NodeID
	// Failed means that the voters do not hear its master.
	Failed bool
	// HasKeys means that it has slots, or is importing one.
	HasKeys bool
}

// Shard finds a shard. r may be nil.
func (r *Routes) Shard(id topology.ShardID) (Shard, bool) {
	if r != nil {
		if i := slices.IndexFunc(r.Shards, func(s Shard) bool { return s.ID == id }); i >= 0 {
			return r.Shards[i], true
		}
	}
	return Shard{}, false
}

// OwnerOf returns the shard that has a slot, if any.
func (r *Routes) OwnerOf(slot slots.Slot) (Shard, bool) {
	switch route := r.Slots[slot]; route.Status {
	case Unassigned:
		return Shard{}, false
	case Migrating:
		return r.Own, true
	default:
		return r.Shards[route.Endpoint], true
	}
}

// IsServed reports whether a slot is Served and the node is not Down, which is all
// that most commands need to know.
func (r *Routes) IsServed(slot slots.Slot) bool { return r.served[slot/64]&(1<<(slot%64)) != 0 }

// HasAllSlots reports whether this node serves every slot, and none is moving.
func (r *Routes) HasAllSlots() bool {
	return !slices.ContainsFunc(r.served[:], func(word uint64) bool { return word != math.MaxUint64 })
}

func (r *Routes) markServed() {
	clear(r.served[:])
	r.Coverage, r.Assigned = 0, 0
	for slot, route := range &r.Slots {
		// Sums of these tell one set of slots from another.
		weight := (uint64(slot) + 1) * 0x9e3779b97f4a7c15
		weight = (weight ^ weight>>31) * 0xbf58476d1ce4e5b9
		if route.Status != Unassigned {
			r.Assigned += weight
		}
		if route.Status == Served || route.Status == Migrating {
			r.Coverage += weight
		}
		if route.Status == Served && !r.Down {
			r.served[slot/64] |= 1 << (slot % 64)
		}
	}
}

// Route is the part of Routes for one slot.
type Route struct {
	Status Status
	// Endpoint indexes Routes.Endpoints: the slot's owner, or for a Migrating
	// slot the node that imports it.
	Endpoint uint16
}

// Status is this node's relation to a slot.
type Status uint8

// The statuses.
const (
	// Unassigned answers "CLUSTERDOWN Hash slot not served".
	Unassigned Status = iota
	// Served runs the command.
	Served
	// Migrating runs it if the keys are here, and otherwise answers ASK or TRYAGAIN.
	Migrating
	// Importing runs it after ASKING, and otherwise answers MOVED.
	Importing
	// Replicated runs reads after READONLY, and otherwise answers MOVED.
	Replicated
	// Elsewhere answers MOVED.
	Elsewhere
	// Held makes the command wait for other routes.
	Held
	// Down answers "CLUSTERDOWN The cluster is down".
	Down
)

// Serves reports whether clients may write to a slot with this status.
func (s Status) Serves() bool { return s == Served || s == Migrating || s == Importing }
