package cluster

import "shoal/cluster/internal/consensus"

// Access is what a node asks of its clients, which a MEET compares. The zero value is not judged.
type Access = consensus.Access

// The kinds of access.
const (
	AccessOpen    = consensus.Open
	AccessGuarded = consensus.Guarded
)
