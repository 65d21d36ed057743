package topology

import (
	"fmt"
	"slices"
)

// Level numbers the vocabulary of changes. A release that adds a kind of
// change or a field, or makes Apply decide otherwise, starts a new level, and
// uses it only through a change that is a newerChange. So releases can run side by
// side: nothing is committed that some node would misread.
type Level uint32

// The levels. The first is 0.
const (
	// LevelSentinel adds the Sentinel name, and what nodes tell under it.
	LevelSentinel Level = iota + 1
	// LevelSafeguards adds the record of losses, and conditions on destructive changes.
	LevelSafeguards

	// Spoken is the newest level that this release speaks.
	Spoken = LevelSafeguards
)

// Speaks reports whether every node, live or not, speaks a level.
func (t *Topology) Speaks(level Level) bool {
	return !slices.ContainsFunc(t.Nodes, func(n Node) bool { return n.Level < level })
}

// newerChange is a change that the first level lacks.
type newerChange interface {
	level() Level
}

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
		return fmt.Errorf("the cluster uses level %d of the topology, and this release speaks only up to %d; run a newer release", t.Level, Spoken)
	}
	return nil
}
