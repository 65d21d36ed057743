// Package status describes a whole cluster: it gathers a [Report] from the nodes
// over the client protocol, finds the risks in it, and writes both for a person.
// An [Observation] adds activity and a timeline, for the dashboard and for programs.
// It changes nothing. The caller supplies the connections, so that the command
// line and a server can share it; it imports nothing of a server.
package status

import (
	"iter"

	"shoal/internal/base/database"
	"shoal/internal/topology"
)

// Report is a cluster at one moment.
type Report struct {
	// Source is the address of the node whose topology this is: the newest found.
	Source  string `json:"source"`
	Version uint64 `json:"topology_version"`
	// Leader is the id of the voters' leader, if the source knows of one.
	Leader string `json:"leader"`
	// Sentinel is the master name of a cluster that serves Sentinel clients.
	Sentinel string `json:"sentinel_name,omitempty"`
	// Shards are in the order of their first slots. Those without slots come last.
	Shards []Shard `json:"shards"`
	// Unowned are the slots that no shard has.
	Unowned topology.SlotSet `json:"unowned_slots"`
	Moves   []Move           `json:"moves"`
	// Losses are those that no operator has cleared, oldest first.
	Losses []Loss `json:"losses,omitempty"`
	// Readdressed says that the voters are out of touch, and that a member runs at
	// another address than the topology has.
	Readdressed bool `json:"readdressed,omitempty"`
	// Followers are those that report to the nodes. On a standby, one stands for its source.
	Followers []Follower `json:"followers,omitempty"`
	// Standalone says that the source is not in cluster mode. It is then the only node, and may have Links.
	Standalone bool   `json:"standalone,omitempty"`
	Links      []Link `json:"links,omitempty"`

	sourceID string
}

// Shard is a master, its replicas and its slots.
type Shard struct {
	Slots topology.SlotSet `json:"slots"`
	// Async says that the master acknowledges writes without waiting for replicas.
	Async    bool   `json:"async"`
	Master   Node   `json:"master"`
	Replicas []Node `json:"replicas"`
}

// Node is what the topology says of a node, and what the node says of itself.
type Node struct {
	ID string `json:"id"`
	// Address is the IP address and port for clients, and Host that IP address.
	Address  string `json:"address"`
	Host     string `json:"host"`
	Hostname string `json:"hostname,omitempty"`
	Zone     string `json:"zone,omitempty"`
	Voter    bool   `json:"voter"`
	// Failed says that the voters' leader no longer hears the node.
	Failed bool `json:"failed"`
	// InSync says that the node has not failed and may take over from its master:
	// it is in the in-sync set or, in an async shard, linked. A master counts too.
	InSync bool `json:"in_sync"`
	// Lag is how many bytes of the log a replica lacks, if it and its master answered.
	Lag *int64 `json:"lag_bytes,omitempty"`
	// Facts is nil if the node gave no answer, and Error then says why.
	Facts *Facts `json:"facts,omitempty"`
	Error string `json:"error,omitempty"`
	// Refused says that the error is the node's own: it runs, and does not let the user in.
	Refused bool `json:"refused,omitempty"`
	// Occupant is the id of another node that answers at its address.
	Occupant string `json:"occupant,omitempty"`
	// Shared is how the node stands to the users and settings of the cluster, if it was asked and has told.
	Shared *topology.SharedReport `json:"-"`
	// SetAside is filled in only while one of the files is not cleared.
	SetAside []SetAsideFile `json:"set_aside,omitempty"`
	// InDoubt has the transactions that have been so for StuckAfter.
	InDoubt []Doubt `json:"in_doubt,omitempty"`
}

// Facts are what a node says of itself.
type Facts struct {
	Release string `json:"release"`
	Uptime  int64  `json:"uptime_seconds"`
	// AnswerMillis is how long the node took to say this.
	AnswerMillis int64 `json:"answer_ms"`
	// Keys is the sum of KeysByDatabase, which has the databases that hold any.
	Keys           int64                 `json:"keys"`
	KeysByDatabase map[database.ID]int64 `json:"keys_by_database"`
	Memory         int64                 `json:"memory_bytes"`
	// MaxMemory is 0 without a limit.
	MaxMemory int64 `json:"max_memory_bytes"`
	// Evicts says that keys make room at MaxMemory. Otherwise writes fail.
	Evicts  bool  `json:"evicts"`
	Clients int64 `json:"clients"`
	Offset  int64 `json:"log_offset"`
	Loading bool  `json:"loading"`
	Tier    Tier  `json:"tier"`
	// Linked says that a replica follows its master, and Syncing that it is receiving a full copy.
	Linked  bool `json:"linked"`
	Syncing bool `json:"syncing"`
	Async   bool `json:"async"`

	Priority topology.Priority `json:"priority"`
	// Databases is how many the node has. A standalone node and 0.1.0 do not say.
	Databases int64 `json:"databases,omitempty"`

	AppendOnly    bool `json:"append_only"`
	AppendFailed  bool `json:"append_failed"`
	RewriteFailed bool `json:"rewrite_failed"`
	SaveFailed    bool `json:"save_failed"`
	// Disk is INFO's disk_state, and DiskCause says why that is not "sound".
	Disk      string `json:"disk,omitempty"`
	DiskCause string `json:"disk_cause,omitempty"`

	// Losses and SetAsideFiles count what no operator has cleared.
	Losses        int64 `json:"losses"`
	SetAsideFiles int64 `json:"set_aside_files"`

	CrossShard CrossShard `json:"cross_shard"`
	// Followers are joined in the Report.
	Followers []Follower `json:"-"`

	// Down says that the node answers commands on keys with CLUSTERDOWN.
	Down       bool   `json:"down"`
	Split      bool   `json:"split"`
	Version    uint64 `json:"topology_version"`
	Generation string `json:"generation"`
}

// MoveKind tells the two ways to move slots apart.
type MoveKind string

// The kinds of move.
const (
	WholeSlots MoveKind = "whole-slots"
	KeyByKey   MoveKind = "key-by-key"
)

// Move is a move of slots that has begun and not ended.
type Move struct {
	Kind  MoveKind         `json:"kind"`
	Slots topology.SlotSet `json:"slots"`
	// From and To are the ids of masters.
	From string `json:"from"`
	To   string `json:"to"`
	// Name and State are those of a whole-slot job.
	Name  string `json:"name,omitempty"`
	State string `json:"state,omitempty"`
	// Migrating and Importing say which sides of a key-by-key move show their mark.
	Migrating bool `json:"migrating,omitempty"`
	Importing bool `json:"importing,omitempty"`
}

// Up reports whether the node answered and the voters hear it.
func (n *Node) Up() bool { return n.Facts != nil && !n.Failed }

// Nodes yields the master, then the replicas.
func (s *Shard) Nodes() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		more := yield(&s.Master)
		for i := 0; more && i < len(s.Replicas); i++ {
			more = yield(&s.Replicas[i])
		}
	}
}

// Nodes yields every node with its shard.
func (r *Report) Nodes() iter.Seq2[*Shard, *Node] {
	return func(yield func(*Shard, *Node) bool) {
		for i := range r.Shards {
			for node := range r.Shards[i].Nodes() {
				if !yield(&r.Shards[i], node) {
					return
				}
			}
		}
	}
}

// Find returns the node that has this id or address, and its shard, or nils.
func (r *Report) Find(name string) (*Shard, *Node) {
	for shard, node := range r.Nodes() {
		if node.ID == name || node.Address == name {
			return shard, node
		}
	}
	return nil, nil
}
