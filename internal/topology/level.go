package topology

import (
	"fmt"
	"math"
	"slices"
)

// Level is a feature level. A release that adds a kind of change, a field, a bus
// message or a record, or makes Apply decide otherwise, starts a new one. A change
// names its level by being a newerChange, and all else is used only if
// Topology.Speaks its level. So releases can run side by side: no node meets
// what it would misread.
type Level uint32

// The levels. The first is 0.
const (
	// LevelSentinel adds the Sentinel name, and what nodes tell under it.
	LevelSentinel Level = iota + 1
	// LevelSafeguards adds the record of losses, and conditions on destructive changes.
	LevelSafeguards
	// LevelDatabases adds, to logs and snapshots, databases other than 0, hash fields
	// that expire, and the commands that came with them.
	LevelDatabases
	// LevelShared adds the users and settings of a cluster.
	LevelShared
	// LevelFeed adds what the change feed needs of the log, and the standby.
	LevelFeed

	// Spoken is the newest level that this release speaks.
	Spoken = LevelFeed
)

// SpokenByAll returns the newest level that every node, live or not, speaks. It
// falls when a node goes back to an older release, but never below Topology.Level.
func (t *Topology) SpokenByAll() Level {
	lowest := Level(math.MaxUint32)
	for i := range t.Nodes {
		lowest = min(lowest, t.Nodes[i].Level)
	}
	return lowest
}

// Speaks reports whether every node, live or not, speaks a level.
func (t *Topology) Speaks(level Level) bool { return level <= t.SpokenByAll() }

// newerChange is a change that the first level lacks. It is a kind of its own, even if
// it only adds a field: an older node stops at an unknown kind, but would pass over a field.
type newerChange interface {
	level() Level
}

// UseLevel commits a level before the first use of a feature that changes nothing else in the topology.
type UseLevel struct {
	Level Level `json:"level"`
}

func (c UseLevel) level() Level { return max(c.Level, LevelDatabases) }

func (UseLevel) apply(*Topology) error { return nil }

func levelOf(change Change) Level {
	if newer, ok := change.(newerChange); ok {
		return newer.level()
	}
	return 0
}

// CheckLevel refuses changes that some node, live or not, could not read.
func (t *Topology) CheckLevel(changes ...Change) error {
	for _, change := range changes {
		needed := levelOf(change)
		if i := slices.IndexFunc(t.Nodes, func(n Node) bool { return n.Level < needed }); i >= 0 {
			return Refusal(fmt.Sprintf("Node %s at %s runs a release that is too old for this change; upgrade or forget it first",
				t.Nodes[i].ID, t.Nodes[i].Address()))
		}
	}
	return nil
}

// errOldNode refuses a node that cannot read what has been committed.
const errOldNode Refusal = "The node runs a release that is too old for this cluster; upgrade it first"

// Readable returns an error if the topology is beyond this release.
func (t *Topology) Readable() error {
	if t.Level > Spoken {
		return fmt.Errorf("the cluster uses feature level %d, and this release speaks only up to %d; run a newer release", t.Level, Spoken)
	}
	return nil
}
