package move

import (
	"time"

	"shoal/internal/topology"
)

// grace is how long a copy outlives its migration. A replica learns the topology
// and the log by different ways, and should redirect its readers before their keys go.
const grace = 100 * time.Millisecond

type stage uint8

const (
	clean stage = iota
	due
	dropping
	dropped
)

// cleanup is the dropping of the shard's leftover copy. The topology names that
// copy until a master has dropped it through its gate, so the duty passes to
// whoever leads next.
type cleanup struct {
	stage stage
	// of names the copy, as the change that will strike it out.
	of topology.ClearLeftover
	// at is the time of the next attempt.
	at time.Duration
}

// Dropped tells the outcome of a Drop.
func (m *Machine) Dropped(passedGate bool) {
	switch c := &m.cleanup; {
	case c.stage != dropping:
	case passedGate:
		c.stage = dropped
	default:
		c.stage, c.at = due, m.facts.Now+retry
	}
}

// cleanUp runs before jobs are opened, so no drop is under way when a new
// migration takes slots out of the leftover.
func (m *Machine) cleanUp() {
	c, shard := &m.cleanup, m.facts.Topology.ShardOf(m.facts.Self)
	var wanted cleanup
	if m.leads(shard.Side()) && len(shard.Leftover) > 0 {
		wanted = cleanup{due, topology.ClearLeftover{Shard: shard.ID, Epoch: shard.Epoch, Version: shard.LeftoverVersion}, m.facts.Now + grace}
	}
	if c.of != wanted.of {
		if c.stage == dropping {
			m.emit(StopDrop{})
		}
		*c = wanted
	}
	switch {
	case c.stage == due && m.facts.Now >= c.at:
		c.stage = dropping
		m.emit(Drop{shard.Leftover})
	case c.stage == dropped:
		m.propose(&c.at, c.of)
	}
}
