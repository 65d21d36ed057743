package shard

import (
	"cmp"
	"time"

	"shoal/internal/topology"
)

// candidacy is this node's bid to end a term that it does not lead.
type candidacy struct {
	term Term
	// lostSince is when, on the clock now, the master was found lost or the set
	// empty; it is never while neither is so.
	lostSince Time
	// dueSince is since when it could have asked for promotion, had it not yielded to another.
	dueSince Time
	askedAt  Time
	votes    []vote
	// expectingUntil is how long clients are held rather than sent to the master.
	expectingUntil Time
}

// hearMaster takes a message from the master of the term that this node follows.
func (m *Machine) hearMaster(message Message) {
	switch message.Kind {
	case Prepare:
		m.emit(Hurry{})
	case HandingOver:
		m.candidacy.expectingUntil = m.now + m.config.lease()
	default:
		if message.Lease > m.stored.Lease {
			m.stored.Lease = message.Lease
			m.store()
		}
		m.lastLease, m.heartbeat = message.Lease, &message
	}
}

// echo gives the lease that the last heartbeat asked for, once a restart would honour it.
func (m *Machine) echo() {
	if m.isDone(Stores) {
		m.storedLease = m.stored.Lease
	}
	switch heartbeat := m.heartbeat; {
	case heartbeat == nil:
	case heartbeat.Term != m.following:
		m.heartbeat = nil
	case heartbeat.Lease <= min(m.storedLease, m.stored.Lease):
		m.promise(heartbeat.Lease)
		echo := m.message(Echo)
		echo.Sent, echo.Lease = heartbeat.Sent, heartbeat.Lease
		m.send(m.shard.Master, echo)
		m.heartbeat = nil
	}
}

// promise notes a lease given now. The extra tenth allows for the master's clock
// running slower than this one (rule 7).
func (m *Machine) promise(lease time.Duration) {
	m.promisedUntil = max(m.promisedUntil, m.now+lease+lease/10)
}

// forgetLongLease keeps a node timeout that has since been lowered from delaying
// every later start.
func (m *Machine) forgetLongLease() {
	if lease := max(m.config.lease(), m.lastLease); m.stored.Lease > lease && m.promisedUntil <= m.now+lease+lease/10 {
		m.stored.Lease, m.storedLease = lease, min(m.storedLease, lease)
		m.store()
	}
}

// replica is the step of a node that does not lead: a replica, or a master that
// has restarted.
func (m *Machine) replica() {
	if term := termOf(m.shard); m.candidacy.term != term {
		m.candidacy = candidacy{term: term, lostSince: never, dueSince: never, askedAt: never}
	}
	switch {
	case m.leaving:
		m.askToBeDropped()
	case !m.isReported() || !m.restart.caughtUp:
		if m.request != nil && m.request.mode == Takeover {
			m.propose(Propose{Takeover: true}, "a majority")
		}
	case m.request != nil && m.request.mode != Orderly:
		m.force()
	case m.abstains():
		m.candidacy.lostSince = never
		m.askForHandover()
	case len(m.shard.InSync) == 0 && !m.isSuccessor(m.self(), m.facts.Data):
		m.recoverShard()
	case m.shard.Master == m.id:
		if m.isMember() && m.mayBePromoted() && !m.yieldsToSoundDisk() { // rule 9
			m.promoteSelf(Propose{}, m.promotion("the master restarted with its log intact"), "")
		}
	default:
		m.askForHandover()
		m.watchMaster()
	}
}

// force proposes the promotion that an operator has asked for.
func (m *Machine) force() {
	promotion, takeover, loss := m.promotion("an operator forced it"), m.request.mode == Takeover, ""
	promotion.Force = true
	switch {
	case takeover:
		loss = "an operator's takeover needs no consent of the old master or the voters"
	case !m.isMember():
		loss = "an operator forced a node from outside the in-sync set"
	}
	m.promoteSelf(Propose{Takeover: takeover}, promotion, loss)
}

func (m *Machine) abstains() bool { return m.config.NoFailover && m.shard.Master != m.id }

// isSuccessor reports whether a replica may replace a lost master by vote.
func (m *Machine) isSuccessor(replica topology.Member, data Rank) bool {
	if m.shard.Async {
		return replica.ID != m.shard.Master && data.Epoch > 0
	}
	return m.shard.IsInSync(replica)
}

