// Package consensus keeps one node's copy of the topology in step with its
// cluster: raft among the voters, the leader's stream to every node, proposals,
// joining and leaving.
//
// A Core is a deterministic state machine for one goroutine. Time, randomness,
// the network and the disk are its parameters, so a simulation runs the very
// code that a server does. It imports only the topology value.
package consensus

import (
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"go.etcd.io/raft/v3"

	"shoal/internal/topology"
)

// TickInterval is how often Tick is to be called, unless TickEvery allows more.
const TickInterval = 20 * time.Millisecond

const (
	calmTickInterval = 5 * TickInterval
	// maxGathered bounds the messages that share one save.
	maxGathered = maxRecent / 2
)

// Host is the world around a Core. Its methods must not call the Core.
type Host interface {
	// Save stores the state durably. Nothing that depends on it is sent or
	// reported before Save has succeeded.
	Save(State) error
	// Send passes a message to a node of the same cluster. It may be lost.
	Send(to topology.NodeID, m Message)
	// SendTo passes a message to whichever node has a bus address. It may be lost.
	SendTo(busAddress string, m Message)
	// Applied reports a new topology.
	Applied(*topology.Topology)
	// Finished reports the end of a proposal or other request, after Applied has
	// reported its effect.
	Finished(Ticket, error)
}

// Settings are what an operator may change while a node runs.
type Settings struct {
	Profile     topology.Profile
	NodeTimeout time.Duration
	// MigrationBarrier is how many live replicas must stay behind if this one
	// moves to a master that has none. Zero keeps it where it is.
	MigrationBarrier int
	Access           Access
}

// Config describes a node to its Core.
type Config struct {
	Profile     topology.Profile
	NodeTimeout time.Duration
	Rand        *rand.Rand
	Log         *slog.Logger
	// Date tells the time in Unix milliseconds. Without it no event is recorded.
	Date func() int64
}

// Core is one node's part in agreeing on the topology. Its methods take the
// time on the node's monotonic clock.
type Core struct {
	settings Settings
	rand     *rand.Rand
	log      *slog.Logger
	host     Host
	date     func() int64
	now      time.Duration

	halted  error
	state   State
	unsaved bool
	// saveBy, unless 0, is when changes that could wait are to be saved.
	saveBy time.Duration
	// saveErr is set while saves fail. The next attempt is at nextSave.
	saveErr  error
	nextSave time.Duration
	savedAt  time.Duration
	// justSaved is set from a save until the next input.
	justSaved bool
	// gathered counts the messages that wait for the next save.
	gathered int
	// shown is the state that the host may act on. It is saved, unless saveErr or saveBy is set.
	shown State
	// Effects wait in outbox and finished until the state is saved.
	outbox   []envelope
	finished []result

	// former is the topology that forgot this node, while it stays alone and without slots.
	former *topology.Topology

	comparison *comparison // nil unless this node is about to use its seat
	voter      *voter      // nil unless it uses one
	leader     *leader     // nil unless it leads raft
	// resigned is the raft id of a seat that this node is giving up.
	resigned uint64

	stream    stream
	proposals []*proposal
	meetings  []*meeting
	nextJoin  time.Duration
	// applications counts those sent to the present sponsor.
	applications int
	offset       int64
}

type envelope struct {
	node    topology.NodeID
	address string
	message Message
}

type result struct {
	ticket Ticket
	err    error
}

// New returns the Core of a node that starts from state. It saves the state and
// reports its topology before it returns.
func New(cfg Config, state State, host Host, now time.Duration) (*Core, error) {
	if err := state.checkLog(); err != nil {
		return nil, err
	}
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	if cfg.Date == nil {
		cfg.Date = func() int64 { return 0 }
	}
	c := &Core{
		settings: Settings{Profile: cfg.Profile, NodeTimeout: cfg.NodeTimeout},
		rand:     cfg.Rand, log: cfg.Log, host: host, date: cfg.Date, now: now,
		state: state, unsaved: true,
	}
	c.stream.restart(now)
	c.takeSeat()
	c.announce()
	for c.driveRaft() {
	}
	if c.halted != nil {
		return nil, c.halted
	}
	if err := host.Save(c.state); err != nil {
		return nil, err
	}
	c.unsaved, c.justSaved = false, true
	c.settle()
	return c, nil
}

// Topology returns the latest topology that the host may act on.
func (c *Core) Topology() *topology.Topology { return c.shown.Snapshot.Topology }

// Self returns this node as its topology names it.
func (c *Core) Self() topology.Member { return c.Topology().Node(c.shown.Self).Member() }

// LastQuorum returns the last time at which this node is known to have been in
// touch with a majority of the voters, directly or through their leader.
func (c *Core) LastQuorum() time.Duration { return c.stream.lastQuorum }

// Leader returns the raft leader, or "" if none has been heard lately.
func (c *Core) Leader() topology.NodeID { return c.stream.leader }

// Configure replaces the settings.
func (c *Core) Configure(settings Settings) { c.settings = settings }

