package consensus

import (
	"cmp"
	"container/heap"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"shoal/cluster/internal/shard"
	"shoal/internal/topology"
)

// What the work of a member costs in virtual time. The figures are estimates for a
// small machine with a fast disk.
const (
	crowdTimeout = 2 * time.Second
	wireDelay    = 500 * time.Microsecond
	inputCost    = 20 * time.Microsecond
	syncCost     = 2 * time.Millisecond
	// These are for each node of the topology.
	encodeCost = 4 * time.Microsecond
	applyCost  = 500 * time.Nanosecond
	// callLimit is how many messages to bare addresses a node has under way. More are lost.
	callLimit = 256
)

// crowd is a large cluster in virtual time, on a network without faults. Each member
// runs a Core and a shard machine, and has a processor of its own, so that work which
// piles up on one shows. There are no keys, and no gossip.
type crowd struct {
	t         *testing.T
	rng       *rand.Rand
	now       time.Duration
	agenda    agenda
	serial    int
	members   []*member
	byID      map[topology.NodeID]*member
	byAddress map[string]*member
	// steps holds what each Step led to. Snapshot.with is pure, so one member works it
	// out for all: a thousand would take an hour.
	steps map[*Step]Snapshot
	// weighing makes members count the bytes that they send.
	weighing bool
}

type member struct {
	*crowd
	id      topology.NodeID
	profile topology.Profile
	core    *Core
	machine *shard.Machine
	view    *topology.Topology
	dead    bool
	// links are the replicas that have followed it.
	links   []shard.Progress
	serving bool

	// inbox waits while the Core is busy, which it is until freeAt.
	inbox                 []func(more bool)
	freeAt                time.Duration
	callsEnd              time.Duration // when the last snapshot for a bare address will have left
	tickAt, stepAt        time.Duration
	stored                *topology.Topology
	sent, snapshots, size int
	// spent is the real time that its Core has taken.
	spent time.Duration
}

type appointment struct {
	at     time.Duration
	serial int
	run    func()
}

