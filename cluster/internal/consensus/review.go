package consensus

import (
	"maps"
	"time"

	"go.etcd.io/raft/v3"

	"shoal/internal/topology"
)

// deadAfter is how many node timeouts a voter may stay silent, and a master
// stay without a live replica, before the leader finds another. It leaves time
// for a restart.
const deadAfter = 3

// review is the leader's upkeep of the cluster: it marks silent nodes, places
// the votes and moves spare replicas.
func (c *Core) review() {
	t, l := c.topology(), c.leader
	l.nextReview = c.now + c.beatInterval()
	maps.DeleteFunc(l.appended, func(_ Ticket, at time.Duration) bool { return c.now >= at+electionTimeout })

	c.recall()

	var marks []topology.Change
	for i := range t.Nodes {
		node := &t.Nodes[i]
		f := c.follower(node.ID)
		silent := c.now-f.heard >= c.nodeTimeout()
		if silent != node.Failed && (silent || f.answered) {
			marks = append(marks, topology.MarkFailed{Node: node.ID, Failed: silent})
		}
	}
	if len(marks) > 0 {
		c.attempt(marks...)
	} else if change := t.NextVoterChange(c.state.Self, c.health); change != nil && c.now >= l.settleUntil {
		c.attempt(change)
	} else {
		c.moveSpare()
	}
}

// attempt appends the leader's own changes, unless others are under way. It
// does not insist: the next review decides afresh.
func (c *Core) attempt(changes ...topology.Change) {
	if len(c.leader.appended) == 0 {
		c.onProposal(c.state.Self, Proposal{Ticket: c.newTicket(), Changes: changes})
	}
}

func (c *Core) health(id topology.NodeID) topology.Health {
	switch f := c.follower(id); {
	case id == c.state.Self:
		return topology.Present
	case c.now-f.fit >= deadAfter*c.nodeTimeout():
		return topology.Dead
	case !f.answered || f.ack.CannotSave || f.version == 0 || c.now-f.heard > 3*c.beatInterval():
		return topology.Absent
	}
	return topology.Present
}

func (c *Core) moveSpare() {
	t, l := c.topology(), c.leader
	if len(t.Nodes) == len(t.Shards) { // Replicas that are added later get time to spread.
		l.unprotected = nil
		return
	}
	unprotected, sought := map[topology.ShardID]time.Duration{}, false
	for _, shard := range t.Unprotected() {
		since, known := l.unprotected[shard.ID]
		if !known {
			since = c.now
		}
		unprotected[shard.ID] = since
		if sought || c.now-since < deadAfter*c.settings.NodeTimeout {
			continue
		}
		sought = true // A spare for one is a spare for any.
		if change := t.SpareFor(shard, c.barrier); change != nil {
			c.attempt(change)
		}
	}
	l.unprotected = unprotected
}

func (c *Core) barrier(replica *topology.Node) (int, bool) {
	barrier := c.follower(replica.ID).ack.MigrationBarrier
	return barrier, barrier > 0 && c.health(replica.ID) == topology.Present
}

// prepareVoters reports whether the voters may become those of after in one
// entry. If not, it takes a step towards that.
func (c *Core) prepareVoters(after *topology.Topology) bool {
	t := c.topology()
	if after.RaftID(c.state.Self) == 0 {
		// A leader that left could not tell the others that it had.
		c.transferLeadership(after.Voters)
		return false
	}
	if movedVotes(t, after) == 1 && c.hasMajority(after) {
		return true
	}
	for _, voter := range t.Voters {
		dismiss := topology.Dismiss{Node: voter.Node}
		dispensable := after.RaftID(voter.Node) == 0 || c.health(voter.Node) != topology.Present
		if without, err := t.Apply(dismiss); err == nil && dispensable && c.hasMajority(without) {
			c.leader.settleUntil = c.now + 5*electionTimeout
			c.attempt(dismiss)
			break
		}
	}
	return false
}

func (c *Core) hasMajority(t *topology.Topology) bool {
	present := 0
	for _, voter := range t.Voters {
		if c.health(voter.Node) == topology.Present {
			present++
		}
	}
	return present >= t.Majority()
}

// appointSuccessor gives a vote to the origin of a proposal that would remove
// every voter, and reports whether that can help.
func (c *Core) appointSuccessor(origin topology.NodeID) bool {
	t := c.topology()
	if t.Node(origin) == nil || t.RaftID(origin) != 0 {
		return false
	}
	c.leader.settleUntil = c.now + 5*electionTimeout
	c.attempt(topology.Appoint{Node: origin})
	return true
}

// transferLeadership offers the lead to whichever of voters is live and has most
// of the log, and reports whether there is one.
func (c *Core) transferLeadership(voters []topology.Voter) bool {
	matched := c.voter.matched()
	var best uint64
	// A random start keeps one voter that declines from being asked for ever.
	for i, start := 0, c.rand.IntN(len(voters)); i < len(voters); i++ {
		v := voters[(start+i)%len(voters)]
		if v.Node != c.state.Self && c.health(v.Node) == topology.Present && (best == 0 || matched[v.RaftID] > matched[best]) {
			best = v.RaftID
		}
	}
	if best != 0 && c.voter.raft.BasicStatus().LeadTransferee == raft.None {
		c.voter.raft.TransferLeader(best)
	}
	return best != 0
}

// Retire prepares the node to stop: it hands the lead to another voter and
// seeks it no more. Call it until it returns true.
func (c *Core) Retire(now time.Duration) (done bool) {
	done = true
	c.step(now, func() {
		if c.voter == nil {
			return
		}
		c.voter.retiring = true
		if c.leader != nil {
			done = !c.transferLeadership(c.topology().Voters)
		} else if c.stream.leader == c.state.Self {
			done = false // Its vote may be needed to elect the successor.
		}
	})
	return done
}
