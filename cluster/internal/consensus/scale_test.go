package consensus

import (
	"flag"
	"slices"
	"testing"
	"time"

	"shoal/internal/topology"
	"shoal/slots"
)

var crowdSize = flag.Int("nodes", 60, "the size of the cluster in TestScale")

// TestScale takes a large cluster through its life. For the figures of a larger one:
//
//	go test ./cluster/internal/consensus -run TestScale -v -nodes 1000
func TestScale(t *testing.T) {
	c := newCrowd(t, *crowdSize)
	c.form()
	c.idle()
	c.loseThird()
	c.idle()
	c.loseMajority()
}

// report logs how long something took, and checks that it needed few whole topologies.
func (c *crowd) report(what string, took, limit time.Duration, each int) {
	c.t.Helper()
	snapshots := 0
	for _, m := range c.members {
		snapshots, m.snapshots = snapshots+m.snapshots, 0
	}
	c.t.Logf("%s: %v, and %d whole topologies sent", what, took, snapshots)
	// A node that loses its vote is sent one.
	if most := each*len(c.members) + 2*topology.MaxVoters; took > limit || snapshots > most {
		c.t.Errorf("%s should take at most %v, and %d whole topologies", what, limit, most)
	}
}

// form sends every MEET at once, and then every REPLICATE. Each master gets a replica.
func (c *crowd) form() {
	first, half := c.members[0], len(c.members)/2
	for i, m := range c.members[:half] {
		m.propose(topology.AddSlots{Node: m.id, Slots: span(i*slots.Count/half, (i+1)*slots.Count/half-1)})
	}
	c.until("the masters have their slots", func(m *member) bool { return m.view.AssignedSlots() > 0 || slices.Index(c.members, m) >= half })
	for _, m := range c.members[1:] {
		m.input(func(bool) { m.core.Meet(m.now, first.profile.BusAddress()) })
	}
	took := c.until("all have met", func(m *member) bool { return len(m.view.Nodes) == len(c.members) })
	for i, m := range c.members[half:] {
		m.propose(topology.Replicate{Node: m.id, Master: c.members[i%half].id})
	}
	took += c.until("every replica is in sync", func(m *member) bool {
		return len(m.view.ShardOf(m.id).InSync) > 1 && len(m.view.Voters) == topology.MaxVoters && c.agrees(m)
	})
	// A large cluster forms in many rounds, in which some nodes fall behind.
	c.report("Forming", took, time.Second+time.Duration(len(c.members))*15*time.Millisecond, 2+len(c.members)/200)
}

func (c *crowd) leader() *member {
	i := slices.IndexFunc(c.members, func(m *member) bool { return !m.dead && m.core.leader != nil && len(m.view.Nodes) > 1 })
	if i < 0 {
		return nil
	}
	return c.members[i]
}

func (c *crowd) agrees(m *member) bool {
	leader := c.leader()
	return leader != nil && m.view.Version == leader.view.Version && m.view.Generation.ID == leader.view.Generation.ID
}

// idle waits out the review's timers, and then measures what each role sends.
func (c *crowd) idle() {
	const seconds = 2
	c.run((deadAfter + 2) * crowdTimeout)
	for _, m := range c.members {
		m.sent, m.size, m.spent = 0, 0, 0
	}
	version := c.leader().view.Version
	c.weighing = true
	var oldest time.Duration
	for range seconds * time.Second / TickInterval {
		c.run(TickInterval)
		for _, m := range c.members {
			if !m.dead {
				oldest = max(oldest, c.now-m.core.LastQuorum())
			}
		}
	}
	c.weighing = false
	if oldest >= crowdTimeout/4 {
		c.t.Errorf("a member's news of the voters was %v old, so it could not have handed over", oldest)
	}
	if now := c.leader().view.Version; now != version {
		c.t.Errorf("an idle cluster went from version %d to %d", version, now)
	}
	roles := map[string][]*member{}
	for _, m := range c.members {
		switch {
		case m.dead:
		case m.core.leader != nil:
			roles["leader"] = append(roles["leader"], m)
		case m.core.voter != nil:
			roles["voter"] = append(roles["voter"], m)
		default:
			roles["non-voter"] = append(roles["non-voter"], m)
		}
	}
	for _, role := range []struct {
		name  string
		limit int
	}{{"non-voter", 35}, {"voter", 55}, {"leader", 110 + max(maxBeatRate, 3*len(c.members))}} {
		sent, size, spent, count := 0, 0, time.Duration(0), seconds*len(roles[role.name])
		for _, m := range roles[role.name] {
			sent, size, spent = sent+m.sent, size+m.size, spent+m.spent
		}
		c.t.Logf("An idle %s, each second: %d messages, %d bytes, and %v of real time in its Core", role.name, sent/count, size/count, spent/time.Duration(count))
		if sent/count > role.limit {
			c.t.Errorf("that is over %d messages", role.limit)
		}
	}
}

