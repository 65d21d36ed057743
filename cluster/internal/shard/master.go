package shard

import (
	"slices"

	"shoal/internal/topology"
)

// leadership is the state of the one process that holds a term.
type leadership struct {
	term Term
	// The log begins under the term from servesAt on, when the previous master's lease
	// has ended. serving is set once that task has ended.
	servesAt       Time
	begun, serving bool
	// unfitSince is since when, on the clock awake, a replica would be a better master.
	unfitSince Time

	followers []*follower
	// inSync and version are the set as of the last step.
	inSync  []topology.Member
	version uint64

	lease       Time
	heartbeatAt Time
	refusing    bool
	handover    *handover
}

// mayTakeOver reports whether the topology gives this incarnation a term that no
// earlier process of this node has led (rules 7, 9 and 12).
func (m *Machine) mayTakeOver() bool {
	if m.shard == nil || !m.loaded || m.shard.Holder() != m.self() || !m.restart.verified || m.shard.Epoch <= m.restart.epoch {
		return false
	}
	return m.stored.Led.Shard != m.shard.ID || m.stored.Led.Epoch < m.shard.Epoch
}

func (m *Machine) takeOver() {
	m.lead = &leadership{term: termOf(m.shard), servesAt: m.promisedUntil, heartbeatAt: never}
	if m.shard.HandedOver || m.shard.Async {
		m.lead.servesAt = m.now
	}
	m.candidacy, m.lastLease = candidacy{}, 0
	m.stored.Led = m.lead.term
	m.store()
}

// stepDown gives up the term. What the gate holds may or may not have reached the
// new master, so no reply to it would be true (rule 8).
func (m *Machine) stepDown() {
	lead := m.lead
	m.setLease(0)
	m.emit(Abandon{})
	m.emit(Halt{})
	m.refuseWrites(false)
	m.endHandover()
	m.lead = nil
	if m.shard != nil {
		m.log(Info, "No longer the master", "epoch", lead.term.Epoch, "newMaster", m.shard.Master, "newEpoch", m.shard.Epoch)
	}
}

// master is the step of the process that holds the term.
func (m *Machine) master() {
	lead := m.lead
	if m.now < lead.servesAt {
		m.stepWithin(lead.servesAt - m.now)
		return
	}
	if !lead.begun && m.isDone(Stores) {
		lead.begun = true
		m.emit(Lead{lead.term})
	}
	if !lead.serving {
		if !lead.begun || !m.isDone(Roles) {
			return
		}
		lead.serving, lead.unfitSince = true, m.awake
		m.log(Info, "Serving as master", "epoch", lead.term.Epoch, "handedOver", m.shard.HandedOver)
	}
	m.listFollowers()
	m.applySet()
	if m.leaveBadDisk() {
		return
	}
	m.sendHeartbeats()
	m.handOver()
	m.admitJoiners()
	m.renewLease()
	m.proposeSet()
}

// applySet follows the committed set: it waits for every member, and stops
// waiting for whoever is sure not to be one (rules 2 and 3).
func (m *Machine) applySet() {
	lead := m.lead
	replicas := 0
	for _, f := range lead.followers {
		if m.shard.IsInSync(f.Member) || m.shard.Async && f.linked {
			replicas++
		}
	}
	m.refuseWrites(replicas < m.config.MinReplicas)
	if lead.refusing && len(m.shard.InSync) < len(lead.inSync) {
		m.emit(Abandon{}) // releasing the dropped replica would acknowledge its writes
	}

	for _, f := range lead.followers {
		was, is := slices.Contains(lead.inSync, f.Member), m.shard.IsInSync(f.Member)
		switch {
		case is:
			m.await(f)
			if !was && lead.inSync != nil {
				m.log(Info, "Replica joined the in-sync set", "replica", f.ID, "setVersion", m.shard.SetVersion, "reason", "it has caught up")
			}
		case was:
			m.release(f)
			m.log(Warn, "Replica left the in-sync set", "replica", f.ID, "setVersion", m.shard.SetVersion, "reason", m.whyLeft(f))
		case f.proposed && (m.shard.SetVersion != lead.version || m.isSuperseded(f)):
			m.release(f)
		}
		if m.shard.SetVersion != lead.version {
			f.proposed = false
		}
	}
	lead.inSync, lead.version = m.shard.InSync, m.shard.SetVersion
	lead.followers = slices.DeleteFunc(lead.followers, func(f *follower) bool { return !f.awaited && !f.current })
}

// isSuperseded reports whether the topology has a later incarnation of a follower.
func (m *Machine) isSuperseded(f *follower) bool {
	node := m.topo.Node(f.ID)
	return node != nil && node.Incarnation > f.Incarnation
}

func (m *Machine) whyLeft(f *follower) string {
	switch {
	case m.isSuperseded(f):
		return "it is a new incarnation"
	case !f.current:
		return "it left the shard"
	case m.shard.Async:
		return "cluster-write-ack is async"
	}
	return f.dropReason
}

// proposeSet proposes the set that the master wants, if that is not the one that
// it has, or if an earlier proposal must be settled.
func (m *Machine) proposeSet() {
	lead := m.lead
	if lead.handover != nil && lead.handover.proposing {
		return
	}
	reason := ""
	var replicas []topology.Member
	for _, f := range lead.followers {
		member := m.shard.IsInSync(f.Member)
		switch fault := m.fault(f); {
		case member && fault != "":
			f.dropReason = fault
			reason += "drop " + string(f.ID)
		case member:
			replicas = append(replicas, f.Member)
		case f.proposed:
			reason += "add " + string(f.ID)
			if f.current {
				replicas = append(replicas, f.Member)
			}
		}
	}
	if m.config.Async {
		replicas = nil
	}
	switch {
	case m.config.Async != m.shard.Async:
		reason = "cluster-write-ack"
	case lead.handover != nil && lead.handover.surrendered:
		reason = "call off the handover"
	case reason == "":
		return
	}
	change := topology.SetInSync{Basis: m.shard.Basis(), Master: m.self(), Replicas: replicas, Async: m.config.Async}
	m.propose(Propose{Change: change}, reason)
}

func (m *Machine) sendHeartbeats() {
	due := m.config.isDue(m.now-m.lead.heartbeatAt, m.config.retry())
	if due {
		m.lead.heartbeatAt = m.now
	}
	for _, f := range m.lead.followers {
		if !m.shard.Async && (due || f.justLinked) {
			heartbeat := m.message(Heartbeat)
			heartbeat.Sent, heartbeat.Lease = m.now, m.config.lease()
			m.send(f.ID, heartbeat)
		}
	}
}

// renewLease serves for as long as every awaited replica has promised (rule 5).
func (m *Machine) renewLease() {
	until := Forever
	for _, f := range m.lead.followers {
		if f.awaited {
			until = min(until, f.leaseUntil)
		}
	}
	if m.lead.handover != nil && m.lead.handover.surrendered {
		until = 0
	}
	m.setLease(until)
}

func (m *Machine) setLease(until Time) {
	if until != m.lead.lease {
		m.lead.lease = until
		m.emit(SetLease{until})
	}
}

func (m *Machine) refuseWrites(refuse bool) {
	if refuse != m.lead.refusing {
		m.lead.refusing = refuse
		m.emit(RefuseWrites{refuse})
	}
}
