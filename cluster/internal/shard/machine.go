// Package shard is the protocol by which a shard keeps every acknowledged write
// across failovers: the in-sync set, the lease, the vote and the handover. The
// rules that its comments cite are stated in docs/consistency.md.
//
// A Machine is pure. Its owner tells it of events, then calls Step with the time
// and carries out the effects before it tells it anything else. None of that waits:
// what might is a Task, which runs aside. Only Acks, which moves the reply gate, is
// used from several goroutines.
//
// The package imports only the topology and the log.
package shard

import (
	"slices"
	"time"

	"shoal/internal/replication/replog"
	"shoal/internal/topology"
)

// Time is a reading of a monotonic clock, as the time since the process started.
type Time = time.Duration

// Config holds the settings that the protocol reads.
type Config struct {
	NodeTimeout time.Duration
	// BusAddress is the one that this process announces.
	BusAddress string
	// Async makes this node, as a master, wait for no replica.
	Async bool
	// MinReplicas is how many replicas a master needs to accept writes.
	MinReplicas int
	// NoFailover keeps this node, as a replica, from becoming master unless an
	// operator asks.
	NoFailover bool
}

// lease is how long an echo lets a master serve.
func (c Config) lease() time.Duration { return c.NodeTimeout / 4 }

// tick is the longest time between steps, unless the shard is calm.
func (c Config) tick() time.Duration {
	return min(max(c.NodeTimeout/40, time.Millisecond), 50*time.Millisecond)
}

// retry is how often heartbeats and unanswered proposals are sent.
func (c Config) retry() time.Duration { return 2 * c.tick() }

// isDue reports whether to repeat what was done elapsed ago. The slack keeps a step
// that comes a moment early from putting it off for a whole step more.
func (c Config) isDue(elapsed, interval time.Duration) bool { return elapsed >= interval-c.tick()/4 }

// Term is one epoch of one shard. At most one process ever leads it.
type Term struct {
	Shard topology.ShardID `json:"shard"`
	Epoch uint64           `json:"epoch"`
}

func termOf(s *topology.Shard) Term { return Term{s.ID, s.Epoch} }

// Stored is what a node must remember across a restart.
type Stored struct {
	Incarnation topology.Incarnation `json:"incarnation"`
	// Lineage names the log that the incarnation vouches for. It is empty until
	// the first start.
	Lineage string `json:"lineage"`
	// Led is the last term that this node began to lead.
	Led Term `json:"led"`
	// Lease is no shorter than what is left of any lease that this node has given.
	Lease time.Duration `json:"lease"`
	// Outdated says that the shard's set changed while the node was away, and that its
	// log has not been verified since.
	Outdated bool `json:"outdated,omitempty"`
	// Forked says that the log was written under epochs that the cluster never granted.
	Forked bool `json:"forked,omitempty"`
}

// Facts is what the machine needs to know of the rest of the node. They must be
// read after the effects of the previous step were carried out or queued.
type Facts struct {
	// Pending counts the tasks of each queue that have not ended. It must be read first.
	Pending [Queues]int
	// Lineage is empty while the node loads its files. Then it is a name that
	// survives a restart only if the log holds all that it ever held.
	Lineage string
	Data    Rank
	LogEnd  replog.Position
	// Released is how far the gate is open.
	Released replog.Position
	Links    []Progress
	// SinceQuorum is how long a majority of the voters has been out of touch.
	SinceQuorum time.Duration
	// CaughtUp says that the machine has observed every change that was committed
	// before the process started.
	CaughtUp bool
	// Unapplied says that the log holds writes that the keyspace does not yet.
	Unapplied bool
	// Diverged says that a write in the log has failed to apply.
	Diverged bool
	// BadDisk says that the disk hangs, fails or is full.
	BadDisk bool
}