// SetOffset sets the replication offset that this node reports to the others.
func (c *Core) SetOffset(offset int64) { c.offset = offset }

// TickEvery returns the longest time between ticks, which any input may change. It
// is longer while the node only follows its leader, or waits for others.
func (c *Core) TickEvery() time.Duration {
	busy := c.unsaved || c.justSaved || len(c.proposals) > 0 || c.comparison != nil || c.voter != nil && c.stream.leader == "" ||
		c.state.Joining.Address == "" && slices.ContainsFunc(c.meetings, func(m *meeting) bool { return m.retry < 2*calmTickInterval })
	if v := c.voter; v != nil && len(c.topology().Nodes) > 1 {
		busy = busy || v.forgetAt <= c.now+calmTickInterval || v.raft.BasicStatus().RaftState != raft.StateFollower
	}
	if busy {
		return TickInterval
	}
	return min(calmTickInterval, c.beatInterval())
}

// Tick lets time pass.
func (c *Core) Tick(now time.Duration) {
	c.step(now, func() {
		c.tickSeat()
		c.tickLeader()
		c.tickStream()
		c.tickMeetings()
		c.announce()
		c.tickProposals()
	})
}

// Receive takes a message, whether it came by Send or by SendTo.
func (c *Core) Receive(now time.Duration, from topology.NodeID, m Message) {
	c.step(now, func() { c.receive(from, m) })
}

// Gather is Receive for a host that has more inputs waiting. A save, and the effects
// that follow it, are left to one of those, so that a burst of changes costs one.
func (c *Core) Gather(now time.Duration, from topology.NodeID, m Message) {
	if c.halted != nil {
		return
	}
	c.setClock(now)
	c.receive(from, m)
	for c.driveRaft() {
	}
	if c.gathered++; !c.unsaved && c.topology() == c.Topology() || c.gathered >= maxGathered {
		c.step(now, func() {})
	}
}

func (c *Core) receive(from topology.NodeID, m Message) {
	switch {
	case m.Greeting != nil:
		c.onGreeting(from, m.Cluster, *m.Greeting)
	case m.Application != nil:
		c.onApplication(from, *m.Application)
	case m.Rejection != nil:
		c.onRejection(m.Cluster, *m.Rejection)
	case m.Inquiry != nil:
		c.onInquiry(from, m)
	case m.Snapshot != nil:
		c.onSnapshot(from, *m.Snapshot)
	case m.Cluster != c.topology().Cluster || c.topology().IsForgotten(from):
	case m.Generation != c.topology().Generation.ID, neverJoined(c.topology()) && from != c.state.Self:
		c.inquire(from)
	case c.state.Snapshot.contradicts(m.Version, m.Ticket):
		c.show(from)
	case m.Standing != nil:
		c.onStanding(from, m.Version, *m.Standing)
	case m.Raft != nil:
		c.onRaft(from, m.Raft)
	case m.Beat != nil:
		c.onBeat(from, *m.Beat)
	case m.Step != nil:
		c.onStep(*m.Step)
	case m.Fork != nil:
		c.onFork(from, m.Version, *m.Fork)
	case m.Ack != nil:
		c.onAck(from, *m.Ack)
	case m.Proposal != nil:
		c.onProposal(from, *m.Proposal)
	case m.Outcome != nil:
		c.onOutcome(*m.Outcome)
	}
}

// step runs one input and then its effects.
func (c *Core) step(now time.Duration, input func()) {
	if c.halted != nil {
		return
	}
	c.setClock(now)
	input()
	c.settle()
}

func (c *Core) setClock(now time.Duration) {
	stalled := now - c.now
	if stalled > electionTimeout {
		c.excuseSilence(stalled)
	}
	c.now = now
	if c.justSaved {
		c.justSaved = false
		c.allowForSave(stalled)
	}
}

// nodeTimeout is how long a node may be silent before it counts as out of reach.
func (c *Core) nodeTimeout() time.Duration { return max(c.settings.NodeTimeout, electionTimeout) }

// topology returns the latest topology, which may not be saved yet.
func (c *Core) topology() *topology.Topology { return c.state.Snapshot.Topology }

func (c *Core) send(to topology.NodeID, m Message) {
	if m = c.stamp(m); to == c.state.Self {
		c.receive(to, m)
	} else {
		c.outbox = append(c.outbox, envelope{node: to, message: m})
	}
}

func (c *Core) sendTo(address string, m Message) {
	c.outbox = append(c.outbox, envelope{address: address, message: c.stamp(m)})
}

func (c *Core) stamp(m Message) Message {
	m.Cluster, m.Generation = c.topology().Cluster, c.topology().Generation.ID
	m.Version, m.Ticket = c.topology().Version, c.state.Snapshot.ticket()
	return m
}

// announce brings the topology's record of this node up to date.
func (c *Core) announce() {
	if c.topology().Node(c.state.Self).Profile != c.settings.Profile {
		c.pursue("announce", nil, topology.Announce{Node: c.state.Self, Profile: c.settings.Profile})
	}
}
