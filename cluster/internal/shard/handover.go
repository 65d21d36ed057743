package shard

import (
	"cmp"

	"shoal/internal/topology"
)

// handover is a master's attempt to give its shard to a replica (rule 11).
type handover struct {
	to       *follower
	reason   string
	deadline Time
	paused   bool
	// loggedAt is when the successor was found to have the whole log, or never.
	loggedAt Time
	// surrendered says that a promotion on set version `version` may commit at
	// any time, so the master must not serve. proposing says that it still wants it.
	surrendered, proposing bool
	version                uint64
}

// canTakeOver reports whether a follower could take over without losing a write.
func (m *Machine) canTakeOver(f *follower) bool {
	return f.linked && m.fault(f) == "" && (m.shard.Async || m.shard.IsInSync(f.Member))
}

// canCommit guesses whether a proposal would commit. A master that surrendered its
// lease in vain would stop a shard that was working.
func (m *Machine) canCommit() bool { return m.facts.SinceQuorum < m.config.lease() }

func (m *Machine) beginHandover(to *follower, reason string) {
	if m.lead.handover == nil && m.canTakeOver(to) && m.canCommit() {
		m.lead.handover = &handover{to: to, reason: reason, deadline: m.now + m.config.NodeTimeout, loggedAt: never}
	}
}

func (m *Machine) handOver() {
	if m.leaving {
		if successor := m.bestSuccessor(); successor != nil {
			m.beginHandover(successor, "the master is stopping")
		}
	}
	h := m.lead.handover
	if h == nil {
		return
	}
	if h.surrendered && h.version != m.shard.SetVersion {
		h.surrendered, h.proposing = false, false
	}
	switch {
	case !h.paused:
		h.paused = true
		m.emit(PauseWrites{true})
		m.emit(Drain{})
		m.log(Info, "Handing over the shard", "to", h.to.ID, "reason", h.reason, "epoch", m.shard.Epoch)
	case m.now >= h.deadline || !m.canTakeOver(h.to) && !h.surrendered:
		h.proposing = false
		if !h.surrendered {
			m.log(Warn, "Called off the handover", "to", h.to.ID, "reason", "the replica or the voters did not keep up")
			m.endHandover()
		}
	case h.surrendered || m.isSuccessorReady(h):
		h.surrendered, h.proposing, h.version = true, true, m.shard.SetVersion
		m.setLease(0)
		promote := topology.Promote{Basis: m.shard.Basis(), Candidate: h.to.Member, Handover: !m.shard.Async, Reason: h.reason}
		if m.propose(Propose{Change: promote}, "hand over") {
			m.send(h.to.ID, m.message(HandingOver))
		}
	default:
		m.stepWithin(m.config.tick() / 25)
	}
}

// isSuccessorReady reports whether the set has the whole log, and the successor has applied it.
func (m *Machine) isSuccessorReady(h *handover) bool {
	if !m.isDone(Drains) || min(m.facts.Released, h.to.acked) < m.facts.LogEnd {
		h.loggedAt = never
		return false
	}
	successor := m.peer(h.to.ID)
	if h.loggedAt == never {
		h.loggedAt = m.now
		m.ping(successor, 0)
	}
	if successor.pong.Sent >= h.loggedAt && !successor.pong.Behind {
		return true
	}
	if m.config.isDue(m.now-successor.pingedAt, m.config.tick()/2) {
		m.send(successor.id, m.message(Prepare))
		m.ping(successor, 0)
	}
	return false
}

func (m *Machine) bestSuccessor() *follower {
	var best *follower
	for _, f := range m.lead.followers {
		if !m.canTakeOver(f) || m.peer(f.ID).pong.Abstains {
			continue
		}
		if best == nil || cmp.Or(compareDisks(m.peer(f.ID).pong.BadDisk, m.peer(best.ID).pong.BadDisk), m.topo.ComparePriority(f.ID, best.ID), cmp.Compare(f.acked, best.acked)) > 0 {
			best = f
		}
	}
	return best
}

func (m *Machine) endHandover() {
	if h := m.lead.handover; h != nil && h.paused {
		m.emit(PauseWrites{false})
	}
	m.lead.handover = nil
}

// Leave tells that the node is stopping. It hands over its shard and leaves the
// in-sync set; Status says when that is done.
func (m *Machine) Leave() { m.leaving = true }

func (m *Machine) askToBeDropped() {
	// A master that has only just been promoted misses the first, and its writes wait.
	interval := m.config.tick() / 10
	m.stepWithin(interval)
	if m.shard.Master != m.id && m.now-m.toldLeavingAt >= interval {
		m.toldLeavingAt = m.now
		m.send(m.shard.Master, m.message(Leaving))
	}
}

func (m *Machine) hasLeft() bool {
	switch {
	case m.shard == nil || !m.loaded || m.facts.SinceQuorum >= m.config.NodeTimeout:
		return true
	case m.lead == nil:
		master := m.peer(m.shard.Master)
		return !m.isMember() || master == nil || master.hasFailed()
	case m.lead.handover != nil:
		return false
	}
	for _, p := range m.peers {
		if p.sibling && m.isPresent(p) && !p.pong.Abstains {
			return false // it may yet catch up
		}
	}
	return true
}
