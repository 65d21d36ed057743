package shard

import (
	"shoal/internal/replication/replog"
	"shoal/internal/topology"
)

// follower is what a master knows of one incarnation of one of its replicas.
// Its times are on the clock awake, but for leaseUntil.
type follower struct {
	topology.Member
	// current says that the topology has this incarnation in this shard.
	current bool

	linked, justLinked, wasLinked bool
	acked                         replog.Position
	arrivals                      int
	// progressAt is when it last acknowledged more, or had nothing left to.
	progressAt Time
	// It is timed while it fetches the log up to probe, which ended there at probeAt.
	probe   replog.Position
	probeAt Time

	echoedAt   Time
	leaseUntil Time
	leavingAt  Time

	awaited   bool
	awaitedAt Time
	// target is what a joiner must reach: all that was released without it. It is
	// unknown until the step after the gate began to wait.
	target replog.Position
	// proposed says that its joining was proposed on the present set version.
	proposed   bool
	dropReason string
}

const unknown replog.Position = -1

func (l *leadership) follower(member topology.Member) *follower {
	for _, f := range l.followers {
		if f.Member == member {
			return f
		}
	}
	return nil
}

// listFollowers brings the followers up to date with the topology and the links.
func (m *Machine) listFollowers() {
	lead := m.lead
	for _, f := range lead.followers {
		f.current = false
	}
	for _, p := range m.peers {
		if !p.sibling {
			continue
		}
		member := m.topo.Node(p.id).Member()
		f := lead.follower(member)
		if f == nil {
			f = &follower{Member: member, progressAt: m.awake, probeAt: never, echoedAt: never, leavingAt: never}
			lead.followers = append(lead.followers, f)
		}
		f.current = true
	}
	for _, f := range lead.followers {
		m.noteProgress(f)
	}
}

func (m *Machine) noteProgress(f *follower) {
	linked, acked, arrivals := false, f.acked, 0
	for _, link := range m.facts.Links {
		if link.Replica == f.Member {
			linked, acked, arrivals = true, max(acked, link.Acked), arrivals+link.Arrivals
		}
	}
	// A master with a bad disk may itself be what holds the log back.
	if acked > f.acked || arrivals > f.arrivals || acked >= m.facts.LogEnd || !f.awaited || m.facts.BadDisk && !m.peer(f.ID).hasBadDisk() {
		f.progressAt = m.awake
	}
	f.justLinked, f.arrivals = linked && !f.linked, arrivals
	f.linked, f.wasLinked, f.acked = linked, f.wasLinked || linked, acked
}

// hearReplica takes a message of this term. It counts only if it comes from the
// incarnation that the master knows (rule 4).
func (m *Machine) hearReplica(from topology.Member, message Message) {
	f := m.lead.follower(from)
	if f == nil {
		return
	}
	switch message.Kind {
	case Echo:
		f.echoedAt = m.awake
		// Without a lease, clients of a master whose gate is stuck get an answer.
		if !m.isStalled(f) {
			f.leaseUntil = max(f.leaseUntil, message.Sent+message.Lease)
		}
	case Leaving:
		f.leavingAt = m.awake
	case HandToMe:
		m.beginHandover(f, "an operator asked for it")
	default:
	}
}

func (m *Machine) isStalled(f *follower) bool { return m.awake-f.progressAt > m.config.NodeTimeout }

// fault returns why the master should not wait for a follower, or "" (rule 3).
// Members kept by a handover have a lease's time to find their new master.
func (m *Machine) fault(f *follower) string {
	patient := f.awaited && m.awake-f.awaitedAt <= m.config.lease()
	switch {
	case !f.current:
		return "it left the shard"
	case m.awake-f.leavingAt < m.config.lease():
		return "it is stopping"
	case !f.linked && (f.wasLinked || !patient):
		return "its replication link broke"
	case m.shard.Async:
		return ""
	case m.awake-f.echoedAt > m.config.lease() && !patient:
		return "it was silent for a lease"
	case m.peer(f.ID).hasBadDisk() && m.awake-f.progressAt > m.config.retry():
		return "its disk is bad"
	case m.isStalled(f):
		return "it acknowledged nothing for the node timeout"
	}
	return ""
}

// admitJoiners takes each replica outside the set through the steps of rule 2.
func (m *Machine) admitJoiners() {
	closed := m.config.Async || m.shard.Async || m.lead.handover != nil
	for _, f := range m.lead.followers {
		switch {
		case f.proposed || m.shard.IsInSync(f.Member):
		case closed || m.fault(f) != "" || m.peer(f.ID).hasBadDisk():
			m.release(f)
		case !f.awaited:
			if m.now < f.leaseUntil && m.lagsLittle(f) {
				m.await(f)
				m.stepWithin(0)
			}
		default:
			if f.target == unknown {
				f.target = m.facts.LogEnd
			}
			f.proposed = f.acked >= f.target
			m.stepWithin(m.config.tick() / 5)
		}
	}
}

// lagsLittle reports whether a follower has, within a quarter of a lease, fetched
// all that the log held.
func (m *Machine) lagsLittle(f *follower) bool {
	if f.acked < f.probe {
		return false
	}
	quick := f.acked >= m.facts.LogEnd || m.awake-f.probeAt <= m.config.lease()/4
	f.probe, f.probeAt = m.facts.LogEnd, m.awake
	return quick
}

func (m *Machine) await(f *follower) {
	if !f.awaited {
		f.awaited, f.awaitedAt, f.target = true, m.awake, unknown
		m.emit(Await{f.Member})
	}
}

func (m *Machine) release(f *follower) {
	if f.awaited {
		f.awaited, f.proposed = false, false
		m.emit(Release{f.Member})
	}
}
