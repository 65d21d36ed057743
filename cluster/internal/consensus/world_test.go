package consensus

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"shoal/internal/topology"
	"shoal/slots"
)

const nodeTimeout = time.Second

// world runs Cores on a virtual clock and network.
type world struct {
	t     *testing.T
	rng   *rand.Rand
	now   time.Duration
	nodes []*node
	wire  []packet
	// faulty makes the network lose, repeat and delay messages.
	faulty bool
	// saveTime is the longest that a node stands still in Save; the least is half.
	saveTime time.Duration
	// history holds each topology that any node has applied.
	history map[string]*topology.Topology
	// forks allows two of one version, and forked says that there have been.
	forks, forked bool
}

type packet struct {
	due      time.Duration
	from, to *node
	sender   topology.NodeID
	message  Message
	// inside marks a message that the bus carries only within one cluster.
	inside bool
}

type node struct {
	w        *world
	profile  topology.Profile
	disk     State
	diskFull bool
	// hangsFor is how long a Save takes to fail while the disk is full.
	hangsFor time.Duration
	core     *Core // nil while the node is down
	side     int   // nodes on different sides cannot talk
	results  map[Ticket]error
	// savedAt is when its last Save returns.
	savedAt time.Duration
}

func newWorld(t *testing.T, seed uint64, size int) *world {
	w := &world{t: t, rng: rand.New(rand.NewPCG(seed, 0)), history: map[string]*topology.Topology{}}
	for range size {
		w.add("")
	}
	return w
}

// newCluster returns masters that share the slots, then their replicas.
func newCluster(t *testing.T, seed uint64, masters, replicas int) *world {
	w := newWorld(t, seed, masters+replicas)
	for i, n := range w.nodes[:masters] {
		n.must(topology.AddSlots{Node: n.id(), Slots: span(i*slots.Count/masters, (i+1)*slots.Count/masters-1)})
	}
	for _, n := range w.nodes[1:] {
		n.meet(w.nodes[0])
	}
	w.settle(w.nodes...)
	for i, n := range w.nodes[masters:] {
		n.must(topology.Replicate{Node: n.id(), Master: w.nodes[i%masters].id()})
	}
	w.settle(w.nodes...)
	return w
}

func span(first, last int) topology.SlotSet {
	return topology.SlotSet{{First: slots.Slot(first), Last: slots.Slot(last)}}
}

func (w *world) add(zone string) *node {
	n := &node{w: w, results: map[Ticket]error{}}
	n.profile = topology.Profile{Level: topology.Spoken, IP: fmt.Sprint("10.0.0.", len(w.nodes)+1), Port: 6379, BusPort: 16379, Zone: zone}
	n.disk = NewState(w.rng, n.profile)
	w.nodes = append(w.nodes, n)
	n.start()
	return n
}

// start boots the node from what its disk would read back.
func (n *node) start() {
	var state State
	data, err := json.Marshal(n.disk)
	if err = errors.Join(err, json.Unmarshal(data, &state)); err == nil {
		n.core, err = New(Config{Profile: n.profile, NodeTimeout: nodeTimeout, Rand: n.w.rng}, state, n, n.w.now)
	}
	if err != nil {
		n.w.t.Fatal(err)
	}
	n.core.Configure(Settings{Profile: n.profile, NodeTimeout: nodeTimeout, MigrationBarrier: 1})
}

func (n *node) kill() {
	n.core = nil
	for _, other := range n.w.nodes {
		if other.core != nil && other.side == n.side {
			other.core.Refused(n.w.now, n.id())
		}
	}
}

func (n *node) id() topology.NodeID          { return n.disk.Self }
func (n *node) topology() *topology.Topology { return n.disk.Snapshot.Topology }
func (n *node) meet(other *node)             { n.core.Meet(n.w.now, other.profile.BusAddress()) }

func (n *node) propose(changes ...topology.Change) error {
	n.w.t.Helper()
	ticket := n.core.Propose(n.w.now, 2*nodeTimeout, changes...)
	n.w.until("the proposal ends", func() bool { _, ended := n.results[ticket]; return ended })
	return n.results[ticket]
}

func (n *node) must(changes ...topology.Change) {
	n.w.t.Helper()
	if err := n.propose(changes...); err != nil {
		n.w.t.Fatalf("%+v: %v", changes, err)
	}
}

func (n *node) Save(s State) error {
	if n.diskFull {
		n.savedAt, n.hangsFor = n.w.now+n.hangsFor, 0
		return errors.New("disk full")
	}
	n.disk = s
	if half := n.w.saveTime / 2; half > 0 {
		n.savedAt = n.w.now + half + time.Duration(n.w.rng.Int64N(int64(half)))
	}
	return nil
}

func (n *node) Finished(ticket Ticket, err error) { n.results[ticket] = err }

