package shard

// leaveBadDisk moves the shard away from a master whose disk hangs, fails or is
// full (rule 13). A handover needs that disk for the gate and for the topology, so
// if it takes more than a lease, the master stops leading and the vote decides.
// It reports whether it has stopped.
func (m *Machine) leaveBadDisk() (resigned bool) {
	lead, successor := m.lead, m.bestSuccessor()
	if !m.facts.BadDisk || successor == nil || !m.isFit(m.peer(successor.ID)) {
		lead.unfitSince = m.awake
		return false
	}
	const reason = "the master's disk is bad"
	if m.awake-lead.unfitSince < m.config.lease() {
		m.beginHandover(successor, reason)
		m.stepWithin(m.config.tick())
		return false
	}
	m.log(Warn, "Giving up the shard, so that a replica is voted in", "reason", reason, "epoch", m.shard.Epoch)
	m.stepDown()
	m.stepWithin(0)
	return true
}

// isFit reports whether a peer has lately said that it could be promoted now, with
// a sound disk.
func (m *Machine) isFit(p *peer) bool {
	return m.isPresent(p) && !p.pong.BadDisk && !p.pong.NoQuorum && !p.pong.Abstains
}

// yieldsToSoundDisk reports whether a node with a bad disk should leave the
// promotion to another. It does so for a node timeout from when that became due.
func (m *Machine) yieldsToSoundDisk() bool {
	if m.dueFor() >= m.config.NodeTimeout || !m.facts.BadDisk {
		return false
	}
	for _, p := range m.peers {
		if p.sibling && m.isFit(p) && m.isSuccessor(p.member(), p.pong.Data) {
			return true
		}
	}
	return false
}

// compareDisks orders a bad disk before a sound one.
func compareDisks(aIsBad, bIsBad bool) int {
	switch {
	case aIsBad == bIsBad:
		return 0
	case aIsBad:
		return -1
	}
	return 1
}
