// Package feedwire holds what a reader of the change feed and a node say to each other,
// as JSON, in the arguments and the first reply of FEED. Unknown fields are passed over.
package feedwire

import (
	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/replication/logmark"
	"shoal/internal/topology"
)

// Protocol is the version of all that is said here, which State gives. It rises only with a
// change that an older reader would misread, so a reader refuses a later one.
const Protocol = 1

// Ids are cut to this many hex digits, since every cursor has two for each shard.
const digits = 12

// Lone stands for the cluster and the shard of a node outside any cluster.
const Lone = "000000000000"

// Short returns what the feed calls a cluster or a shard.
func Short[ID ~string](id ID) string { return string(id[:min(len(id), digits)]) }

// ShortLog returns what the feed calls a replication id, whose random digits come last.
func ShortLog(id string) string { return id[max(len(id)-digits, 0):] }

// Unsupported is the code of an error that says that the cluster cannot have a feed yet.
const Unsupported = "NOTSUPPORTED"

// State answers FEED STATE.
type State struct {
	Protocol int    `json:"protocol"`
	Cluster  string `json:"cluster"`
	// Version is the topology's, or 0 outside a cluster.
	Version uint64 `json:"version"`
	// Leads is the shard that the node serves as master, if any, and Time is its log's.
	Leads string       `json:"leads,omitempty"`
	Time  logmark.Time `json:"time"`
	// Shards is left out if the reader has that Version already.
	Shards []Shard `json:"shards,omitempty"`
}

// Shard is one of a cluster's.
type Shard struct {
	ID string `json:"id"`
	// Nodes has the master's address first. An empty one, or an empty host, is that which was asked.
	Nodes []string         `json:"nodes"`
	Slots topology.SlotSet `json:"slots,omitempty"`
	// Moving has the slots that it sends or takes key by key.
	Moving topology.SlotSet `json:"moving,omitempty"`
}

// Reader is who asks, and whom.
type Reader struct {
	// ID is the same on all links of one reader. Name says what it is for.
	ID    string `json:"id"`
	Name  string `json:"name"`
	Shard string `json:"shard"`
}

// Follow is the argument of FEED FOLLOW.
type Follow struct {
	Reader
	// Log and Offset are how far the reader has come. It wants Rewind bytes before that again.
	Log    string `json:"log,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	Rewind int64  `json:"rewind,omitempty"`
	// NewAfter, without a Log, says that the shard had no keys up to that time.
	NewAfter logmark.Time `json:"newAfter,omitempty"`
}

// Start answers FEED FOLLOW. The log comes after it, from Offset on.
type Start struct {
	Log    string      `json:"log"`
	Offset int64       `json:"offset"`
	DB     database.ID `json:"db"`
	// Time is 0 if the reader misses nothing. Otherwise all that it misses is before that
	// time, and the rest is set.
	Time logmark.Time `json:"time,omitempty"`
	// Slots are those that the shard may have keys of.
	Slots topology.SlotSet `json:"slots,omitempty"`
	// InDoubt counts the attempts that were prepared before Offset, and not resolved.
	InDoubt int `json:"inDoubt,omitempty"`
	// Forgotten means that the shard may lack what the reader has.
	Forgotten bool `json:"forgotten,omitempty"`
}

// Copy is the argument of FEED COPY.
type Copy struct {
	Reader
	Slots  topology.SlotSet `json:"slots"`
	Format config.RDBFormat `json:"format"`
}

// Cut answers FEED COPY. An RDB file comes after it, framed as in a full sync.
type Cut struct {
	// Slots are those of the request that the node has whole.
	Slots topology.SlotSet `json:"slots"`
	Time  logmark.Time     `json:"time"`
	Keys  int64            `json:"keys"`
}
