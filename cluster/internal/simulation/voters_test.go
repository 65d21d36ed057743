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
		if other.isRunning() && n.talksWith(other) && !n.displaced && w.committed.RaftID(other.id) != 0 {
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
			w.after(w.latency(), func() { w.commit(p.Changes(1)...) })
		}
		if w.chance(0.3) { // a copy that turns up long after
			w.after(w.upTo(3*nodeTimeout), func() { w.commit(p.Changes(1)...) })
		}
	case w.now < deadline:
		from.after(retryInterval, func() { w.submit(from, p, deadline) })
	}
}

func (w *world) announce(n *node, priority topology.Priority) {
	w.commit(topology.Announce{Node: n.id, Profile: topology.Profile{Priority: priority, Level: topology.Spoken}})
}

func (w *world) commit(changes ...topology.Change) {
	if len(changes) == 0 {
		return
	}
	if w.flaw == noEpochCheck {
		changes[0] = w.rebase(changes[0])
	}
	change := changes[0]
	next, err := w.committed.Apply(changes...)
	if err != nil || next == w.committed {
		return
	}
	w.log("commit %T%+v", change, changes)
	switch c := change.(type) {
	case topology.Promote:
		w.notePromotion(c, len(changes) > 1)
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

// notePromotion waives the promise if the promotion is recorded as a possible loss.
// One that is not must lose nothing.
func (w *world) notePromotion(c topology.Promote, recorded bool) {
	w.tally.promotions++
	if c.Handover {
		w.tally.handovers++
	}
	before := w.committed.Shard(c.Basis.Shard)
	if len(before.InSync) == 0 {
		w.tally.emptySets++
	}
	if !recorded {
		return
	}
	w.tally.losses++
	promise, kept := w.promises[before.ID], w.node(c.Candidate.ID).file
	if p := w.node(c.Candidate.ID).process; p != nil && len(p.records) > len(kept) {
		kept = p.records
	}
	first := 0
	for first < min(len(kept), len(promise.told)) && kept[first].serial == promise.told[first].serial {
		first++
	}
	if first == len(kept) && first < len(promise.told) && !promise.void {
		promise.losses = append(promise.losses, loss{w.committed.Version + 1, first, promise.told[first].serial})
	}
	promise.waive(c.Force)
	w.waiveKeys(before)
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

// catchUp tells a process, once it has the latest topology, that it has.
func (p *process) catchUp() {
	latest := p.committed
	var check func()
	check = func() {
		if p.view.Version < latest.Version || !p.hasQuorum(p.node) {
			p.after(retryInterval/5, check)
			return
		}
		p.facts.CaughtUp = true
		p.step()
	}
	p.learn(latest)
	check()
}
