package shard

import (
	"cmp"

	"shoal/internal/topology"
)

// comparisonPatience is how many node timeouts a node with data waits for others
// to say what they have (rules 10 and 12).
const comparisonPatience = 10

// restart is a process's attempt to show that its log lacks nothing that an earlier
// process of the node acknowledged. Its directory may be an older copy, which
// nothing in that directory can tell (rule 12).
type restart struct {
	// basis is that of the shard in the topology with which the process began.
	basis topology.Basis

	// caughtUp is set once the topology is no older than the process. That was at
	// caughtUpAt, and an earlier process may have led any epoch up to epoch.
	caughtUp   bool
	caughtUpAt Time
	epoch      uint64

	// loadingAt is the last time at which a node of the shard was seen loading its files.
	loadingAt Time

	// target is where the log of the leader of targetTerm ended, at some time since.
	target     Rank
	targetTerm Term
	// loss is the ground on which the node may be promoted all the same, or "".
	loss string
	// overruled says that it has asked for such a promotion.
	overruled bool
	verified  bool
}

// noticeOtherLife renews the doubt if the step from an earlier topology shows that
// another process has been this node: a twin, or the one whose directory was copied
// while it was still a cluster of one.
func (m *Machine) noticeOtherLife(before *topology.Topology) {
	was := before.ShardOf(m.id)
	if was == nil || len(m.topo.Nodes) == 1 {
		return
	}
	switch address := m.topo.Node(m.id).BusAddress(); {
	case len(before.Nodes) == 1:
		if m.newborn || was.Basis() == m.shard.Basis() {
			return
		}
		if was.ID == m.shard.ID && m.stored.Led == termOf(was) {
			m.stored.Forked = true
			m.reincarnate("it has led its shard as a cluster of one, so this directory is an older copy")
		}
	case address == m.config.BusAddress || address == before.Node(m.id).BusAddress():
		return
	default:
		m.log(Warn, "Another process has run under this node's id, so its log is compared again", "address", address)
	}
	m.restart = restart{basis: was.Basis()}
}

// distrustFork makes data that this node wrote on its own rank last, like data of
// unknown origin: its epochs are not the shard's.
func (m *Machine) distrustFork() {
	switch {
	case !m.stored.Forked || m.shard == nil:
	case m.isMember() || m.shard.Async:
		m.stored.Forked = false
		m.store()
	default:
		m.facts.Data = Rank{HasData: m.facts.Data.HasData}
	}
}

// verifyLog takes the comparison as far as it can go.
func (m *Machine) verifyLog() {
	r := &m.restart
	if !m.loaded {
		r.loadingAt = m.now
	}
	switch {
	case m.shard == nil:
		return
	case len(m.topo.Nodes) == 1:
		*r = restart{caughtUp: true, verified: true}
	case !r.caughtUp && m.facts.CaughtUp:
		r.caughtUp, r.caughtUpAt, r.epoch = true, m.now, m.shard.Epoch
	}
	if !r.verified && r.caughtUp && m.loaded {
		r.verified = r.overruled && m.shard.Holder() == m.self() && m.shard.Epoch > r.epoch || m.hasMastersLog() || m.hasBestLog()
	}
	// The next process starts from today's topology, and could not tell.
	if outdated := !r.verified && m.isOutdated(); outdated != m.stored.Outdated {
		m.stored.Outdated = outdated
		m.store()
	}
}

// isOutdated reports whether the shard's set has changed since the directory was written.
func (m *Machine) isOutdated() bool { return m.stored.Outdated || m.shard.Basis() != m.restart.basis }

// hasAnswered reports whether a peer has told this process what it has, and asks
// it if not.
func (m *Machine) hasAnswered(p *peer) bool {
	if p.pongAt != never && p.pong.Ready && p.pong.Sent >= m.restart.caughtUpAt && p.pong.Term.Shard == m.shard.ID {
		return true
	}
	if p.pingedAt < m.restart.caughtUpAt {
		m.ping(p, 0)
	}
	m.ping(p, m.config.tick())
	return false
}