// watchMaster seeks promotion once the master is lost (rule 6).
func (m *Machine) watchMaster() {
	master, c := m.peer(m.shard.Master), &m.candidacy
	silence := m.awake - master.heldAt
	if !m.isSuccessor(m.self(), m.facts.Data) || !master.hasFailed() && silence < m.config.NodeTimeout/2 {
		c.lostSince, c.dueSince = never, never
		return
	}
	if c.lostSince == never {
		c.lostSince = m.now
		m.store() // a node that cannot do this could not take over either
	}
	m.askForVotes()
	outranked := m.isOutranked()
	var reason string
	switch {
	case master.gone:
		reason = "the master's process is gone"
	case master.denies:
		reason = "the master has restarted"
	case silence >= m.config.NodeTimeout:
		reason = "the master was silent for the node timeout"
	default:
		m.stepWithin(m.config.NodeTimeout - silence)
		return
	}
	if !m.hasMajority() || !m.isDone(Stores) || outranked || !m.mayBePromoted() && !m.shard.Async || m.yieldsToSoundDisk() || m.yieldsToMaster(master) {
		return
	}
	loss := ""
	if m.shard.Async {
		loss = "the master was lost, and under cluster-write-ack async it waited for no replica"
	}
	c.expectingUntil = m.now + m.config.lease()
	m.promoteSelf(Propose{}, m.promotion(reason), loss)
}

// yieldsToMaster reports whether to give a master that has restarted, and has as much
// of the log, a moment to promote itself. So a shard that restarts keeps its roles.
func (m *Machine) yieldsToMaster(master *peer) bool {
	return m.dueFor() < m.config.lease()/2 &&
		m.isFit(master) && m.shard.IsInSync(master.member()) && m.facts.Data.Compare(master.pong.Data) <= 0
}

// dueFor returns for how long the promotion has been due. The first call starts that time.
func (m *Machine) dueFor() time.Duration {
	if m.candidacy.dueSince == never {
		m.candidacy.dueSince = m.now
	}
	return m.now - m.candidacy.dueSince
}

// isOutranked reports whether to leave the promotion, for a short while, to a
// replica that is preferred, has more of the log or has not yet said how much it has.
func (m *Machine) isOutranked() bool {
	since := m.candidacy.lostSince
	patience := m.config.lease() / 2
	if !m.peer(m.shard.Master).hasFailed() {
		patience += m.config.NodeTimeout / 2 // the part of the timeout that was left
	}
	outranked := false
	for _, p := range m.peers {
		if !p.sibling || p.id == m.shard.Master {
			continue
		}
		if p.pingedAt < since {
			m.ping(p, 0)
		}
		if m.isPresent(p) && !p.pong.Abstains && m.isSuccessor(p.member(), p.pong.Data) {
			order := cmp.Or(compareDisks(p.pong.BadDisk, m.facts.BadDisk), m.topo.ComparePriority(p.id, m.id))
			outranked = outranked || p.pong.Sent < since || order > 0 || order == 0 && m.ranksBelow(p)
		}
	}
	return outranked && m.now-since < patience
}

func (m *Machine) ranksBelow(p *peer) bool {
	order := m.facts.Data.Compare(p.pong.Data)
	return order < 0 || order == 0 && p.id < m.id && !p.pong.Abstains
}

// recoverShard promotes the best node of a shard that has no member left (rule
// 10). A node reports by answering a ping in this term, with its files loaded.
func (m *Machine) recoverShard() {
	c := &m.candidacy
	if c.lostSince == never {
		c.lostSince = m.now
	}
	everyone := true
	for _, p := range m.peers {
		if !p.sibling {
			continue
		}
		m.ping(p, m.config.retry())
		if !m.isPresent(p) || p.pong.Term != c.term || p.pong.Sent < c.lostSince {
			everyone = false
		} else if m.ranksBelow(p) {
			return
		}
	}
	if everyone || m.facts.Data.HasData && m.hasWaitedInVain(c.lostSince) {
		const reason = "every member of the in-sync set has lost its log, and this node has the best data left"
		m.promoteSelf(Propose{}, m.promotion(reason), reason)
	}
}

func (m *Machine) promotion(reason string) topology.Promote {
	return topology.Promote{Basis: m.shard.Basis(), Candidate: m.self(), Reason: reason}
}