// Machine is one node's part in the protocol.
type Machine struct {
	config Config
	id     topology.NodeID
	stored Stored
	topo   *topology.Topology
	shard  *topology.Shard // this node's; nil if the topology does not name it
	facts  Facts
	loaded bool
	// newborn says that this process is the node's first.
	newborn bool
	restart restart
	// reported is the highest incarnation that this directory can have told the voters.
	reported topology.Incarnation

	// now times leases. awake stands still while this process is not running, and
	// times the silence of others, so that a node does not blame them for its own
	// stall.
	now, awake Time
	wait       time.Duration
	effects    []Effect

	peers     []*peer
	lead      *leadership // nil unless this process holds its shard's epoch
	following Term
	// promisedUntil is when the last lease that this node gave has surely ended.
	promisedUntil Time
	lastLease     time.Duration // that the present master asked for
	storedLease   time.Duration // the longest that a restart would surely honour
	// pings and heartbeat wait for their answers, which come from a step's fresh facts.
	pings         []ping
	heartbeat     *Message
	candidacy     candidacy
	request       *request // an operator's failover
	leaving       bool
	toldLeavingAt Time

	// unservedSince is when the shard was last seen to work, on the clock awake.
	unservedSince Time
	service       SetService
	proposals     proposals
}

// never is a time so long ago that every interval since then has passed.
const never Time = -1 << 61

// New returns the machine of a process that has just started.
func New(config Config, id topology.NodeID, stored Stored, topo *topology.Topology) *Machine {
	m := &Machine{config: config, stored: stored, storedLease: stored.Lease, reported: stored.Incarnation, toldLeavingAt: never}
	// It may meet others before its files are loaded, and has nothing to prove to them.
	if m.newborn = (stored == Stored{}) && len(topo.Nodes) == 1; m.newborn {
		m.stored.Incarnation, m.reported = topo.Nodes[0].Incarnation, topo.Nodes[0].Incarnation
		m.restart = restart{caughtUp: true, verified: true}
	}
	m.promise(stored.Lease) // rule 7
	m.Observe(id, topo)
	return m
}

// Configure changes the settings.
func (m *Machine) Configure(config Config) { m.config = config }

// Observe tells of a committed topology, in which this node is called id.
func (m *Machine) Observe(id topology.NodeID, topo *topology.Topology) {
	before := m.topo
	m.id, m.topo, m.shard = id, topo, topo.ShardOf(id)
	switch {
	case m.shard == nil:
	case before == nil:
		m.restart.basis = m.shard.Basis()
	default:
		m.noticeOtherLife(before)
	}
	m.listPeers()
}

// Step returns what the node must do now, and how soon it must step again if
// nothing happens. The slice is valid until the machine's next call.
func (m *Machine) Step(now Time, facts Facts) ([]Effect, time.Duration) {
	m.setClock(now)
	diverges := facts.Diverged && !m.facts.Diverged
	m.facts, m.wait = facts, m.config.retry()
	for _, effect := range m.effects { // of the events since the last step
		if task, ok := effect.(Task); ok {
			m.facts.Pending[task.Queue()]++
		}
	}
	m.checkLineage()
	if diverges && m.shard != nil {
		m.reincarnate("a write that it may have acknowledged has failed to apply")
	}
	m.distrustFork()
	m.verifyLog()
	m.forgetLongLease()
	m.takeRole()
	if m.shard != nil && m.loaded {
		m.reportIncarnation()
		if m.lead != nil {
			m.master()
		} else {
			m.replica()
		}
	}
	m.echo()
	m.answerPings()
	m.settleRequest()
	m.watchPeers()
	m.publishService()
	if !m.isCalm() {
		m.stepWithin(m.config.tick())
	}

	effects := m.effects
	m.effects = m.effects[:0]
	return effects, m.wait
}

// isCalm reports whether the shard is whole and in touch, so that nothing is due
// before the next heartbeat.
func (m *Machine) isCalm() bool {
	if m.shard == nil || !m.loaded || m.leaving || m.request != nil || m.service.State != Normal || !m.isReported() || m.facts.BadDisk ||
		slices.ContainsFunc(m.peers, func(p *peer) bool { return p.askers != nil }) {
		return false
	}
	if m.lead == nil {
		return m.inTouch() && m.Status().InSync
	}
	return m.lead.handover == nil && !slices.ContainsFunc(m.lead.followers, func(f *follower) bool {
		return !f.linked || !m.shard.Async && (!m.shard.IsInSync(f.Member) || m.awake-f.echoedAt > m.config.lease()/2)
	})
}

func (m *Machine) setClock(now Time) {
	m.awake += min(now-m.now, m.config.retry()+m.config.tick()/4)
	m.now = now
}

