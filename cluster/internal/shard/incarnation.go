package shard

import (
	"errors"

	"shoal/internal/replication/replog"
	"shoal/internal/topology"
)

// checkLineage decides, once the files are loaded, whether this process is still
// the incarnation that it was (rule 9).
func (m *Machine) checkLineage() {
	node := m.topo.Node(m.id)
	if node == nil || m.facts.Lineage == "" {
		return
	}
	if !m.loaded {
		m.loaded = true
		if m.stored.Lineage != m.facts.Lineage {
			m.stored.Lineage = m.facts.Lineage
			if m.newborn {
				m.store()
			} else {
				m.reincarnate("the log may lack writes that this node acknowledged")
			}
		}
	}
	switch {
	case node.Incarnation <= m.reported:
	case len(m.topo.Nodes) == 1: // CLUSTER RESET
		m.reported, m.stored.Incarnation = node.Incarnation, max(m.stored.Incarnation, node.Incarnation)
		m.store()
	default:
		m.reincarnate("the cluster knows a later incarnation, so this directory is an older copy")
	}
}

func (m *Machine) reincarnate(reason string) {
	m.reported = max(m.reported, m.topo.Node(m.id).Incarnation)
	m.stored.Incarnation = max(m.stored.Incarnation, m.reported) + 1
	m.store()
	m.log(Info, "This node is a new incarnation", "incarnation", m.stored.Incarnation, "reason", reason)
}

// isReported reports whether the topology knows this node's present incarnation.
func (m *Machine) isReported() bool { return m.topo.Node(m.id).Member() == m.self() }

func (m *Machine) reportIncarnation() {
	if !m.isReported() && m.restart.caughtUp && m.isDone(Stores) {
		m.reported = m.stored.Incarnation
		m.propose(Propose{Change: topology.Reincarnate{Node: m.self()}}, "a new incarnation")
	}
}

// ErrStillMember says that a node must keep its data for now.
var ErrStillMember = errors.New("the in-sync set still counts on this node's data")

// Discard asks to throw the data away for a full sync. If it returns nil, the
// node may do so once a later step's Status says Stored (rule 3). A member must first
// be dropped, or its master's death would leave the shard with no copy at all.
func (m *Machine) Discard() error {
	if m.following == (Term{}) || m.isMember() || !m.restart.caughtUp || !m.isDone(Roles) {
		return ErrStillMember
	}
	m.reincarnate("it discards its data for a full sync")
	return nil
}

// LossOf returns a promotion that may have lost writes which the data at mark holds,
// or nil. Such data must be set aside before it is discarded (rule 15).
func LossOf(t *topology.Topology, mark replog.Mark, hasKeys bool) *topology.Loss {
	for i, loss := range t.Losses {
		own, promoted := RankOf(loss.Shard, mark, hasKeys), Rank{HasData: loss.DataEpoch > 0, Epoch: loss.DataEpoch, Offset: loss.Offset}
		if own.Epoch < loss.Epoch && own.Compare(promoted) > 0 {
			return &t.Losses[i]
		}
	}
	return nil
}
