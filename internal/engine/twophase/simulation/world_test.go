package simulation

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"shoal/internal/engine/twophase"
	"shoal/internal/topology"
)

// A shard is named by a letter of shardNames, and a key by one of keyNames. Each key is a slot.
const (
	shardNames = "hpqr"
	keyNames   = "abcdef"
)

func shardID(shard int) topology.ShardID { return topology.ShardID(shardNames[shard : shard+1]) }
func shardOf(id topology.ShardID) int    { return strings.Index(shardNames, string(id)) }

// flaw switches safeguards off: the machine's own, and those that its callers keep.
type flaw struct {
	off                                             twophase.Safeguard
	writesPassMarks, readsPassMarks, movesPassMarks bool
	earlyReadVote, voteWithoutLease, ungatedReply   bool
	snapshotWithoutLedger                           bool
}

var flaws = map[string]flaw{
	"gated-vote": {off: twophase.GatedVote}, "gated-outcome": {off: twophase.GatedOutcome}, "gated-done": {off: twophase.GatedDone},
	"held-locks": {off: twophase.HeldLocks}, "fence": {off: twophase.Fence}, "own-epoch": {off: twophase.OwnEpoch},
	"applied-once": {off: twophase.AppliedOnce}, "no-timeout": {off: twophase.NoTimeout},
	"marks-for-writes": {writesPassMarks: true}, "marks-for-reads": {readsPassMarks: true}, "marks-for-moves": {movesPassMarks: true},
	"readers-vote-last": {earlyReadVote: true}, "leased-vote": {voteWithoutLease: true}, "gated-reply": {ungatedReply: true},
	"ledger-in-snapshots": {snapshotWithoutLedger: true},
}

// view is one version of the topology.
type view struct {
	version int
	shards  [len(shardNames)]struct {
		epoch  uint64
		master *node // nil if there is no such shard
	}
	owners [len(keyNames)]int
}

func (v *view) keysOf(shard int) (keys keySet) {
	for key, owner := range v.owners {
		if owner == shard {
			keys |= 1 << key
		}
	}
	return keys
}

type world struct {
	rand  *rand.Rand
	flaw  flaw
	trace func(string, ...any)
	// patience is the machines'. The other timeouts follow from it.
	patience time.Duration
	// outcomesNeedNoLease takes away what otherwise covers for the check of the epoch in rule 5.
	outcomesNeedNoLease bool
	stormy              bool
	// slow has the kinds of message that are often late.
	slow []string
	// busyKeys is how many of the keys random clients use.
	busyKeys int
	// misdirected is the share of messages that go to a shard's deposed master, until that knows.
	misdirected float64
	deposed     [len(shardNames)]*node
	// onStep is told of each node that sends or takes a message.
	onStep func(*node)
	// intercept may take a message out of the network, along with how to send it.
	intercept func(kind string, send func()) bool

	now       time.Duration
	events    events
	serial    uint64
	committed view
	nodes     []*node
	moving    bool
	requests  []*request
	tally     tally
	violation error
}

type tally struct {
	commits, refusals, unknown, inherited, inquiries, promotions, fullSyncs, loadedRecords, moves, removals int
}

// newWorld deals the keys out to shards, whose replicas start in sync.
func newWorld(seed uint64, shards, nodesEach int, patience time.Duration) *world {
	w := &world{rand: rand.New(rand.NewPCG(seed, 0)), patience: patience}
	for key := range w.committed.owners {
		w.committed.owners[key] = key % shards
	}
	for shard := range shards {
		for index := range nodesEach {
			w.nodes = append(w.nodes, w.newNode(shard, index))
		}
		w.promote(w.nodes[shard*nodesEach])
	}
	w.tally = tally{}
	for _, n := range w.nodes {
		n.learn()
		w.after(0, n.tick)
	}
	w.advance(5 * time.Millisecond)
	return w
}

type event struct {
	at     time.Duration
	serial uint64
	run    func()
}

type events []event

func (e *events) Len() int { return len(*e) }
func (e *events) Less(i, j int) bool {
	a, b := &(*e)[i], &(*e)[j]
	return a.at < b.at || a.at == b.at && a.serial < b.serial
}
func (e *events) Swap(i, j int) { (*e)[i], (*e)[j] = (*e)[j], (*e)[i] }
func (e *events) Push(x any)    { *e = append(*e, x.(event)) }
func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

func (w *world) next() uint64 {
	w.serial++
	return w.serial
}

func (w *world) after(d time.Duration, run func()) {
	heap.Push(&w.events, event{w.now + d, w.next(), run})
}

func (w *world) advance(d time.Duration) {
	end := w.now + d
	for len(w.events) > 0 && w.events[0].at <= end {
		e := heap.Pop(&w.events).(event)
		w.now = e.at
		e.run()
	}
	w.now = end
}

func (w *world) advanceUntil(limit time.Duration, done func() bool) bool {
	for end := w.now + limit; !done(); w.advance(w.patience / 2) {
		if w.now > end {
			return false
		}
	}
	return true
}

func (w *world) chance(p float64) bool { return w.rand.Float64() < p }
func (w *world) upTo(d time.Duration) time.Duration {
	return time.Duration(w.rand.Int64N(int64(d) + 1))
}

