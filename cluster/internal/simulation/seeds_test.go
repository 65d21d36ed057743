package simulation

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"shoal/cluster/internal/shard"
	"shoal/internal/topology"
)

var (
	onlySeed = flag.Uint64("seed", 0, "replay this seed, with its log")
	seeds    = flag.Uint64("seeds", 400, "how many seeds to run")
	first    = flag.Uint64("from", 1, "the first of them")
)

// A scenario plays one seed.
type scenario func(seed uint64, flaw flaw, trace func(string, ...any)) *world

func TestSeeds(t *testing.T) {
	sum := runSeeds(t, runSeed, *seeds)
	if *onlySeed == 0 && min(sum.writes, sum.reads, sum.promotions, sum.handovers, sum.setChanges, sum.fullSyncs, sum.emptySets, sum.abandoned,
		sum.oldCopies, sum.twins, sum.losses, sum.setAside) == 0 {
		t.Errorf("some kind of event never happened: %+v", sum)
	}
}

func runSeeds(t *testing.T, run scenario, count uint64) (sum tally) {
	if *onlySeed != 0 {
		if w := run(*onlySeed, sound, t.Logf); w.violation != nil {
			t.Fatal(w.violation)
		}
		return sum
	}
	for seed := *first; seed < *first+count; seed++ {
		w := run(seed, sound, nil)
		if w.violation != nil {
			t.Errorf("replay with -seed %d: %v", seed, w.violation)
		}
		sum.add(w.tally)
	}
	t.Logf("%d seeds: %+v", count, sum)
	return sum
}

func (t *tally) add(other tally) {
	t.writes += other.writes
	t.reads += other.reads
	t.promotions += other.promotions
	t.handovers += other.handovers
	t.setChanges += other.setChanges
	t.fullSyncs += other.fullSyncs
	t.emptySets += other.emptySets
	t.abandoned += other.abandoned
	t.moved += other.moved
	t.aborted += other.aborted
	t.oldCopies += other.oldCopies
	t.twins += other.twins
	t.losses += other.losses
	t.setAside += other.setAside
}

func TestEverySafeguardIsMissedWhenSwitchedOff(t *testing.T) {
	for name, flaw := range map[string]flaw{
		"gate": noGate, "lease": noLease, "epoch check": noEpochCheck, "comparison of logs": noComparison, "catching up": noCatchUp,
		"refusal of twins": noTwinCheck, "setting aside": noSetAside, "waiting for tasks": tasksTakeNoTime,
	} {
		t.Run(name, func(t *testing.T) { expectViolation(t, runSeed, flaw) })
	}
}

func expectViolation(t *testing.T, run scenario, flaw flaw) {
	for seed := uint64(1); seed <= 2000; seed++ {
		if w := run(seed, flaw, nil); w.violation != nil && !strings.Contains(w.violation.Error(), "recover") {
			t.Logf("seed %d: %v", seed, w.violation)
			return
		}
	}
	t.Error("no seed broke a promise")
}

func TestASeedReplays(t *testing.T) {
	var logs [2]strings.Builder
	for i := range logs {
		runSeed(7, sound, func(format string, args ...any) { fmt.Fprintf(&logs[i], format+"\n", args...) })
	}
	if logs[0].Len() == 0 || logs[0].String() != logs[1].String() {
		t.Errorf("two runs differ:\n%s\n%s", &logs[0], &logs[1])
	}
}

var layouts = []struct {
	groups [][]string
	voters []string
}{
	{[][]string{{"a", "b", "c"}}, []string{"a", "b", "c"}},
	{[][]string{{"a", "b"}, {"v"}}, []string{"a", "b", "v"}},
	{[][]string{{"a", "b", "c"}, {"v"}}, []string{"v"}},
	{[][]string{{"a", "b"}, {"c", "d"}}, []string{"b", "c", "d"}},
	{[][]string{{"a", "b", "c"}, {"d", "e"}}, []string{"a", "b", "c", "d", "e"}},
}

