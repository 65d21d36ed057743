package topology

// Phase is how far an open migration has come.
type Phase string

// The phases, in order.
const (
	Connecting   Phase = "connecting"
	Snapshotting Phase = "snapshot"
	Streaming    Phase = "streaming"
	Paused       Phase = "paused"
)

// Progress is what one side knows of an open migration. It is no part of the
// Topology.
type Progress struct {
	Phase Phase `json:"phase"`
	// Sent counts the bytes that have passed so far, and Remaining those of the
	// slots' log that wait at the source.
	Sent      int64 `json:"sent"`
	Remaining int64 `json:"remaining"`
}

// Report is what one node knows of its cluster: the JSON of CLUSTER TOPOLOGY.
type Report struct {
	Self NodeID `json:"self"`
	// Leader is the leader of the voters, or empty if the node hears none.
	Leader NodeID `json:"leader,omitempty"`
	// Split says that some nodes follow other voters since a takeover.
	Split    bool      `json:"split,omitempty"`
	Topology *Topology `json:"topology"`
	// Progress covers the open migrations in which the node takes part.
	Progress map[MigrationID]Progress `json:"progress,omitempty"`
}