type agenda []appointment

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a agenda) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(a[i].at, a[j].at), cmp.Compare(a[i].serial, a[j].serial)) < 0
}
func (a *agenda) Push(x any) { *a = append(*a, x.(appointment)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

func newCrowd(t *testing.T, size int) *crowd {
	c := &crowd{
		t: t, rng: rand.New(rand.NewPCG(1, 0)),
		byID: map[topology.NodeID]*member{}, byAddress: map[string]*member{}, steps: map[*Step]Snapshot{},
	}
	for i := range size {
		m := &member{crowd: c, profile: topology.Profile{Level: topology.Spoken, IP: fmt.Sprintf("10.0.%d.%d", i/250, 1+i%250), Port: 6379, BusPort: 16379}}
		state := NewState(c.rng, m.profile)
		m.id, m.view = state.Self, state.Snapshot.Topology
		m.machine = shard.New(shard.Config{NodeTimeout: crowdTimeout}, m.id, shard.Stored{}, m.view)
		date := func() int64 { return 1 + c.now.Milliseconds() }
		var err error
		if m.core, err = New(Config{Profile: m.profile, NodeTimeout: crowdTimeout, Rand: c.rng, Date: date}, state, m, c.now); err != nil {
			t.Fatal(err)
		}
		m.core.Configure(Settings{Profile: m.profile, NodeTimeout: crowdTimeout, MigrationBarrier: 1})
		c.members, c.byID[m.id], c.byAddress[m.profile.BusAddress()] = append(c.members, m), m, m
		m.input(func(bool) {})
		c.run(calmTickInterval / time.Duration(size)) // so that their ticks are spread
	}
	return c
}

func (c *crowd) run(d time.Duration) {
	end := c.now + d
	for len(c.agenda) > 0 && c.agenda[0].at <= end {
		next := heap.Pop(&c.agenda).(appointment)
		c.now = next.at
		next.run()
	}
	c.now = end
}

// until runs until a condition holds for every live member, and returns how long that took.
func (c *crowd) until(what string, holds func(*member) bool) time.Duration {
	c.t.Helper()
	start := c.now
	for i := 0; i < len(c.members); i++ {
		if m := c.members[i]; !m.dead && !holds(m) {
			if c.run(10 * time.Millisecond); c.now > start+time.Minute {
				c.t.Fatalf("timed out waiting until %s: member %d has version %d, with %d nodes", what, i, m.view.Version, len(m.view.Nodes))
			}
			i = -1
		}
	}
	return c.now - start
}

func (m *member) at(when time.Duration, run func()) {
	m.serial++
	heap.Push(&m.agenda, appointment{when, m.serial, func() {
		if !m.dead {
			run()
		}
	}})
}

// input queues a call of the Core, which is told whether more are waiting.
func (m *member) input(call func(more bool)) {
	if m.inbox = append(m.inbox, call); len(m.inbox) == 1 {
		m.at(max(m.now, m.freeAt), m.work)
	}
}

func (m *member) work() {
	began, before := time.Now(), m.core.topology()
	m.freeAt = m.now + inputCost
	m.inbox[0](len(m.inbox) > 1)
	if m.spent += time.Since(began); m.core.topology() != before {
		m.charge(applyCost, m.core.topology())
	}
	if m.inbox = m.inbox[1:]; len(m.inbox) > 0 {
		m.at(m.freeAt, m.work)
	}
	m.wake(&m.tickAt, m.core.TickEvery(), func() { m.input(func(bool) { m.core.Tick(m.now) }) })
}

// wake sets a timer, unless it is due sooner.
func (m *member) wake(timer *time.Duration, wait time.Duration, run func()) {
	if at := m.now + wait + time.Microsecond; *timer == 0 || at < *timer {
		*timer = at
		m.at(at, func() {
			if *timer == at {
				*timer = 0
				run()
			}
		})
	}
}

func (m *member) charge(each time.Duration, t *topology.Topology) {
	m.freeAt += each * time.Duration(len(t.Nodes))
}

func (m *member) Save(s State) error {
	if m.freeAt += syncCost; s.Snapshot.Topology != m.stored {
		m.stored = s.Snapshot.Topology
		m.charge(encodeCost, m.stored)
	}
	return nil
}

func (m *member) Applied(t *topology.Topology) {
	m.at(max(m.now, m.freeAt), func() {
		m.view = t
		m.machine.Observe(m.id, t)
		m.step()
	})
}

func (m *member) Finished(Ticket, error)               {}
func (m *member) Send(to topology.NodeID, msg Message) { m.post(m.byID[to], msg, true) }
func (m *member) SendTo(address string, msg Message)   { m.post(m.byAddress[address], msg, false) }

func weigh[T any](m *member, message T) {
	if m.sent++; m.weighing {
		data, err := json.Marshal(message)
		must(err)
		m.size += len(data)
	}
}

func (m *member) post(to *member, msg Message, inside bool) {
	m.freeAt += inputCost / 4
	leaves := m.freeAt
	if weigh(m, msg); msg.Snapshot != nil {
		cost := encodeCost * time.Duration(len(msg.Snapshot.Topology.Nodes))
		switch {
		case inside:
			m.freeAt += cost
			leaves = m.freeAt
		case m.callsEnd-leaves > callLimit*cost:
			return
		default:
			m.callsEnd = max(m.callsEnd, leaves) + cost
			leaves = m.callsEnd
		}
		m.snapshots++
	}
	to.at(leaves+wireDelay, func() {
		if !inside || msg.Cluster == to.view.Cluster {
			to.input(func(more bool) { to.receive(m.id, msg, more) })
		}
	})
}

func (m *member) receive(from topology.NodeID, msg Message, more bool) {
	t := m.core.topology()
	takes := msg.Step != nil && m.core.voter == nil && msg.Step.Base == t.Version && msg.Generation == t.Generation.ID
	next, known := m.steps[msg.Step]
	if takes && known {
		m.core.setClock(m.now)
		m.core.install(next)
		msg.Step = nil
	}
	if more {
		m.core.Gather(m.now, from, msg)
	} else {
		m.core.Receive(m.now, from, msg)
	}
	if step := msg.Step; takes && !known {
		m.steps[step] = m.core.state.Snapshot
	}
}

func (m *member) propose(changes ...topology.Change) {
	m.input(func(bool) { m.core.Propose(m.now, crowdTimeout, changes...) })
}

// step steps the shard machine. A replica is linked as soon as it follows.
func (m *member) step() {
	facts := shard.Facts{Lineage: "first", Links: m.links, SinceQuorum: m.now - m.core.LastQuorum()}
	effects, wait := m.machine.Step(m.now, facts)
	for _, effect := range effects {
		switch e := effect.(type) {
		case shard.Send:
			weigh(m, e.Message)
			to := m.byID[e.To]
			to.at(m.now+wireDelay, func() {
				to.machine.Receive(to.now, m.id, e.Message)
				to.step()
			})
		case shard.Propose:
			m.propose(e.Change)
		case shard.Follow:
			master := m.byID[e.Master]
			master.links = append(master.links, shard.Progress{Replica: m.view.Node(m.id).Member()})
		case shard.Lead:
			m.serving = true
		case shard.Halt:
			m.serving = false
		}
	}
	m.wake(&m.stepAt, wait, m.step)
}
