package consensus

import (
	"cmp"
	"time"

	"shoal/internal/topology"
)

// Reset makes the node a cluster of one without slots, under a new id if hard.
// It needs no majority, and tells nobody.
func (c *Core) Reset(now time.Duration, hard bool) error {
	if c.now = now; c.saveErr != nil {
		return c.saveErr
	}
	id := c.state.Self
	if hard {
		id = topology.NodeID(newID(c.rand))
	}
	c.leave(c.topology(), id)
	c.state.Leftover, c.meetings = false, nil
	c.settle()
	return cmp.Or(c.halted, c.saveErr)
}

// leave makes the node, which last belonged to t, a cluster of one.
func (c *Core) leave(t *topology.Topology, id topology.NodeID) {
	node := topology.Node{ID: id, Incarnation: t.Node(c.state.Self).Incarnation + 1, Profile: c.settings.Profile}
	leftover := c.state.Leftover || !t.IsMaster(c.state.Self)
	c.state, c.unsaved = loneState(c.rand, node, t.LastEpoch), true
	c.state.Leftover, c.former = leftover, nil
	for _, p := range c.proposals {
		c.finish(p, ErrLeft)
	}
	c.proposals = nil
	c.startOver()
	c.takeSeat()
}

// Leftover reports whether the node's keys are a copy that it kept from its
// time as a replica, in a cluster that it has lost.
func (c *Core) Leftover() bool { return c.shown.Leftover }

// Former returns the topology that forgot this node, or nil if it has been
// restarted or reset since, or has found a new use.
func (c *Core) Former() *topology.Topology { return c.former }
