package topology

import (
	"fmt"
	"slices"
)

// Dialect numbers the vocabulary of changes. A release that adds a kind of
// change or a field, or makes Apply decide otherwise, starts a new dialect, and
// uses it only through a change that is a newerChange. So releases can run side by
// side: nothing is committed that some node would misread.
type Dialect uint32

// Spoken is the newest dialect that this release speaks. The first is 0, and 1
// adds the Sentinel name and what nodes tell under it.
const Spoken Dialect = 1

// newerChange is a change that the first dialect lacks.
type newerChange interface {
	dialect() Dialect
}

func dialectOf(change Change) Dialect {
	if newer, ok := change.(newerChange); ok {
		return newer.dialect()
	}
	return 0
}

// CheckDialect refuses changes that some node, live or not, could not read.
func (t *Topology) CheckDialect(changes ...Change) error {
	for _, change := range changes {
		needed := dialectOf(change)
		if i := slices.IndexFunc(t.Nodes, func(n Node) bool { return n.Dialect < needed }); i >= 0 {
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
	if t.Dialect > Spoken {
		return fmt.Errorf("the cluster uses dialect %d of the topology, and this release speaks only up to %d; run a newer release", t.Dialect, Spoken)
	}
	return nil
}
