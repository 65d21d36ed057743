package consensus

import (
	"cmp"
	"time"

	"shoal/internal/topology"
)

// Survey asks every node for its topology, so that a TakeOver that follows
// builds on the latest that is in reach.
func (c *Core) Survey(now time.Duration) {
	c.step(now, func() {
		for _, node := range c.topology().Nodes {
			if node.ID != c.state.Self {
				c.sendInquiry(&node)
			}
		}
	})
}

// TakeOver starts a new generation with this node as its only voter, and the
// changes applied. The nodes in reach adopt it, and more voters are appointed
// from among them.
func (c *Core) TakeOver(now time.Duration, changes ...topology.Change) error {
	if c.now = now; c.saveErr != nil {
		return c.saveErr
	}
	base, fork := c.state.Snapshot, &Fork{Generation: newID(c.rand), Changes: changes, At: c.date()}
	forked, err := base.forked(c.state.Self, *fork)
	if err != nil {
		return err
	}
	c.log.Warn("Taking over without a majority, with a new generation of voters",
		"generation", fork.Generation, "forkedFrom", base.Topology.Version)
	// Sent before the fork, the message names the topology that it builds on.
	for _, node := range base.Topology.Nodes {
		if node.ID != c.state.Self {
			c.send(node.ID, Message{Fork: fork})
		}
	}
	c.install(forked)
	c.startRaft(elders{}) // Nobody can know more of this generation.
	c.settle()
	return cmp.Or(c.halted, c.saveErr)
}

// forked returns the first snapshot of a new generation.
func (s Snapshot) forked(founder topology.NodeID, fork Fork) (Snapshot, error) {
	t, err := s.Topology.Fork(fork.Generation, founder).Apply(fork.Changes...)
	if err != nil {
		return s, err
	}
	return Snapshot{Topology: t.Recorded(s.Topology, fork.At, fork.Changes...), Index: 1, Term: 1, Recent: s.Recent}, nil
}

// onFork follows a takeover from the topology that this node has too. Any other node
// asks for the whole topology once it hears the founder's beat.
func (c *Core) onFork(founder topology.NodeID, base uint64, fork Fork) {
	if t := c.topology(); base != t.Version || t.Node(founder) == nil {
		return
	}
	if forked, err := c.state.Snapshot.forked(founder, fork); err == nil {
		c.onSnapshot(founder, forked)
	}
}
