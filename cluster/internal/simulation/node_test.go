package simulation

import (
	"time"

	"shoal/cluster/internal/shard"
	"shoal/internal/replication/replog"
	"shoal/internal/topology"
)

// traffic is something of one node's that a test can stall or lose.
type traffic int

const (
	proposals  traffic = iota // that it makes
	topologies                // that it is sent; lost ones are used but not stored
	appends                   // to its append-only file
	stream                    // that its master sends it
	stores                    // of the shard's state
	locks                     // that its tasks wait for
	applies                   // of the log to its keys
	kindsOfTraffic
)

// node is a host: what outlives a process.
type node struct {
	*world
	// loadTime is how much longer than usual a process takes to load the files.
	loadTime  time.Duration
	id        topology.NodeID
	index     int
	config    shard.Config
	clockRate float64

	directory
	backup  *directory
	badDisk bool
	// displaced says that a twin has taken the id.
	displaced bool

	process *process // nil while down
	// dark says that the host is off, so connections are not even refused.
	dark            bool
	deafTo          [8]bool // by node index
	stalled, losing [kindsOfTraffic]bool
}

func (n *node) isRunning() bool { return n.process != nil && !n.process.frozen }

func (n *node) talksWith(other *node) bool { return !n.deafTo[other.index] && !other.deafTo[n.index] }

// process is one run of a server.
type process struct {
	*node
	startedAt time.Duration
	frozen    bool
	backlog   []func() // what arrived while it was frozen
	wakeAt    time.Duration
	quorumAt  time.Duration

	machine *shard.Machine
	view    *topology.Topology
	facts   shard.Facts
	gate    replog.Gate
	acks    *shard.Acks
	answers []error
	tasks   tasks

	lease            shard.Time
	service          shard.SetService
	paused, refusing bool
	held             []*request

	replication
	mover
}

func (n *node) start() {
	n.log("%s starts", n.id)
	p := &process{node: n, startedAt: n.now, quorumAt: n.now, view: n.topo}
	n.process, n.dark = p, false
	p.machine = shard.New(n.config, n.id, n.stored, n.topo)
	p.holds, p.ends = map[topology.MigrationID]topology.SlotSet{}, map[topology.MigrationID]*end{}
	p.acks = shard.NewAcks(&p.gate, func() { p.after(0, p.step) })
	p.fileHold = p.gate.Hold(0)
	p.after(0, p.step)
	p.after(n.latency()+n.loadTime, func() {
		p.replaceData(n.file)
		p.facts.Lineage = n.lineage
		p.step()
	})
	p.after(n.latency(), p.catchUp)
	for _, other := range n.nodes {
		n.noticeLink(other)
		other.noticeLink(n)
	}
}

func (n *node) kill() {
	p := n.process
	if p == nil {
		return
	}
	n.log("%s is killed", n.id)
	p.halt()
	for _, r := range p.held {
		r.outcome = "closed"
	}
	n.process = nil
	for _, other := range n.nodes {
		other.noticeLink(n)
		if q := other.process; q != nil && q.upstream != nil && q.upstream.master == p {
			q.upstream.toReplica(q.hangUp)
		}
	}
}

// noticeLink soon tells n's machine whether connections to other are refused.
func (n *node) noticeLink(other *node) {
	if p := n.process; p != nil && n.id != other.id && !other.displaced {
		p.after(n.latency(), func() {
			p.machine.Link(p.clock(), other.id, other.process == nil && !other.dark && n.talksWith(other))
			p.step()
		})
	}
}

func (p *process) isAlive() bool { return p.node.process == p }

func (p *process) clock() shard.Time { return shard.Time(float64(p.now-p.startedAt) * p.clockRate) }

// after runs something on this process, unless it has died by then.
func (p *process) after(d time.Duration, run func()) {
	p.world.after(d, func() {
		switch {
		case !p.isAlive():
		case p.frozen:
			p.backlog = append(p.backlog, run)
		default:
			run()
		}
	})
}

func (p *process) thaw() {
	p.frozen = false
	for _, run := range p.backlog {
		p.after(p.upTo(time.Millisecond), run)
	}
	p.backlog = nil
}

func (p *process) step() {
	if p.hasQuorum(p.node) && !p.stalled[stores] {
		p.quorumAt = p.now
	}
	p.facts.SinceQuorum = p.now - p.quorumAt
	p.facts.Pending, p.facts.Unapplied = p.pendingTasks(), p.stalled[applies] && p.master != ""
	p.facts.BadDisk = p.badDisk && p.flaw != noDiskReport
	p.facts.CaughtUp = p.facts.CaughtUp || p.flaw == noCatchUp
	p.facts.Data = p.rank()
	p.facts.LogEnd, p.facts.Released = p.logEnd(), p.gate.Released()
	p.facts.Links = p.acks.AppendProgress(p.facts.Links[:0])
	effects, wait := p.machine.Step(p.clock(), p.facts)
	for _, effect := range effects {
		p.perform(effect)
		p.passGate()
	}
	if p.movesIn = p.machine.Status().Leads; p.paused {
		p.movesIn = 0
	}
	p.stepMoves()
	for _, effect := range effects {
		if task, ok := effect.(shard.Task); ok {
			p.queue(task)
		}
	}
	if at := p.now + wait + 10*time.Microsecond; p.wakeAt <= p.now || at < p.wakeAt {
		p.wakeAt = at
		p.after(at-p.now, func() {
			if p.wakeAt == at {
				p.step()
			}
		})
	}
	if p.machine.Status().Left {
		p.after(0, p.kill)
	}
}

func (p *process) perform(effect shard.Effect) {
	switch e := effect.(type) {
	case shard.Send:
		p.send(p.world.node(e.To), e.Message)
	case shard.Propose:
		p.submit(p, e, p.now+nodeTimeout)
	case shard.Await:
		if p.flaw != noGate {
			p.acks.Await(e.Replica)
		}
	case shard.Release:
		p.acks.Release(e.Replica)
	case shard.SetLease:
		if p.lease = e.Until; p.flaw == noLease && e.Until > 0 {
			p.lease = shard.Forever
		}
		p.checkOneOwner()
	case shard.SetService:
		p.service = e
		p.checkOneOwner()
	case shard.Abandon:
		p.gate.Abandon()
	case shard.PauseWrites:
		p.paused = e.Paused
	case shard.RefuseWrites:
		p.refusing = e.Refused
	case shard.Answer:
		p.answers = append(p.answers, e.Err)
	case shard.Log:
		p.log("%s: %s %v", p.id, e.Event, e.Attrs)
	}
}

func (p *process) send(to *node, message shard.Message) {
	if p.displaced {
		return
	}
	if p.flaw == noComparison {
		message.Data = shard.Rank{}
	}
	for range p.copies() {
		p.world.after(p.latency(), func() {
			receiver := to.process
			if receiver == nil || to.deafTo[p.index] {
				return
			}
			receive := func() {
				receiver.machine.Receive(receiver.clock(), p.id, message)
				receiver.step()
			}
			if receiver.frozen {
				receiver.backlog = append(receiver.backlog, receive)
			} else {
				receive()
			}
		})
	}
}
