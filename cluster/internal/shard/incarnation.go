package shard

import (
	"errors"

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
			newborn := m.stored == Stored{} && len(m.topo.Nodes) == 1
			m.stored.Lineage = m.facts.Lineage
			m.stored.Incarnation = max(m.stored.Incarnation, node.Incarnation)
			if newborn {
				m.store()
			} else {
				m.reincarnate("the log may lack writes that this node acknowledged")
			}
		}
	}
	if node.Incarnation > m.stored.Incarnation { // CLUSTER RESET
		m.stored.Incarnation = node.Incarnation
		m.store()
	}
}

func (m *Machine) reincarnate(reason string) {
	m.stored.Incarnation++
	m.store()
	m.log(Info, "This node is a new incarnation", "incarnation", m.stored.Incarnation, "reason", reason)
}

// isReported reports whether the topology knows this node's present incarnation.
func (m *Machine) isReported() bool { return m.topo.Node(m.id).Member() == m.self() }

func (m *Machine) reportIncarnation() {
	if !m.isReported() {
		m.propose(Propose{Change: topology.Reincarnate{Node: m.self()}}, "a new incarnation")
	}
}

// ErrStillMember says that a node must keep its data for now.
var ErrStillMember = errors.New("the in-sync set still counts on this node's data")

// Discard asks to throw the data away for a full sync. If it returns nil, the
// node may do so after the effects of the next step (rule 3). A member must first
// be dropped, or its master's death would leave the shard with no copy at all.
func (m *Machine) Discard() error {
	if m.following == (Term{}) || m.isMember() {
		return ErrStillMember
	}
	m.reincarnate("it discards its data for a full sync")
	return nil
}
