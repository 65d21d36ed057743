package shard

import "time"

// Mode is how much an operator's failover overrules.
type Mode uint8

// The modes.
const (
	// Orderly asks the master to hand over.
	Orderly Mode = iota
	// Force needs neither the master nor a place in the in-sync set.
	Force
	// Takeover needs no majority either.
	Takeover
)

// Refusal is why an operator's failover did not happen.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// The refusals. The first two are worded as Redis words them.
const (
	ErrNotReplica Refusal = "You should send CLUSTER FAILOVER to a replica"
	ErrMasterDown Refusal = "Master is down or failed, please use CLUSTER FAILOVER FORCE"
	ErrSuperseded Refusal = "Another CLUSTER FAILOVER has replaced this one"
	ErrNotInSync  Refusal = "Manual failover timed out: this replica has not caught up with its master"
	ErrTimedOut   Refusal = "Manual failover timed out: the master or a majority of the voters did not answer"
)

// request is an operator's failover, on the replica that is to be promoted.
type request struct {
	mode     Mode
	deadline Time
	sentAt   Time
}

// requestTimeout is the least time that an operator's failover may take, as in Redis.
const requestTimeout = 5 * time.Second

// Failover asks for this node's promotion. Every call leads to one Answer, and
// they come in the order of the calls.
func (m *Machine) Failover(now Time, mode Mode) {
	m.setClock(now)
	if m.request != nil {
		m.emit(Answer{ErrSuperseded})
	}
	m.request = nil
	switch {
	case m.shard == nil || m.shard.Master == m.id && (mode == Orderly || m.holdsTerm()):
		m.emit(Answer{ErrNotReplica})
	case mode == Orderly && m.isLost(m.peer(m.shard.Master)):
		m.emit(Answer{ErrMasterDown})
	default:
		m.request = &request{mode: mode, deadline: now + max(requestTimeout, 2*m.config.NodeTimeout), sentAt: never}
	}
}

func (m *Machine) isLost(master *peer) bool {
	return master.hasFailed() || m.awake-master.heldAt >= m.config.NodeTimeout
}

func (m *Machine) askForHandover() {
	if r := m.request; r != nil && m.now-r.sentAt >= m.config.tick() {
		r.sentAt = m.now
		m.send(m.shard.Master, m.message(HandToMe))
	}
}

func (m *Machine) settleRequest() {
	var err error
	switch {
	case m.request == nil:
		return
	case m.lead != nil:
		if !m.lead.serving {
			return
		}
	case m.now < m.request.deadline:
		return
	case m.request.mode == Orderly && !m.Status().InSync:
		err = ErrNotInSync
	default:
		err = ErrTimedOut
	}
	m.request = nil
	m.emit(Answer{err})
}