func (w *world) latency() time.Duration {
	if w.stormy && w.chance(0.2) {
		return w.upTo(2 * w.patience)
	}
	return w.upTo(500 * time.Microsecond)
}

func (w *world) note(format string, args ...any) {
	if w.trace != nil {
		w.trace("%12v "+format, append([]any{w.now}, args...)...)
	}
}

func (w *world) fail(format string, args ...any) {
	if w.violation == nil {
		w.violation = fmt.Errorf(format, args...)
	}
}

func (w *world) members(shard int) []*node {
	return slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return n.shard != shard })
}

// send carries a message to a shard's master, as the sender knows it. In a storm it
// may be lost or go to another node of the shard, and a repeatable one may come again.
func (n *node) send(to int, kind string, id twophase.ID, repeatable bool, take func(*node)) {
	deliver := func() {
		peer, delay := n.view.shards[to].master, n.latency()
		if peer == nil || n.stormy && n.chance(0.1) {
			return
		}
		if deposed := n.deposed[to]; n.stormy && n.chance(0.2) {
			peer = pick(n.world, n.members(to))
		} else if deposed != nil && deposed.epoch != 0 && n.chance(n.misdirected) {
			peer = deposed
		}
		if slices.ContainsFunc(n.slow, func(slow string) bool { return strings.HasPrefix(kind, slow) }) && n.chance(0.5) {
			delay = n.upTo(3 * n.patience)
		}
		n.after(delay, func() {
			if peer.up {
				n.note("%s takes %s of %s from %s", peer.name, kind, id, n.name)
				take(peer)
				peer.step()
			}
		})
	}
	if n.intercept != nil && n.intercept(kind, deliver) {
		return
	}
	if deliver(); repeatable && n.stormy && n.chance(0.2) {
		n.after(n.upTo(3*n.patience), deliver)
	}
	n.step()
}

func (n *node) step() {
	if n.onStep != nil {
		n.onStep(n)
	}
}

func pick[T any](w *world, from []T) T { return from[w.rand.IntN(len(from))] }

// commitTopology makes a change, which each node hears of in its own time.
func (w *world) commitTopology(change func(*view)) {
	change(&w.committed)
	w.committed.version++
	for _, n := range w.nodes {
		w.after(w.latency(), n.hear)
	}
}

// promote begins an epoch with a member of the in-sync set, which is then the only one.
// The old master's lease ends at the last moment, and it is not told.
func (w *world) promote(heir *node) {
	w.note("%s is promoted", heir.name)
	w.tally.promotions++
	w.tally.inherited += len(heir.ledger.Records())
	for _, n := range w.members(heir.shard) {
		n.inSync = n == heir
	}
	w.deposed[heir.shard] = w.committed.shards[heir.shard].master
	heir.resign()
	w.commitTopology(func(v *view) {
		v.shards[heir.shard].epoch, v.shards[heir.shard].master = uint64(v.version+1), heir
	})
	heir.epoch, heir.released, heir.written = w.committed.shards[heir.shard].epoch, len(heir.log), [len(keyNames)]int{}
	heir.learn()
}

// remove takes a shard away if its master has no keys and no part in an attempt (rule 7).
func (w *world) remove(shard int) bool {
	master := w.committed.shards[shard].master
	if master == nil || !master.isCurrent() || w.committed.keysOf(shard) != 0 || !master.ledger.Empty() {
		return false
	}
	w.note("shard %s is removed", shardID(shard))
	w.tally.removals++
	w.commitTopology(func(v *view) { v.shards[shard].master = nil })
	for _, n := range w.members(shard) {
		n.crash()
	}
	return true
}

// move holds a key's slot at its owner, and sends it to another shard once no mark is on it.
// The log of each side passes its gate, and a change of master on either ends the move.
func (w *world) move(key, to int) {
	source, target := w.committed.shards[w.committed.owners[key]], w.committed.shards[to]
	if w.moving || target.master == nil || source == target {
		return
	}
	from, into, began := source.master, target.master, w.now
	w.moving, from.held = true, 1<<key
	from.giveUp(from.locks[key])
	var sent, stored int
	stages := []func() bool{
		func() bool {
			sent = len(from.log)
			return w.flaw.movesPassMarks || from.marks(1<<key) == 0
		},
		func() bool { return from.released >= sent },
		func() bool {
			into.append(nil, from.data.encode(1<<key))
			stored = len(into.log)
			return true
		},
		func() bool { return into.released >= stored },
	}
	var proceed func()
	proceed = func() {
		switch {
		case !from.isCurrent() || !into.isCurrent() || from.epoch != source.epoch || into.epoch != target.epoch, w.now-began > 5*w.patience:
		case len(stages) > 0:
			if stages[0]() {
				stages = stages[1:]
			}
			from.step()
			into.step()
			w.after(time.Millisecond, proceed)
			return
		default:
			w.note("%c moves to %s", keyNames[key], shardID(to))
			w.tally.moves++
			w.commitTopology(func(v *view) { v.owners[key] = to })
			from.learn()
		}
		w.moving, from.held = false, 0
	}
	proceed()
}
