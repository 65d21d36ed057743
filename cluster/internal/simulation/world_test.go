package simulation

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"time"

	"shoal/cluster/internal/shard"
	"shoal/internal/topology"
	"shoal/slots"
)

const nodeTimeout = 2 * time.Second

// flaw is a safeguard that the simulated node ignores, to show that the checks
// notice.
type flaw int

const (
	sound flaw = iota
	noGate
	noLease
	noEpochCheck
	noEmptying
	noMoveGate
	noTargetHold
	resumeOnTrouble
	noComparison
	noCatchUp
	noTwinCheck
	noSetAside
	noDiskReport
	tasksTakeNoTime
	controlWaits
)

// world is a cluster, its network and its clock.
type world struct {
	rand   *rand.Rand
	now    time.Duration
	events events
	serial uint64

	nodes     []*node
	committed *topology.Topology
	promises  map[topology.ShardID]*promise
	// stormy makes messages get lost, repeated and badly delayed.
	stormy bool
	flaw   flaw

	committedAt time.Duration
	ledgers     [slotCount][keysPerSlot]ledger
	// keysVoid says that a shard's promise is void, and with it that of every slot which may pass through it.
	keysVoid     bool
	jobs         int
	pipes        map[topology.MigrationID]*pipe
	onMoveEffect func(*process) // may be nil

	trace     func(format string, args ...any) // may be nil
	violation error
	tally     tally
}

// tally counts what happened, to show that the runs are not idle.
type tally struct {
	writes, reads, promotions, handovers, setChanges, fullSyncs, emptySets, abandoned int
	moved, aborted, oldCopies, twins, losses, setAside                                int
}

// newWorld starts one shard for each group of names. The first of a group is its
// master, and the others have yet to sync.
func newWorld(seed uint64, config shard.Config, groups [][]string, voters []string) *world {
	w := &world{rand: rand.New(rand.NewPCG(seed, 0)), promises: map[topology.ShardID]*promise{}, pipes: map[topology.MigrationID]*pipe{}}
	for _, group := range groups {
		for _, name := range group {
			w.found(topology.NodeID(name), config)
			if name != group[0] {
				w.mustApply(topology.Replicate{Node: topology.NodeID(name), Master: topology.NodeID(group[0])})
			}
		}
	}
	w.committed.Voters = nil
	for _, name := range voters {
		w.mustApply(topology.Appoint{Node: topology.NodeID(name)})
	}
	for i, s := range w.committed.Shards {
		w.promises[s.ID] = &promise{}
		// A shard without slots has nothing to lose. These lie above those that move.
		slot := slots.Slot(slotCount + i)
		w.mustApply(topology.AddSlots{Node: s.Master, Slots: topology.SlotSet{{First: slot, Last: slot}}})
	}
	for _, n := range w.nodes {
		n.topo = w.committed
		n.backup = new(n.directory)
		n.start()
	}
	return w
}

func (w *world) found(id topology.NodeID, config shard.Config) {
	lone := topology.Lone(topology.ClusterID(id), topology.Node{ID: id, Shard: topology.ShardID("shard-" + id), Profile: topology.Profile{Level: topology.Spoken}}, 0)
	if w.committed == nil {
		w.committed = lone
	} else {
		w.mustApply(topology.Join{Node: lone.Nodes[0], Shard: lone.Shards[0]})
	}
	n := &node{world: w, id: id, index: len(w.nodes), config: config, clockRate: 1}
	n.lineage, n.stored.Lineage = "first", "first"
	w.nodes = append(w.nodes, n)
}

func (w *world) mustApply(change topology.Change) {
	next, err := w.committed.Apply(change)
	if err != nil {
		panic(err)
	}
	w.committed = next
}

func (w *world) node(id topology.NodeID) *node {
	for _, n := range w.nodes {
		if n.id == id {
			return n
		}
	}
	panic("no node " + id)
}

func (w *world) log(format string, args ...any) {
	if w.trace != nil {
		w.trace("%9.3fs %s", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) fail(format string, args ...any) {
	if w.violation == nil {
		w.violation = fmt.Errorf("at %v: "+format, append([]any{w.now}, args...)...)
	}
}

func (w *world) chance(p float64) bool { return w.rand.Float64() < p }

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.rand.Int64N(int64(d))) }

// latency is the time that a message or a write to a file takes.
func (w *world) latency() time.Duration {
	if w.stormy && w.chance(0.15) {
		return w.upTo(nodeTimeout)
	}
	return 100*time.Microsecond + w.upTo(time.Millisecond)
}

// copies is how many times a message arrives.
func (w *world) copies() int {
	if w.stormy && w.chance(0.3) {
		return 2 * w.rand.IntN(2)
	}
	return 1
}

type event struct {
	at     time.Duration
	serial uint64
	run    func()
}

type events []*event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || e[i].at == e[j].at && e[i].serial < e[j].serial
}
func (e *events) Push(x any) { *e = append(*e, x.(*event)) }
func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

func (w *world) after(d time.Duration, run func()) {
	w.serial++
	heap.Push(&w.events, &event{w.now + d, w.serial, run})
}

func (w *world) advance(d time.Duration) { w.advanceUntil(d, func() bool { return false }) }

// advanceUntil runs events until done, a violation or the limit.
func (w *world) advanceUntil(limit time.Duration, done func() bool) bool {
	end := w.now + limit
	for w.violation == nil {
		if done() {
			return true
		}
		if len(w.events) == 0 || w.events[0].at > end {
			w.now = end
			break
		}
		next := heap.Pop(&w.events).(*event)
		w.now = next.at
		next.run()
	}
	return false
}
