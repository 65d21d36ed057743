package consensus

import (
	"slices"
	"time"

	"shoal/internal/topology"
)

// saveRetry is the time between attempts to write to a disk that has failed. Until one
// succeeds, the node casts no vote and seeks no promotion. It still proposes other
// changes, and follows what the others commit: so a master can hand over, and learns
// that it has.
const saveRetry = 200 * time.Millisecond

// A change that does not concern a node is saved up to saveDelayPerNode for each node later,
// or with the next that does. So the saves of a whole cluster have a bounded rate.
const (
	saveDelayPerNode = 10 * time.Millisecond
	maxSaveDelay     = 2 * time.Second
)

// advance installs the result of one committed entry. If a crash undoes that before it is
// saved, the node has only missed news of others: it has promised nothing on the strength
// of it, and a voter has the entry in its log.
func (c *Core) advance(s Snapshot) {
	unsaved := c.unsaved || s.Topology.Concerned(c.topology())(c.state.Self)
	c.install(s)
	if c.unsaved = unsaved; c.saveBy == 0 {
		c.saveBy = c.now + min(time.Duration(len(s.Topology.Nodes))*saveDelayPerNode, maxSaveDelay)
	}
}

// Save writes the state again.
func (c *Core) Save(now time.Duration) error {
	c.step(now, func() { c.unsaved, c.nextSave = true, now })
	return c.saveErr
}

// Stop saves what could wait. It is the last input.
func (c *Core) Stop() {
	if c.saveBy != 0 && !c.unsaved && c.halted == nil {
		_ = c.host.Save(c.state) // the voters have it
	}
}

// settle lets raft finish its work, saves the state, and only then lets the
// effects out.
func (c *Core) settle() {
	for c.driveRaft() {
	}
	if c.halted != nil {
		return
	}
	c.unsaved = c.unsaved || c.saveBy != 0 && c.now >= c.saveBy
	if c.gathered = 0; c.unsaved && c.now >= c.nextSave {
		c.save()
	}
	if c.saveErr == nil || !c.takesOffice() {
		changed := c.Topology() != c.topology()
		if c.shown = c.state; changed {
			c.host.Applied(c.topology())
		}
	}
	c.finishProposals()
	c.deliver()
	for _, r := range c.finished {
		c.host.Finished(r.ticket, r.err)
	}
	c.finished = nil
}

func (c *Core) save() {
	if c.maySendEarly() {
		c.deliver()
	}
	failed := c.saveErr != nil
	if c.saveErr = c.host.Save(c.state); c.saveErr == nil {
		c.unsaved, c.saveBy, c.justSaved, c.savedAt = false, 0, true, c.now
		if failed {
			c.log.Info("The cluster-config-file can be written again")
		}
		return
	}
	if c.nextSave = c.now + saveRetry; failed {
		return
	}
	c.log.Error("Cannot write the cluster-config-file; until it can, this node casts no vote and seeks no promotion", "error", c.saveErr)
	// Raft has counted on this save, so all since the last is undone, as by a crash.
	c.state, c.outbox = c.shown, nil
	c.voter, c.leader, c.comparison = nil, nil, nil
	for _, p := range c.proposals {
		p.outcome = nil
	}
}

// maySendEarly reports whether a leader's followers may write to their disks while it
// writes to its own. That is safe if all that it has counted as committed is on disk
// already: it was saved before this input, and it takes another voter's answer to
// what is sent now to commit more.
func (c *Core) maySendEarly() bool {
	return c.leader != nil && c.leader.term == c.shown.Seat.Term &&
		len(c.Topology().Voters) > 1 && slices.Equal(c.Topology().Voters, c.topology().Voters)
}

// takesOffice reports whether the latest topology makes this node the master of a new
// epoch. It must not act on that and then forget it, or it might follow its predecessor.
func (c *Core) takesOffice() bool {
	side := c.topology().ShardOf(c.state.Self).Side()
	return side.Master == c.state.Self && side != c.Topology().ShardOf(c.shown.Self).Side()
}

func (c *Core) seeksOffice(changes topology.Changes) bool {
	return slices.ContainsFunc(changes, func(change topology.Change) bool {
		promotion, ok := change.(topology.Promote)
		return ok && promotion.Candidate.ID == c.state.Self
	})
}

// proveDisk writes the state, unless it has just been written. A fault shows only at a
// write, and a node that met it after its promotion would leave its shard without a master.
func (c *Core) proveDisk() {
	if c.now >= c.savedAt+saveRetry {
		c.unsaved = true
		c.settle()
	}
}

// needsNoDisk reports whether a node that cannot save may send a message.
func (c *Core) needsNoDisk(m Message) bool {
	if m.Proposal != nil {
		return !c.seeksOffice(m.Proposal.Changes)
	}
	return m.Ack != nil || m.Inquiry != nil || m.Standing != nil || m.Snapshot != nil
}

func (c *Core) deliver() {
	outbox := c.outbox
	c.outbox = nil
	for _, e := range outbox {
		switch {
		case c.saveErr != nil && !c.needsNoDisk(e.message):
		case e.address != "":
			c.host.SendTo(e.address, e.message)
		default:
			c.host.Send(e.node, e.message)
		}
	}
}
