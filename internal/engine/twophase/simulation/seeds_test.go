package simulation

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	onlySeed = flag.Uint64("seed", 0, "replay this seed, with its log")
	seeds    = flag.Uint64("seeds", 600, "how many seeds to run")
	first    = flag.Uint64("from", 1, "the first of them")
)

func TestSeeds(t *testing.T) {
	if *onlySeed != 0 {
		if w := runSeed(*onlySeed, flaw{}, t.Logf); w.violation != nil {
			t.Fatal(w.violation)
		}
		return
	}
	var sum tally
	for seed := *first; seed < *first+*seeds; seed++ {
		w := runSeed(seed, flaw{}, nil)
		if w.violation != nil {
			t.Errorf("replay with -seed %d: %v", seed, w.violation)
		}
		for i, count := range sum.counts() {
			*count += *w.tally.counts()[i]
		}
	}
	if t.Logf("%d seeds: %+v", *seeds, sum); slices.ContainsFunc(sum.counts(), func(count *int) bool { return *count == 0 }) {
		t.Error("some kind of event never happened")
	}
}

func (t *tally) counts() []*int {
	return []*int{&t.commits, &t.refusals, &t.unknown, &t.inherited, &t.inquiries, &t.promotions, &t.fullSyncs, &t.loadedRecords, &t.moves, &t.removals}
}

func TestEverySafeguardIsMissedWhenSwitchedOff(t *testing.T) {
	for name, flaw := range flaws {
		if flaw.voteWithoutLease { // Its sequence is too rare for a few thousand seeds. The transcript deposed-reader has it.
			continue
		}
		t.Run(name, func(t *testing.T) {
			for seed := uint64(1); seed <= 2000; seed++ {
				if w := runSeed(seed, flaw, nil); w.brokePromise() {
					t.Logf("seed %d: %v", seed, w.violation)
					return
				}
			}
			t.Error("no seed broke a promise")
		})
	}
}

// brokePromise leaves out a cluster that is only stuck.
func (w *world) brokePromise() bool {
	return w.violation != nil && !strings.Contains(w.violation.Error(), "come to rest")
}

func TestASeedReplays(t *testing.T) {
	var logs [2]strings.Builder
	for i := range logs {
		runSeed(7, flaw{}, func(format string, args ...any) { fmt.Fprintf(&logs[i], format+"\n", args...) })
	}
	if logs[0].Len() == 0 || logs[0].String() != logs[1].String() {
		t.Errorf("two runs differ:\n%s\n%s", &logs[0], &logs[1])
	}
}

func (w *world) switchOff(f flaw) {
	w.flaw = f
	for _, n := range w.nodes {
		n.machine.Off = f.off
	}
}

// runSeed puts a cluster under clients and random faults. Some faults come right after a
// message or a stage of a move, on the shard that took that step.
func runSeed(seed uint64, f flaw, trace func(string, ...any)) *world {
	const requests = 100
	patience := []time.Duration{4 * time.Millisecond, 10 * time.Millisecond, 30 * time.Millisecond}[seed%3]
	w := newWorld(seed, 3+int(seed%2), 2+int(seed%5/4), patience)
	w.switchOff(f)
	w.trace, w.outcomesNeedNoLease = trace, seed%7 < 3
	// Each seed has its own mix, since a rare sequence needs some faults to be common and the others to stay away.
	w.slow = pick(w, [][]string{nil, {"steps", "prepare"}, {"steps", "prepare"}, {"vote"}, {"commit"}, {"commit", "done"}})
	w.misdirected, w.busyKeys = pick(w, []float64{0, 0.5, 0.5}), pick(w, []int{3, len(keyNames)})
	rate, onlyDepose := pick(w, []float64{0.01, 0.03, 0.1}), w.chance(0.25)
	strike := w.strike
	if onlyDepose {
		strike = func(n *node) { w.depose(n.shard) }
	}
	w.onStep = func(n *node) {
		if w.chance(rate) {
			w.after(w.upTo(300*time.Microsecond), func() { strike(n) })
		}
	}
	for range requests {
		if w.chance(0.2) {
			strike(pick(w, w.nodes))
		}
		w.runClient(w.rand.IntN(w.busyKeys))
		w.advance(w.upTo(pick(w, []time.Duration{time.Millisecond, 3 * time.Millisecond, patience})))
	}
	w.finish()
	return w
}

