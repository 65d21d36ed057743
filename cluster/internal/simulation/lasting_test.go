package simulation

import (
	"testing"
	"time"

	"shoal/cluster/internal/shard"
)

func TestLastingFaultSeeds(t *testing.T) {
	if sum := runSeeds(t, runLastingFaultSeed, *seeds/4); *onlySeed == 0 && min(sum.writes, sum.promotions) == 0 {
		t.Errorf("some kind of event never happened: %+v", sum)
	}
}

func TestEverySafeguardAgainstALastingFaultIsMissedWhenSwitchedOff(t *testing.T) {
	for name, flaw := range map[string]flaw{"disk report": noDiskReport, "tasks aside": controlWaits} {
		t.Run(name, func(t *testing.T) { expectViolation(t, runLastingFaultSeed, flaw) })
	}
}

// runLastingFaultSeed gives one node of three a fault that never ends. The other two
// must take writes again within two node timeouts, and outlive the master's death.
func runLastingFaultSeed(seed uint64, flaw flaw, trace func(string, ...any)) *world {
	w := newWorld(seed, shard.Config{NodeTimeout: nodeTimeout}, [][]string{{"a", "b", "c"}}, []string{"a", "b", "c"})
	w.flaw, w.trace = flaw, trace
	w.runClient()
	w.advance(time.Second + w.upTo(time.Second))
	master := func() *node { return w.node(w.committed.Shards[0].Master) }
	expectWrites := func(after string) {
		if !w.takesWrite(w.committed.Shards[0].ID, 2*nodeTimeout) {
			w.fail("the shard takes no write for two node timeouts after %s", after)
		}
	}

	victim := w.nodes[w.rand.IntN(len(w.nodes))]
	if seed%2 == 0 {
		victim.breakDisk(w.chance(0.5))
		expectWrites("a disk has hung")
		return w
	}
	// The victim can change its role no more, but still has a vote to give.
	victim = w.nodes[1+w.rand.IntN(2)]
	victim.stalled[locks] = true
	for _, heir := range w.nodes[1:] {
		if heir != victim {
			heir.process.failover(shard.Orderly)
		}
	}
	w.advance(2 * nodeTimeout)
	expectWrites("a handover")
	master().kill()
	expectWrites("the master's death")
	return w
}