// Applied checks that no two nodes ever differ about one version.
func (n *node) Applied(t *topology.Topology) {
	key := fmt.Sprint(t.Cluster, t.Generation.ID, t.Version)
	if known, ok := n.w.history[key]; ok && !reflect.DeepEqual(known, t) {
		a, _ := json.Marshal(known)
		b, _ := json.Marshal(t)
		if n.w.forked = n.w.forked || string(a) != string(b); n.w.forked && !n.w.forks {
			n.w.t.Fatalf("two topologies of one version:\n%s\n%s", a, b)
		}
	}
	n.w.history[key] = t
}

func (n *node) Send(id topology.NodeID, m Message) {
	n.post(m, true, func(to *node) bool { return to.id() == id })
}

func (n *node) SendTo(address string, m Message) {
	n.post(m, false, func(to *node) bool { return to.profile.BusAddress() == address })
}

func (n *node) post(m Message, inside bool, is func(*node) bool) {
	w := n.w
	i := slices.IndexFunc(w.nodes, is)
	if i < 0 {
		return
	}
	copies, delay := 1, time.Millisecond
	if w.faulty {
		copies, delay = []int{0, 1, 1, 1, 1, 1, 1, 1, 1, 2}[w.rng.IntN(10)], 60*time.Millisecond
	}
	for range copies {
		w.wire = append(w.wire, packet{max(w.now, n.savedAt) + time.Duration(w.rng.Int64N(int64(delay))), n, w.nodes[i], n.id(), m, inside})
	}
}

const moment = 4 * time.Millisecond

func (w *world) advance() {
	w.now += moment
	wire := w.wire
	w.wire = nil
	for _, p := range wire {
		switch t := p.to.topology(); {
		case max(p.due, p.to.savedAt) > w.now:
			w.wire = append(w.wire, p)
		case p.to.side != p.from.side:
		case p.to.core == nil:
			if p.inside && p.from.core != nil && p.from.core.comparison != nil && p.from.savedAt <= w.now {
				p.from.core.Refused(w.now, p.to.id())
			}
		case p.inside && (p.message.Cluster != t.Cluster || t.IsForgotten(p.sender)):
		case w.faulty && w.rng.IntN(2) == 0:
			p.to.core.Gather(w.now, p.sender, p.message)
		default:
			p.to.core.Receive(w.now, p.sender, p.message)
		}
	}
	for i, n := range w.nodes {
		if n.core != nil && n.savedAt <= w.now && (w.now+time.Duration(i)*moment)%n.core.TickEvery().Truncate(TickInterval) == 0 {
			n.core.Tick(w.now)
		}
	}
}

func (w *world) run(d time.Duration) {
	for end := w.now + d; w.now < end; {
		w.advance()
	}
}

// until runs the world until a condition holds, and returns how long that took.
func (w *world) until(what string, holds func() bool) time.Duration {
	w.t.Helper()
	start := w.now
	for !holds() {
		if w.advance(); w.now > start+30*time.Second {
			for i, n := range w.nodes {
				t := n.topology()
				w.t.Logf("node %d %.4s up=%t cluster=%.4s/%.4s version=%d nodes=%d voters=%v joining=%v", i, n.id(), n.core != nil,
					t.Cluster, t.Generation.ID, t.Version, len(t.Nodes), raftIDs(t), n.disk.Joining)
			}
			w.t.Fatalf("timed out waiting until %s", what)
		}
	}
	return w.now - start
}

// settle waits until the nodes are all of one cluster and its voters are placed.
func (w *world) settle(nodes ...*node) {
	w.t.Helper()
	w.until("the nodes agree", func() bool {
		t := nodes[0].topology()
		present := func(topology.NodeID) topology.Health { return topology.Present }
		return len(t.Nodes) == len(nodes) && t.NextVoterChange("", present) == nil && !slices.ContainsFunc(nodes, func(n *node) bool {
			return n.topology().Cluster != t.Cluster || n.topology().Version != t.Version || n.core.Leader() == "" || t.Node(n.id()).Failed ||
				t.RaftID(n.id()) != 0 && (n.core.voter == nil || n.core.resigned == t.RaftID(n.id()))
		})
	})
}

func (w *world) leader() *node {
	w.t.Helper()
	var leader *node
	w.until("there is a leader", func() bool {
		for _, n := range w.nodes {
			if n.core != nil && n.core.leader != nil {
				leader = n
			}
		}
		return leader != nil
	})
	return leader
}

func (w *world) without(gone ...*node) []*node {
	return slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return slices.Contains(gone, n) })
}

// seeds runs a test once for each of n seeds, which name the subtests.
func seeds(t *testing.T, n uint64, test func(t *testing.T, seed uint64)) {
	for seed := range n {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, seed) })
	}
}