// runClient sends a request on a key and up to two others, mostly to the first one's master.
func (w *world) runClient(key int) {
	if w.onStep == nil || len(w.requests) >= math.MaxUint8-1 { // A request's number is a byte.
		return
	}
	r := &request{stepwise: w.chance(0.4)}
	for _, key := range []int{key, w.rand.IntN(w.busyKeys), w.rand.IntN(w.busyKeys)}[:pick(w, []int{1, 1, 2, 3})] {
		if r.keys |= 1 << key; w.chance(0.6) {
			r.writes |= 1 << key
		}
	}
	n := w.committed.shards[w.committed.owners[key]].master
	if w.chance(0.15) {
		n = pick(w, w.nodes)
	}
	n.submit(r)
}

// strike brings a fault on a node, or on its shard.
func (w *world) strike(n *node) {
	if w.onStep == nil || w.committed.shards[n.shard].master == nil {
		return
	}
	other := pick(w, w.members(n.shard))
	switch w.rand.IntN(16) {
	case 0:
		w.failOver(n.shard)
	case 1, 2:
		w.depose(n.shard)
	case 3:
		n.crash()
		w.after(w.upTo(w.patience), func() { w.replaceDead(n.shard) })
		w.after(w.upTo(2*w.patience), func() { n.start(); w.replaceDead(n.shard) })
	case 4, 5:
		w.forSomeTime("is stalled", other, func(n *node) *bool { return &n.stalled })
		if w.chance(0.5) {
			w.after(w.upTo(w.patience), func() { w.failOver(n.shard) })
		}
	case 6:
		other.evict()
	case 7:
		w.forSomeTime("is blind", n, func(n *node) *bool { return &n.blind })
	case 8:
		w.forSomeTime("has no lease", n, func(n *node) *bool { return &n.unleased })
	case 9:
		w.forSomeTime("is paused", n, func(n *node) *bool { return &n.paused })
	case 10:
		n.giveUp(pick(w, n.locks[:]))
	case 11:
		if other.needsFullSync = true; n.up {
			n.base = n.cut()
		}
	case 12, 13:
		w.stormy = !w.stormy
		w.note("storm: %v", w.stormy)
	case 14, 15:
		if n.shard != len(shardNames)-1 || !w.remove(n.shard) { // three shards stay
			w.move(w.rand.IntN(len(keyNames)), w.rand.IntN(len(shardNames)))
		}
	}
}

// depose fails a shard over, while the old master lives on. The clients that waited come back to the new one.
func (w *world) depose(shard int) {
	old := w.committed.shards[shard].master
	if w.failOver(shard); old == w.committed.shards[shard].master {
		return
	}
	w.forSomeTime("is blind", old, func(n *node) *bool { return &n.blind })
	for key := range w.committed.keysOf(shard).all() {
		w.after(w.upTo(w.patience/2), func() { w.runClient(key) })
	}
}

func (w *world) forSomeTime(what string, n *node, state func(*node) *bool) {
	set := func(on bool) {
		w.note("%s %s: %v", n.name, what, on)
		*state(n) = on
		n.lead()
	}
	set(true)
	w.after(w.upTo(pick(w, []time.Duration{2 * w.patience, 2 * w.timeout()})), func() { set(false) })
}

// failOver promotes a member of the in-sync set, if one runs. That is the master itself only after its restart.
func (w *world) failOver(shard int) {
	heirs := slices.DeleteFunc(w.members(shard), func(n *node) bool { return !n.up || !n.inSync || n.isCurrent() })
	if len(heirs) > 0 && w.committed.shards[shard].master != nil {
		w.promote(pick(w, heirs))
	}
}

func (w *world) replaceDead(shard int) {
	if master := w.committed.shards[shard].master; master != nil && !master.isCurrent() {
		w.failOver(shard)
	}
}