// runSeed puts a cluster under clients and random faults, then ends the faults
// and expects it to recover.
func runSeed(seed uint64, flaw flaw, trace func(string, ...any)) *world {
	layout := layouts[seed%uint64(len(layouts))]
	config := shard.Config{NodeTimeout: nodeTimeout, Async: seed%11 == 0}
	if seed%13 == 0 {
		config.MinReplicas = 1
	}
	w := newWorld(seed, config, layout.groups, layout.voters)
	w.flaw, w.trace = flaw, trace
	for _, n := range w.nodes {
		n.clockRate = 0.96 + 0.08*w.rand.Float64()
	}
	w.runClient()
	w.advance(w.upTo(300 * time.Millisecond))
	for range 14 {
		if seed%7 == 0 { // nodes may then disagree on who is preferred
			w.announce(w.nodes[w.rand.IntN(len(w.nodes))], topology.Priority(1+w.rand.IntN(3)))
		}
		w.injectFault()
		// Faults come in bursts, to land inside each other's windows.
		w.advance(w.upTo([]time.Duration{3 * time.Millisecond, 200 * time.Millisecond, time.Second, 3 * time.Second}[w.rand.IntN(4)]))
	}
	if seed%3 == 0 { // last, since nothing is promised after it
		w.forceOutsider()
	}
	w.recover()
	w.checkWritable()
	return w
}

// forceOutsider is an operator who promotes a replica that has fallen behind.
func (w *world) forceOutsider() {
	n := w.node(w.replicasOf(w.nodes[0])[0].ID)
	n.stalled[stream] = true
	w.advance(2 * nodeTimeout)
	if p := n.process; p != nil {
		p.after(0, func() { p.failover(shard.Force) })
	}
}

func (w *world) recover() {
	w.endFaults()
	w.advance(2 * nodeTimeout) // for what is still in flight
	w.endFaults()
	if !w.advanceUntil(15*nodeTimeout, w.isWhole) {
		w.fail("the cluster did not recover: %+v", w.committed.Shards)
	}
}

func (w *world) runClient() {
	if p := w.nodes[w.rand.IntN(len(w.nodes))].process; p != nil {
		value := w.rand.IntN(2) * int(w.serial)
		p.after(0, func() { p.command(value) })
	}
	w.after(w.upTo(60*time.Millisecond), w.runClient)
}

func (w *world) injectFault() {
	n := w.nodes[w.rand.IntN(len(w.nodes))]
	if w.chance(0.3) {
		n = w.node(w.committed.ShardOf(n.id).Master)
	}
	w.injectFaultOn(n)
}

func (w *world) injectFaultOn(n *node) {
	p := n.process
	if p == nil {
		n.start()
		return
	}
	switch w.rand.IntN(19) {
	case 0, 1:
		w.crash(n)
	case 2:
		w.log("%s freezes", n.id)
		p.frozen = true
		w.after(w.upTo(2*nodeTimeout), p.thaw)
	case 3:
		w.cutOff(n)
	case 4, 5:
		if other := w.nodes[w.rand.IntN(len(w.nodes))]; other != n {
			w.log("%s stops hearing %s", n.id, other.id)
			n.deafTo[other.index] = true
			w.after(w.upTo(3*nodeTimeout), func() { n.deafTo[other.index] = n.displaced })
		}
	case 6:
		w.stormy = !w.stormy
		w.log("storm: %v", w.stormy)
	case 7, 8, 9:
		what, flags := w.rand.IntN(int(kindsOfTraffic)), &n.stalled
		if w.chance(0.2) {
			flags = &n.losing
		}
		flags[what] = true
		w.log("%s stalls %v and loses %v", n.id, n.stalled, n.losing)
		w.after(w.upTo(3*nodeTimeout), func() { flags[what] = false })
	case 10, 11:
		w.log("%s loses its link", n.id)
		p.needsFullSync = w.chance(0.5)
		p.after(0, p.hangUp)
	case 12:
		w.log("%s gets CLUSTER FAILOVER", n.id)
		p.after(0, func() { p.failover(shard.Orderly) })
	case 13:
		p.after(0, p.terminate)
	case 14:
		n.copyDirectory()
	case 15:
		w.log("the shard of %s crashes", n.id)
		for _, other := range w.nodes {
			if other.process != nil && w.committed.ShardOf(other.id) == w.committed.ShardOf(n.id) {
				w.crash(other)
			}
		}
	case 16:
		n.breakDisk(w.chance(0.5))
		w.after(w.upTo(4*nodeTimeout), n.mendDisk)
	case 17:
		if w.chance(0.5) {
			w.cutOff(n)
		}
		w.after(w.upTo(nodeTimeout), func() {
			if n.process != nil && !n.displaced {
				n.startTwin()
			}
		})
	case 18:
		n.kill()
		n.restoreDirectory()
		n.start()
	}
}

