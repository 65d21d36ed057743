package shard

import (
	"slices"

	"shoal/internal/topology"
)

// peer is what this node knows of another from pinging it. A node pings the rest
// of its shard; a voter also pings a master that it is asked about.
type peer struct {
	id      topology.NodeID
	sibling bool

	// leads is the term that the topology has given the peer, if any. heldAt is
	// when, on the clock awake, it last answered as that term's leader, or when the
	// watch began. denies is set if it answered as anything else.
	leads  Term
	heldAt Time
	denies bool

	// gone is set while connections to it are refused, which began at goneAt.
	gone   bool
	goneAt Time

	pong     Message
	pongAt   Time // awake
	pingedAt Time

	// askers want this voter's vote against the peer, and last said so at askedAt.
	askers  []topology.NodeID
	askedAt Time
}

// hasFailed reports whether the process that held the peer's term is known to be
// gone, as opposed to silent.
func (p *peer) hasFailed() bool { return p.gone || p.denies }

// isLeading reports whether the peer last answered as the leader of its term.
func (p *peer) isLeading() bool { return p.pong.Leading && p.pong.Term == p.leads }

// hasBadDisk is false of a nil peer, which has left the cluster.
func (p *peer) hasBadDisk() bool { return p != nil && p.pong.BadDisk }

// member returns the peer in the incarnation that last answered.
func (p *peer) member() topology.Member {
	return topology.Member{ID: p.id, Incarnation: p.pong.Incarnation}
}

func (m *Machine) peer(id topology.NodeID) *peer {
	for _, p := range m.peers {
		if p.id == id {
			return p
		}
	}
	return nil
}

func (m *Machine) addPeer(id topology.NodeID) *peer {
	p := m.peer(id)
	if p == nil {
		p = &peer{id: id, pongAt: never, pingedAt: never}
		m.peers = append(m.peers, p)
		m.placePeer(p)
	}
	return p
}

// listPeers brings the peers up to date with the topology.
func (m *Machine) listPeers() {
	m.peers = slices.DeleteFunc(m.peers, func(p *peer) bool { return p.id == m.id || m.topo.Node(p.id) == nil })
	for _, p := range m.peers {
		m.placePeer(p)
	}
	for i := range m.topo.Nodes {
		if node := &m.topo.Nodes[i]; m.shard != nil && node.Shard == m.shard.ID && node.ID != m.id {
			m.addPeer(node.ID)
		}
	}
}

func (m *Machine) placePeer(p *peer) {
	shard := m.topo.ShardOf(p.id)
	var leads Term
	if shard.Master == p.id {
		leads = termOf(shard)
	}
	sibling := shard == m.shard
	if leads != p.leads || sibling != p.sibling {
		p.leads, p.sibling, p.heldAt, p.denies, p.askers = leads, sibling, m.awake, false, nil
	}
}

// Link tells whether connections to a node are now refused, or answered by
// another node: either shows that its process is gone.
func (m *Machine) Link(now Time, id topology.NodeID, gone bool) {
	m.setClock(now)
	if id != m.id && m.topo.Node(id) != nil {
		p := m.addPeer(id)
		p.gone, p.goneAt = gone, now
		p.pingedAt = never // another process may answer now
	}
}

func (m *Machine) watchPeers() {
	for _, p := range m.peers {
		if p.askers != nil && m.awake-p.askedAt > m.config.lease() {
			p.askers = nil
		}
		switch {
		case p.askers != nil:
			m.ping(p, m.config.tick())
			m.voteAgainst(p)
		case p.sibling:
			m.ping(p, m.config.NodeTimeout/10)
		}
	}
}

// ping pings a peer, unless it did so less than interval ago.
func (m *Machine) ping(p *peer, interval Time) {
	if m.config.isDue(m.now-p.pingedAt, interval) {
		p.pingedAt = m.now
		m.send(p.id, Message{Kind: Ping, Sent: m.now})
	}
}

// ping is one that waits for its answer.
type ping struct {
	from topology.NodeID
	sent Time
}

func (m *Machine) answerPings() {
	if len(m.pings) > 0 && m.shard != nil {
		pong := m.message(Pong)
		pong.Leading, pong.Ready, pong.Abstains = m.holdsTerm(), m.loaded && !m.leaving, m.abstains()
		pong.Data, pong.Behind = m.facts.Data, m.facts.Unapplied || !m.restart.verified
		pong.BadDisk, pong.NoQuorum = m.facts.BadDisk, !m.canCommit()
		for _, ping := range m.pings {
			pong.Sent = ping.sent
			m.send(ping.from, pong)
		}
	}
	m.pings = m.pings[:0]
}

// holdsTerm reports whether this process leads its shard's term, or will at the
// next step.
func (m *Machine) holdsTerm() bool {
	return m.lead != nil && m.lead.term == termOf(m.shard) || m.mayTakeOver()
}

func (m *Machine) notePong(from topology.NodeID, pong Message) {
	p := m.peer(from)
	if p == nil || pong.Sent > m.now || pong.Sent < p.pong.Sent {
		return // it answers an earlier process, or has been overtaken
	}
	p.pong, p.pongAt = pong, m.awake
	if p.sibling && !pong.Ready && !pong.BadDisk {
		m.restart.loadingAt = m.now
	}
	p.gone = p.gone && pong.Sent <= p.goneAt
	if pong.Term == p.leads {
		if p.denies = !pong.Leading; pong.Leading {
			p.heldAt = m.awake
		}
	}
}

// isPresent reports whether a peer has lately answered, ready to serve.
func (m *Machine) isPresent(p *peer) bool {
	return !p.gone && p.pong.Ready && m.awake-p.pongAt < m.config.lease()
}
