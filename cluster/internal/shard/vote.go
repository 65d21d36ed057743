package shard

import (
	"slices"

	"shoal/internal/topology"
)

// The vote of rule 6 keeps a replica from deposing a master that only it cannot
// reach. Safety does not rest on it, so votes are not stored, and a voter may give
// several.

// noteVoteRequest makes this voter probe the master of a term.
func (m *Machine) noteVoteRequest(from topology.NodeID, term Term) {
	shard := m.topo.Shard(term.Shard)
	if shard == nil || termOf(shard) != term {
		return
	}
	if shard.Master == m.id {
		if !m.holdsTerm() {
			m.send(from, Message{Kind: Vote, Term: term})
		}
		return
	}
	master := m.addPeer(shard.Master)
	if !master.sibling && m.awake-max(master.askedAt, master.heldAt) > m.config.lease() {
		master.heldAt = m.awake // it was not being probed, so its silence means nothing
	}
	if !slices.Contains(master.askers, from) {
		master.askers = append(master.askers, from)
	}
	master.askedAt = m.awake
}

// voteAgainst answers those who asked, if this voter cannot reach the master.
// They ask at half the node timeout, so its silence is long enough a little
// before theirs is.
func (m *Machine) voteAgainst(master *peer) {
	if !master.hasFailed() && m.awake-master.heldAt < m.config.NodeTimeout*2/5 {
		return
	}
	for _, asker := range master.askers {
		m.send(asker, Message{Kind: Vote, Term: master.leads})
	}
	master.askers = nil
}

type vote struct {
	voter topology.NodeID
	at    Time // awake
}

func (m *Machine) noteVote(from topology.NodeID, term Term) {
	if c := &m.candidacy; c.term == term {
		c.votes = slices.DeleteFunc(c.votes, func(v vote) bool { return v.voter == from })
		c.votes = append(c.votes, vote{from, m.awake})
	}
}

func (m *Machine) askForVotes() {
	if m.now-m.candidacy.askedAt < m.config.tick() {
		return
	}
	m.candidacy.askedAt = m.now
	for _, voter := range m.topo.Voters {
		if voter.Node != m.id {
			m.send(voter.Node, m.message(VoteRequest))
		}
	}
}

// hasMajority reports whether most voters, this node among them if it is one,
// have lately found the master lost.
func (m *Machine) hasMajority() bool {
	count := 0
	for _, voter := range m.topo.Voters {
		recent := func(v vote) bool { return v.voter == voter.Node && m.awake-v.at < m.config.lease() }
		if voter.Node == m.id || slices.ContainsFunc(m.candidacy.votes, recent) {
			count++
		}
	}
	return count >= m.topo.Majority()
}
