package consensus

import (
	"errors"
	"slices"
	"time"

	"shoal/internal/topology"
)

const (
	// maxMeetings bounds the MEETs that a node keeps trying. The oldest gives way.
	maxMeetings = topology.MaxNodes
	// A MEET is repeated at an interval that doubles between these bounds.
	firstRetry = 40 * time.Millisecond
	lastRetry  = time.Second
	// applyInterval is the time between the first applications of a joining node. It
	// doubles up to lastRetry, so that many cannot swamp their sponsor.
	applyInterval = 100 * time.Millisecond
	// patientApplications is how many are sent, in under 5 s, before a MEET may send
	// the node elsewhere.
	patientApplications = 8
)

// meeting is an operator's MEET, kept until the two nodes are in one cluster.
type meeting struct {
	address     string
	next, retry time.Duration
}

// Meet brings this node and the one at a bus address into one cluster.
func (c *Core) Meet(now time.Duration, busAddress string) {
	c.step(now, func() {
		if c.applications >= patientApplications {
			c.log.Warn("Giving up on joining, for a new MEET", "address", c.state.Joining.Address)
			c.state.Joining, c.unsaved = Sponsor{}, true
		}
		c.endMeeting(busAddress)
		c.meetings = appendBounded(c.meetings, &meeting{address: busAddress, retry: firstRetry}, maxMeetings)
		c.tickMeetings()
	})
}

func (c *Core) endMeeting(address string) {
	c.meetings = slices.DeleteFunc(c.meetings, func(m *meeting) bool { return m.address == address })
}

// endMeetingsWithNewcomers keeps an old MEET from undoing a later FORGET.
func (c *Core) endMeetingsWithNewcomers(old *topology.Topology) {
	if len(c.meetings) == 0 {
		return
	}
	for _, node := range c.topology().Nodes {
		if old.Node(node.ID) == nil {
			c.endMeeting(node.BusAddress())
		}
	}
}

func (c *Core) tickMeetings() {
	if c.state.Joining.Address != "" {
		c.apply()
		return
	}
	c.applications = 0
	for _, m := range c.meetings {
		if c.now >= m.next {
			m.next, m.retry = c.now+m.retry, min(2*m.retry, lastRetry)
			c.sendTo(m.address, Message{Greeting: c.greeting(m.address, false)})
		}
	}
}

func (c *Core) greeting(meeting string, answer bool) *Greeting {
	t := c.topology()
	return &Greeting{
		ReplyTo: c.settings.Profile.BusAddress(), Meeting: meeting, Answer: answer, Access: c.settings.Access,
		Lone: len(t.Nodes) == 1 && t.Sentinel == "" && len(t.Shared.Settings) == 0, HasSlots: t.Anchored(), Joining: c.state.Joining.Address != "",
	}
}

// onGreeting runs on both sides of a MEET. Each acts only if it is the one to
// move, and neither does while the other is on its way to a third.
func (c *Core) onGreeting(from topology.NodeID, cluster topology.ClusterID, theirs Greeting) {
	if theirs.Answer && !slices.ContainsFunc(c.meetings, func(m *meeting) bool { return m.address == theirs.Meeting }) {
		return
	}
	t, ours := c.topology(), c.greeting(theirs.Meeting, true)
	settled := false
	switch {
	case cluster == t.Cluster:
		// One of the two may not know yet that it has been forgotten.
		if settled = t.Node(from) != nil && c.stream.leader != ""; !settled {
			c.sendTo(theirs.ReplyTo, Message{Snapshot: new(c.state.Snapshot)})
		}
	case exposes(ours, &theirs):
		c.log.Error("Refused a MEET between a node that asks for a password and one that does not; give both the same requirepass or users",
			"address", theirs.ReplyTo, "thisNode", ours.Access)
		settled = true
	case ours.Joining || theirs.Joining:
	case ours.Lone:
		if settled = !theirs.Lone || from < c.state.Self; settled {
			c.state.Joining, c.unsaved = Sponsor{theirs.ReplyTo, from}, true
			c.nextJoin, ours.Joining = c.now, true
		}
	case theirs.Lone:
	case ours.HasSlots && theirs.HasSlots:
		c.log.Error("Refused to merge two clusters that each have slots or a Sentinel name", "address", theirs.ReplyTo)
		settled = true
	case !ours.HasSlots && (theirs.HasSlots || cluster < t.Cluster):
		c.pursue("dissolve", nil, topology.Dissolve{Into: theirs.ReplyTo})
	}
	if !theirs.Answer {
		c.sendTo(theirs.ReplyTo, Message{Greeting: ours})
	} else if settled {
		c.endMeeting(theirs.Meeting)
	}
	c.apply()
}

// apply asks the sponsor, if there is one, to admit this node.
func (c *Core) apply() {
	t := c.topology()
	if c.state.Joining.Address == "" || c.now < c.nextJoin {
		return
	}
	c.nextJoin = c.now + min(applyInterval<<min(c.applications, patientApplications), lastRetry)
	if c.applications++; c.applications == patientApplications {
		c.log.Warn("Still waiting to be admitted; until then this node cannot change its topology. "+
			"A new CLUSTER MEET or a RESET ends the wait", "address", c.state.Joining.Address)
	}
	join := topology.Join{Node: t.Nodes[0], Shard: t.Shards[0]}
	join.Node.Profile, join.Node.Origin = c.settings.Profile, t.Cluster
	c.sendTo(c.state.Joining.Address, Message{Application: &join})
}

func (c *Core) onApplication(from topology.NodeID, join topology.Join) {
	if join.Node.ID != from || from == c.state.Self {
		return
	}
	if c.state.Joining.ID == from && c.state.Self < from {
		// Each has applied to the other, on old news. The lower id hosts.
		c.state.Joining, c.unsaved = Sponsor{}, true
	}
	if c.state.Joining.Address != "" {
		return
	}
	address := join.Node.BusAddress()
	c.pursue("admit "+string(from), func(err error) {
		var refusal topology.Refusal
		if err == nil {
			c.sendTo(address, Message{Snapshot: new(c.state.Snapshot)})
		} else if errors.As(err, &refusal) && !errors.Is(err, topology.ErrDissolved) {
			c.log.Error("Refused to admit a node", "node", from, "address", address, "reason", refusal)
			c.endMeeting(address)
			c.sendTo(address, Message{Rejection: &Rejection{Origin: join.Node.Origin, Reason: refusal}})
		}
	}, join)
}

func (c *Core) onRejection(cluster topology.ClusterID, rejection Rejection) {
	if sponsor := c.state.Joining.Address; sponsor != "" && rejection.Origin == c.topology().Cluster {
		c.log.Error("The cluster refused to admit this node", "cluster", cluster, "address", sponsor, "reason", rejection.Reason)
		c.state.Joining, c.unsaved = Sponsor{}, true
		c.endMeeting(sponsor)
	}
}

// onWelcome adopts the topology of the cluster that has admitted this node.
func (c *Core) onWelcome(s Snapshot) {
	t, self := c.topology(), s.Topology.Node(c.state.Self)
	if len(t.Nodes) > 1 || self == nil || self.Origin != t.Cluster {
		return
	}
	c.log.Info("Joined a cluster", "cluster", s.Topology.Cluster, "nodes", len(s.Topology.Nodes))
	c.state.Joining = Sponsor{}
	c.install(s)
}