// recovered reports whether a member knows that every shard has a live master, and
// serves if it is one.
func (c *crowd) recovered(m *member) bool {
	return m.serving == m.view.IsMaster(m.id) && !slices.ContainsFunc(m.view.Shards, func(s topology.Shard) bool { return c.byID[s.Master].dead })
}

// loseThird stops a third of the masters without a sound, as a power cut would. As
// many voters go with them as the majority can spare, the leader first.
func (c *crowd) loseThird() {
	t := c.leader().view
	doomed := []*member{c.leader()}
	if other := slices.IndexFunc(c.members, func(m *member) bool {
		return m.core.voter != nil && t.ShardOf(m.id) != t.ShardOf(doomed[0].id)
	}); other >= 0 {
		doomed = append(doomed, c.members[other])
	}
	for _, s := range t.Shards {
		touched := slices.ContainsFunc(s.InSync, func(m topology.Member) bool { return t.RaftID(m.ID) != 0 })
		if !touched && len(doomed) < 2+(len(t.Shards)+2)/3 {
			doomed = append(doomed, c.byID[s.Master])
		}
	}
	for _, m := range doomed {
		m.dead = true
	}
	c.report("Recovery from the loss of a third of the masters", c.until("every shard is served", c.recovered), crowdTimeout+time.Second, 0)
}

// loseMajority stops most voters. One node takes over a node timeout later.
func (c *crowd) loseMajority() {
	t, lost := c.leader().view, 0
	for _, voter := range t.Voters {
		live := slices.DeleteFunc(slices.Clone(t.ShardOf(voter.Node).InSync), func(m topology.Member) bool { return c.byID[m.ID].dead })
		if len(live) > 1 && lost < t.Majority() {
			c.byID[voter.Node].dead, lost = true, lost+1
		}
	}
	if lost < t.Majority() {
		c.t.Fatalf("only %d voters have a shard that can do without them", lost)
	}
	heir := c.byID[t.Shards[slices.IndexFunc(t.Shards, func(s topology.Shard) bool {
		return len(s.InSync) > 1 && t.RaftID(s.InSync[0].ID)+t.RaftID(s.InSync[1].ID) == 0
	})].Master]
	heir.dead = true
	heir = c.byID[t.Replicas(t.ShardOf(heir.id))[0].ID]
	if c.run(crowdTimeout); c.leader() != nil || c.recovered(heir) {
		c.t.Fatal("the cluster carries on without its majority")
	}
	// The node surveys, and gives the voters a second to answer.
	heir.input(func(bool) { heir.core.Survey(c.now) })
	c.run(time.Second)
	heir.input(func(bool) {
		must(heir.core.TakeOver(c.now, topology.Promote{Basis: heir.view.ShardOf(heir.id).Basis(), Candidate: heir.core.Self(), Force: true}))
	})
	took := time.Second + c.until("every shard is served under new voters", func(m *member) bool {
		return c.recovered(m) && len(m.view.Voters) == topology.MaxVoters
	})
	c.report("Recovery by TAKEOVER", took, 2*crowdTimeout+time.Second, 0)
}
