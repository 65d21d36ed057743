package simulation

import (
	"time"

	"shoal/cluster/internal/shard"
	"shoal/internal/topology"
)

const retryInterval = 50 * time.Millisecond

func (w *world) hasQuorum(n *node) bool {
	count := 0
	for _, other := range w.nodes {
		if other.isRunning() && n.talksWith(other) && w.committed.RaftID(other.id) != 0 {
			count++
		}
	}
	return count >= w.committed.Majority()
}

// submit gets a proposal to the voters if it can within a node timeout. From then
// on it commits whatever becomes of the proposer.
func (w *world) submit(from *process, p shard.Propose, deadline time.Duration) {
	switch {
	case from.node.losing[proposals]:
	case from.node.stalled[proposals]:
		w.after(retryInterval, func() { w.submit(from, p, w.now+nodeTimeout) })
	case w.hasQuorum(from.node) || p.Takeover:
		for range w.copies() {
			w.after(w.latency(), func() { w.commit(p.Change) })
		}
		if w.chance(0.3) { // a copy that turns up long after
			w.after(w.upTo(3*nodeTimeout), func() { w.commit(p.Change) })
		}
	case w.now < deadline:
		from.after(retryInterval, func() { w.submit(from, p, deadline) })
	}
}

func (w *world) announce(n *node, priority topology.Priority) {
	w.commit(topology.Announce{Node: n.id, Profile: topology.Profile{Priority: priority}})
}

func (w *world) commit(change topology.Change) {
	if w.flaw == noEpochCheck {
		change = w.rebase(change)
	}
	next, err := w.committed.Apply(change)
	if err != nil || next == w.committed {
		return
	}
	w.log("commit %T%+v", change, change)
	switch c := change.(type) {
	case topology.Promote:
		w.notePromotion(c)
	case topology.SetInSync:
		w.tally.setChanges++
	}
	for _, m := range w.committed.Migrations {
		if ended := next.EndedMigration(m.ID); ended != nil && ended.Outcome == topology.Moved {
			w.tally.moved++
		} else if ended != nil {
			w.tally.aborted++
		}
	}
	w.committed, w.committedAt = next, w.now
	for _, n := range w.nodes {
		if p := n.process; p != nil {
			p.after(w.latency(), func() { p.learn(next) })
		}
	}
}

func (w *world) notePromotion(c topology.Promote) {
	w.tally.promotions++
	if c.Handover {
		w.tally.handovers++
	}
	if before := w.committed.Shard(c.Basis.Shard); !before.IsInSync(c.Candidate) {
		if len(before.InSync) == 0 {
			w.tally.emptySets++
		}
		if c.Force || before.Async || len(before.InSync) == 0 {
			w.promises[before.ID].waive(c.Force)
			w.waiveKeys(before)
		}
	}
}

// rebase makes a change pass the check of its epoch and set version.
func (w *world) rebase(change topology.Change) topology.Change {
	switch c := change.(type) {
	case topology.Promote:
		c.Basis = w.committed.Shard(c.Basis.Shard).Basis()
		return c
	case topology.SetInSync:
		c.Basis = w.committed.Shard(c.Basis.Shard).Basis()
		return c
	}
	return change
}

// learn gives a process a committed topology, as soon as it can reach the voters.
func (p *process) learn(topo *topology.Topology) {
	switch {
	case topo.Version <= p.view.Version:
	case p.stalled[topologies] || !p.hasQuorum(p.node):
		p.after(retryInterval+p.upTo(retryInterval), func() { p.learn(topo) })
	default:
		p.view = topo
		if !p.losing[topologies] {
			p.topo = topo
		}
		p.machine.Observe(p.id, topo)
		p.step()
	}
}