func (w *world) cutOff(n *node) {
	w.log("%s is cut off", n.id)
	for _, other := range w.nodes {
		n.deafTo[other.index], other.deafTo[n.index] = n != other, n != other
	}
	w.after(w.upTo(3*nodeTimeout), w.heal)
}

func (w *world) crash(n *node) {
	n.dark = w.chance(0.2)
	n.kill()
	if w.chance(0.2) {
		n.restoreDirectory()
	}
	if w.chance(0.3) {
		n.loseLog(w.rand.IntN(2) * w.rand.IntN(len(n.file)+1))
	}
	w.after(w.upTo([]time.Duration{time.Millisecond, time.Second, 2 * nodeTimeout}[w.rand.IntN(3)]), func() {
		if n.process == nil && !n.displaced {
			n.start()
		}
	})
}

func (p *process) failover(mode shard.Mode) {
	p.machine.Failover(p.clock(), mode)
	p.step()
}

// terminate is SIGTERM.
func (p *process) terminate() {
	p.log("%s gets SIGTERM", p.id)
	p.machine.Leave()
	p.step()
	p.after(nodeTimeout, p.kill)
}

func (w *world) heal() {
	w.log("the network heals")
	for _, n := range w.nodes {
		clear(n.deafTo[:])
	}
}

func (w *world) endFaults() {
	w.heal()
	w.stormy = false
	for _, n := range w.nodes {
		n.mendDisk()
		clear(n.stalled[:])
		clear(n.losing[:])
		if n.process == nil {
			n.start()
		}
		n.process.thaw()
	}
}

// isWhole reports whether every node knows the topology, every master serves and
// every replica is in sync.
func (w *world) isWhole() bool {
	for _, n := range w.nodes {
		p := n.process
		if p == nil || p.view != w.committed || !p.machine.Status().InSync {
			return false
		}
		if w.committed.IsMaster(n.id) {
			if p.refusal() != "" || p.paused || len(p.facts.Links) < len(w.replicasOf(n)) {
				return false
			}
		} else if p.refusal() != "MOVED" {
			return false
		}
	}
	return true
}

func (w *world) replicasOf(n *node) []*topology.Node {
	return w.committed.Replicas(w.committed.ShardOf(n.id))
}

func (w *world) checkWritable() {
	for _, s := range w.committed.Shards {
		if n := w.node(s.Master); len(w.replicasOf(n)) >= n.config.MinReplicas && !w.takesWrite(s.ID, 5*nodeTimeout) {
			w.fail("%s did not recover: it takes no write", s.ID)
		}
	}
}

// takesWrite reports whether a client that follows the shard's master gets a write
// acknowledged within the limit.
func (w *world) takesWrite(id topology.ShardID, limit time.Duration) bool {
	var last *request
	var asked *process
	return w.advanceUntil(limit, func() bool {
		master := w.node(w.committed.Shard(id).Master).process
		if master != nil && (master != asked || last.outcome != "held" && last.outcome != "OK") {
			last, asked = master.command(1), master
		}
		return last != nil && last.outcome == "OK"
	})
}
