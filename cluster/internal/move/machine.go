// Package move is the protocol by which whole slots pass from one shard to
// another. The steps that its comments cite are stated in docs/migration.md.
//
// A Machine is pure. Its owner tells it of events, then calls Step and carries out
// the effects, in order, before it tells it anything else. It stores nothing: what
// must outlive a process is in the topology, the only package that it imports.
package move

import (
	"slices"
	"time"

	"shoal/internal/topology"
)

// Facts is what the machine needs to know of the rest of the node.
type Facts struct {
	// Now is a reading of a monotonic clock.
	Now         time.Duration
	NodeTimeout time.Duration
	Self        topology.NodeID
	Topology    *topology.Topology
	// Leads is the epoch in which this process may write to its shard's log, or 0.
	Leads uint64
}

// retry is how often an unanswered proposal is repeated, and the longest time
// between steps while there is work.
const retry = 100 * time.Millisecond

// Machine is one node's part in all migrations. The zero Machine is that of a
// process that has just started.
type Machine struct {
	facts   Facts
	jobs    []*job
	cleanup cleanup
	effects []Effect
}

// Step returns what the node must do now, and how soon it must step again if
// nothing happens, or 0 if it need not.
func (m *Machine) Step(facts Facts) (effects []Effect, wait time.Duration) {
	m.facts = facts
	m.jobs = slices.DeleteFunc(m.jobs, m.closeIfDecided)
	m.cleanUp()
	for _, migration := range facts.Topology.Migrations {
		if m.job(migration.ID) == nil && (m.leads(migration.Source) || m.leads(migration.Target)) {
			m.open(migration)
		}
	}
	for _, j := range m.jobs {
		m.advance(j)
	}
	if len(m.jobs) > 0 || m.cleanup.stage != clean {
		wait = retry / 4
	}
	effects, m.effects = m.effects, nil
	return effects, wait
}

func (m *Machine) emit(e Effect) { m.effects = append(m.effects, e) }

func (m *Machine) leads(side topology.Side) bool {
	return side.Master == m.facts.Self && side.Epoch == m.facts.Leads
}

// propose submits a change if its time has come, and sets the time of the repeat.
func (m *Machine) propose(due *time.Duration, change topology.Change) {
	if m.facts.Now >= *due {
		*due = m.facts.Now + retry
		m.emit(Propose{change})
	}
}

// Hidden returns the slots whose keys in a shard are not its own: those that it is
// receiving, and those of which it has yet to drop a copy.
func Hidden(t *topology.Topology, shard *topology.Shard) topology.SlotSet {
	return Incoming(t, shard).Union(shard.Leftover)
}

// Incoming returns the slots that open migrations are bringing to a shard.
func Incoming(t *topology.Topology, shard *topology.Shard) (set topology.SlotSet) {
	for _, migration := range t.Migrations {
		if migration.Target.Shard == shard.ID {
			set = set.Union(migration.Slots)
		}
	}
	return set
}