func (m *Machine) hasMastersLog() bool {
	r := &m.restart
	if term := termOf(m.shard); r.targetTerm != term {
		master := m.peer(m.shard.Master)
		if master == nil || !m.hasAnswered(master) || !master.isLeading() {
			return false
		}
		r.target, r.targetTerm = master.pong.Data, term
	}
	m.stepWithin(m.config.tick() / 5)
	return m.facts.Data.Compare(r.target) >= 0
}

// hasBestLog reports whether a member has all that the others have. If it finds that
// the node lacks writes, it makes it a new incarnation.
func (m *Machine) hasBestLog() bool {
	m.restart.loss = ""
	if !m.isMember() {
		return false
	}
	waited := m.now - m.restart.caughtUpAt
	var silent, behindMember, behindOutsider, behindPresent bool
	for _, p := range m.peers {
		member := p.sibling && m.shard.IsInSync(m.topo.Node(p.id).Member())
		switch {
		case !p.sibling:
		case !m.hasAnswered(p):
			// If the set has changed since the directory was written, any node may have
			// been a member meanwhile. Otherwise one outside the set is given a moment.
			silent = silent || member || m.isOutdated() || !p.gone && waited < m.config.lease()
		case m.facts.Data.Compare(p.pong.Data) < 0:
			behindMember, behindOutsider = behindMember || member, behindOutsider || !member
			behindPresent = behindPresent || member && m.isPresent(p)
		}
	}
	switch {
	case !silent && !behindMember && !behindOutsider:
		return true
	case (behindMember || behindOutsider) && m.shard.Master == m.id, behindOutsider && !behindMember && !silent:
		// A replica may trail another by writes that nobody acknowledged, but a master cannot.
		m.reincarnate("another node has more of the log, so this directory may be an older copy")
	case !behindPresent && m.hasWaitedInVain(m.restart.caughtUpAt):
		m.restart.loss = "it restarted, and a node that may have more of the log has not answered for ten node timeouts"
	}
	return false
}

// hasWaitedInVain reports whether the nodes that have not said what they have can be
// given up. One that is loading its files will say so in the end, however large they are.
func (m *Machine) hasWaitedInVain(since Time) bool {
	return m.now-max(since, m.restart.loadingAt) >= comparisonPatience*m.config.NodeTimeout
}

// mayBePromoted reports whether the comparison lets a member seek promotion.
func (m *Machine) mayBePromoted() bool { return m.restart.verified || m.restart.loss != "" }

// knowsTerm reports whether the shard's term can be taken for the present one. An
// older copy of a member would otherwise give its lease to a deposed master.
func (m *Machine) knowsTerm() bool {
	if m.restart.caughtUp {
		return true
	}
	for _, p := range m.peers {
		if p.sibling && (p.pongAt == never || p.pong.Term != termOf(m.shard)) {
			return false
		}
	}
	return true
}

// promoteSelf proposes this node's promotion. loss says why that may lose
// acknowledged writes, if the caller knows a reason.
func (m *Machine) promoteSelf(p Propose, promotion topology.Promote, loss string) {
	if !m.restart.verified {
		loss = cmp.Or(loss, m.restart.loss, "it restarted, and has not compared its log with the other members'")
		m.restart.overruled = true
	}
	if len(m.shard.Slots) == 0 {
		loss = ""
	}
	p.Change = promotion
	if loss != "" && m.topo.Speaks(topology.LevelSafeguards) {
		p.Loss = &topology.Loss{Shard: m.shard.ID, Reason: loss, DataEpoch: m.facts.Data.Epoch, Offset: m.facts.Data.Offset}
	}
	switch {
	case !m.propose(p, promotion.Reason):
	case loss != "":
		m.log(Warn, "Asking for promotion: acknowledged writes may be lost",
			"reason", loss, "master", m.shard.Master, "epoch", m.shard.Epoch, "dataEpoch", m.facts.Data.Epoch, "offset", m.facts.Data.Offset)
	default:
		m.log(Warn, "Asking for promotion", "reason", promotion.Reason, "master", m.shard.Master, "epoch", m.shard.Epoch)
	}
}
