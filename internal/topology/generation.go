package topology

import "slices"

// Generation is one line of voters. A takeover without a majority starts a new
// one; the first is the zero value.
type Generation struct {
	ID string `json:"id,omitempty"`
	// Forks lists where each earlier generation was left, oldest first.
	Forks []Fork `json:"forks,omitempty"`
}

// Fork is the last version of a generation that its successor builds on.
type Fork struct {
	Generation string `json:"generation"`
	Version    uint64 `json:"version"`
}

// Lineage places a topology in the history of its cluster.
type Lineage struct {
	Cluster    ClusterID  `json:"cluster"`
	Generation Generation `json:"generation"`
	Version    uint64     `json:"version"`
}

// Lineage returns the topology's place in history.
func (t *Topology) Lineage() Lineage { return Lineage{t.Cluster, t.Generation, t.Version} }

// Includes reports whether l holds every change that other does. Two lineages
// of one cluster of which neither includes the other have split.
func (l Lineage) Includes(other Lineage) bool {
	if l.Cluster != other.Cluster {
		return false
	}
	if l.Generation.ID == other.Generation.ID {
		return l.Version >= other.Version
	}
	return slices.ContainsFunc(l.Generation.Forks, func(f Fork) bool {
		return f.Generation == other.Generation.ID && f.Version >= other.Version
	})
}

// ReasonTakeover is why Fork fails a migration. The voters that it leaves behind may
// have committed that migration, unheard.
const ReasonTakeover = "A takeover replaced the voters"

// Fork returns the first topology of a new generation, whose only voter is
// founder, and in which no migration is open.
func (t *Topology) Fork(generation string, founder NodeID) *Topology {
	next := t.clone()
	next.Generation = Generation{generation, append(slices.Clone(t.Generation.Forks), Fork{t.Generation.ID, t.Version})}
	next.Version++
	next.LastRaftID++
	next.Voters = []Voter{{founder, next.LastRaftID}}
	next.failMigrations(func(*Migration) string { return ReasonTakeover })
	return next
}