func (m *Machine) emit(e Effect) {
	m.effects = append(m.effects, e)
	if task, ok := e.(Task); ok {
		m.facts.Pending[task.Queue()]++
	}
}

// isDone reports whether every task of a queue has ended.
func (m *Machine) isDone(queue Queue) bool { return m.facts.Pending[queue] == 0 }

// stepWithin asks for the next step sooner than a tick from now.
func (m *Machine) stepWithin(d time.Duration) { m.wait = min(m.wait, d) }

func (m *Machine) self() topology.Member {
	return topology.Member{ID: m.id, Incarnation: m.stored.Incarnation}
}

func (m *Machine) isMember() bool { return m.shard != nil && m.shard.IsInSync(m.self()) }

// takeRole makes the node lead, follow or stand still, as the topology says.
func (m *Machine) takeRole() {
	if m.lead != nil && (m.shard == nil || m.lead.term != termOf(m.shard) || m.shard.Holder() != m.self() || !m.restart.verified) {
		m.stepDown()
	}
	if m.lead != nil || !m.loaded {
		return
	}
	var wanted Term
	if m.shard != nil && m.shard.Master != m.id && (m.following != Term{} || m.knowsTerm()) {
		wanted = termOf(m.shard)
	}
	if wanted != m.following {
		m.following = wanted
		m.emit(Halt{})
		if wanted != (Term{}) {
			m.emit(Follow{Master: m.shard.Master, Term: wanted})
		}
	}
	if m.mayTakeOver() {
		m.takeOver()
	}
}

// publishService tells clients whether to expect answers (rule 5).
func (m *Machine) publishService() {
	if m.shard == nil {
		return
	}
	if !m.loaded || m.inTouch() {
		m.unservedSince = m.awake
	}
	down := m.awake-m.unservedSince >= m.config.NodeTimeout
	if m.shard.Async && m.facts.SinceQuorum >= m.config.NodeTimeout {
		down = true
	} else if m.shard.Master != m.id {
		down = down && m.facts.SinceQuorum >= m.config.NodeTimeout
	}

	next := SetService{Epoch: m.shard.Epoch}
	switch {
	case down:
		next.State = Down
	case m.shard.Master == m.id && (m.lead == nil || !m.lead.serving), m.now < m.candidacy.expectingUntil:
		next.State = Holding
	}
	if next == m.service {
		return
	}
	m.emit(next)
	if down && m.service.State != Down {
		m.log(Warn, "Answering CLUSTERDOWN", "reason", "out of touch with the shard or the voters for the node timeout")
		m.emit(Abandon{})
	}
	m.service = next
}

// inTouch reports whether this node serves its shard, or has lately heard from
// the process that does.
func (m *Machine) inTouch() bool {
	switch {
	case m.lead != nil:
		// A wait for the previous lease ends by itself.
		return !m.lead.serving || m.now < m.lead.lease
	case m.shard.Master == m.id:
		return false
	}
	master := m.peer(m.shard.Master)
	return master != nil && !master.hasFailed() && m.awake-master.heldAt < m.config.lease()
}

// Status is what other goroutines ask about. It is comparable.
type Status struct {
	// Token is what this node shows the master that it follows.
	Token Token
	// InSync says that the node may report its link to the master as up.
	InSync bool
	// Stored says that the Token's incarnation is on disk.
	Stored bool
	// Spare says that another member of the set is answering, so this is not the last copy.
	Spare bool
	// Forked says that the data must be set aside before it is discarded.
	Forked bool
	// Leads is the epoch whose log the node writes, or 0.
	Leads uint64
	// Left says that a node that is stopping has nothing more to wait for.
	Left bool
}

// Status describes the node as of the last step.
func (m *Machine) Status() Status {
	var leads uint64
	if m.lead != nil && m.lead.serving {
		leads = m.lead.term.Epoch
	}
	return Status{
		Leads:  leads,
		Token:  Token{m.following, m.self()},
		InSync: (m.isMember() || m.shard != nil && m.shard.Async) && m.restart.verified,
		Stored: m.isDone(Stores),
		Forked: m.stored.Forked,
		Spare:  slices.ContainsFunc(m.peers, func(p *peer) bool { return p.sibling && m.isPresent(p) && m.shard.IsInSync(p.member()) }),
		Left:   m.leaving && m.hasLeft(),
	}
}
