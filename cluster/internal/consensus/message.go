package consensus

import (
	"time"

	"shoal/internal/topology"
)

// Message is what one Core tells another. Besides the sender's place in
// history, exactly one field is set. A message is immutable.
type Message struct {
	Cluster    topology.ClusterID `json:"cluster"`
	Generation string             `json:"generation,omitempty"`
	// Version is that of the sender's topology, and Ticket that of its last change.
	// Releases before level 2 neither send nor read them.
	Version uint64 `json:"version,omitempty"`
	Ticket  Ticket `json:"ticket,omitempty"`

	// These count only within one generation of one cluster.
	Raft     []byte    `json:"raft,omitempty"`
	Beat     *Beat     `json:"beat,omitempty"`
	Ack      *Ack      `json:"ack,omitempty"`
	Step     *Step     `json:"step,omitempty"`
	Proposal *Proposal `json:"proposal,omitempty"`
	Outcome  *Outcome  `json:"outcome,omitempty"`
	Standing *Standing `json:"standing,omitempty"`
	Fork     *Fork     `json:"fork,omitempty"`

	// These may come from anywhere.
	Inquiry     *Inquiry       `json:"inquiry,omitempty"`
	Snapshot    *Snapshot      `json:"snapshot,omitempty"`
	Greeting    *Greeting      `json:"greeting,omitempty"`
	Application *topology.Join `json:"application,omitempty"`
	Rejection   *Rejection     `json:"rejection,omitempty"`
}

// Beat is the raft leader's heartbeat to every node.
type Beat struct {
	Term uint64 `json:"term"`
	// QuorumAge is how long ago the leader had last heard from a majority.
	QuorumAge time.Duration `json:"quorumAge"`
}

// Ack answers a Beat.
type Ack struct {
	Version          uint64 `json:"version"`
	RaftID           uint64 `json:"raftId,omitempty"`
	Offset           int64  `json:"offset,omitempty"`
	MigrationBarrier int    `json:"migrationBarrier,omitempty"`
	// CannotSave says that the node is not fit for a vote.
	CannotSave bool `json:"cannotSave,omitempty"`
}

// Step gives a node without a vote the committed entry that follows the
// topology of version Base.
type Step struct {
	Base     uint64   `json:"base"`
	Index    uint64   `json:"index"`
	Term     uint64   `json:"term"`
	Proposal Proposal `json:"proposal"`
}

// Fork tells how its sender starts a new generation, which spares it sending each node
// the whole topology. It needs no level, since a release that lacks it ignores it.
type Fork struct {
	Generation string           `json:"generation"`
	Changes    topology.Changes `json:"changes"`
	// At is the time in Unix milliseconds, for the record of events.
	At int64 `json:"at,omitempty"`
}

// Proposal asks the leader to commit changes, all or none.
type Proposal struct {
	Ticket  Ticket           `json:"ticket"`
	Origin  topology.NodeID  `json:"origin"`
	Changes topology.Changes `json:"changes"`
	// At is when the leader took it, in Unix milliseconds, for the record of events.
	At int64 `json:"at,omitempty"`
}

// Outcome answers a Proposal. It holds for the topology of Version.
type Outcome struct {
	Ticket  Ticket           `json:"ticket"`
	Version uint64           `json:"version"`
	Refusal topology.Refusal `json:"refusal,omitempty"`
	// Offsets answers a proposal of no changes with the replication offset that
	// each node last reported.
	Offsets map[topology.NodeID]int64 `json:"offsets,omitempty"`
}

// Inquiry asks any node for its Snapshot, if that has something new.
type Inquiry struct {
	ReplyTo string           `json:"replyTo"`
	Lineage topology.Lineage `json:"lineage"`
	// Origin is the cluster of one from which the receiver once came.
	Origin topology.ClusterID `json:"origin,omitempty"`
	// Nonce, if set, asks for a Standing too.
	Nonce uint64 `json:"nonce,omitempty"`
}

// Standing tells a node that is about to use its seat how far the sender has come.
type Standing struct {
	Nonce uint64 `json:"nonce"`
	// Term is the latest that the sender knows of, and Last the end of its log, if it has a seat.
	Term uint64  `json:"term"`
	Last EntryID `json:"last,omitzero"`
	// Current says that the sender is a voter that has caught up with a leader since it started.
	Current bool `json:"current,omitempty"`
	// Acknowledged is the last index that the asker has confirmed, if the sender leads.
	Acknowledged uint64 `json:"acknowledged,omitempty"`
}

// Greeting describes the sender's cluster, so that each side of a MEET can tell
// which is to join the other.
type Greeting struct {
	ReplyTo string `json:"replyTo"`
	// Meeting is the address that the MEET named. The answer repeats it.
	Meeting string `json:"meeting"`
	Answer  bool   `json:"answer,omitempty"`

	// A cluster with a Sentinel name never moves, since the name would be lost. It
	// says that it is not lone, and that it has slots. Nor is one that keeps settings lone.
	Lone     bool `json:"lone,omitempty"`
	HasSlots bool `json:"hasSlots,omitempty"`
	Joining  bool `json:"joining,omitempty"`

	// Access needs no level, since a release that lacks it ignores it.
	Access Access `json:"access,omitempty"`
}

// Rejection refuses the Application of the cluster of one Origin.
type Rejection struct {
	Origin topology.ClusterID `json:"origin"`
	Reason topology.Refusal   `json:"reason"`
}
