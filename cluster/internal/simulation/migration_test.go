package simulation

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"shoal/cluster/internal/shard"
	"shoal/internal/topology"
	"shoal/slots"
)

func TestMigrationSeeds(t *testing.T) {
	sum := runSeeds(t, runMigrationSeed, *seeds/2)
	if *onlySeed == 0 && min(sum.writes, sum.reads, sum.promotions, sum.handovers, sum.moved, sum.aborted) == 0 {
		t.Errorf("some kind of event never happened: %+v", sum)
	}
}

func TestEverySafeguardOfAMigrationIsMissedWhenSwitchedOff(t *testing.T) {
	for name, flaw := range map[string]flaw{
		"emptying": noEmptying, "gate": noMoveGate, "target's hold": noTargetHold, "source's hold": resumeOnTrouble,
	} {
		t.Run(name, func(t *testing.T) { expectViolation(t, runMigrationSeed, flaw) })
	}
}

// runMigrationSeed moves slots under clients, with faults that strike either side
// at the steps of a migration. Then it ends the faults, and expects every job to
// end, every copy to go and a last move to succeed.
func runMigrationSeed(seed uint64, flaw flaw, trace func(string, ...any)) *world {
	layout := []struct {
		groups [][]string
		voters []string
	}{
		{[][]string{{"a", "b"}, {"c", "d"}}, []string{"b", "c", "d"}},
		{[][]string{{"a", "b"}, {"c", "d"}, {"v"}}, []string{"v"}},
		{[][]string{{"a"}, {"c"}, {"e"}}, []string{"a", "c", "e"}},
	}[seed%3]
	w := newWorld(seed, shard.Config{NodeTimeout: nodeTimeout, Async: seed%11 == 0}, layout.groups, layout.voters)
	w.flaw, w.trace = flaw, trace
	w.commit(topology.AddSlots{Node: "a", Slots: allSlots})
	w.runKeyClient()
	w.advance(300 * time.Millisecond)
	strikes := 0
	w.onMoveEffect = func(p *process) {
		if strikes > 0 && w.chance(0.15) {
			strikes--
			w.after(w.upTo(5*time.Millisecond), func() { w.strike(p.node) })
		}
	}
	for range 12 {
		strikes = w.rand.IntN(3)
		w.migrateAtRandom()
		w.advance(w.upTo([]time.Duration{30 * time.Millisecond, 200 * time.Millisecond, 3 * time.Second}[w.rand.IntN(3)]))
	}
	w.onMoveEffect = nil
	w.recover()

	settled := func() bool {
		return w.isWhole() && len(w.committed.Migrations) == 0 &&
			!slices.ContainsFunc(w.committed.Shards, func(s topology.Shard) bool { return len(s.Leftover) > 0 })
	}
	if !w.advanceUntil(5*nodeTimeout, settled) {
		w.fail("the migrations did not recover: %+v", w.committed)
	}
	// A fault's late proposal may still abort one.
	for attempt, moved := 0, w.tally.moved; w.tally.moved == moved && w.violation == nil; attempt++ {
		if w.migrateAtRandom(); !w.advanceUntil(5*nodeTimeout, settled) || attempt == 5 {
			w.fail("the cluster did not recover: it moves no slots")
		}
	}
	for _, k := range keysOf(allSlots) {
		w.node(w.committed.Owner(k.slot).Master).process.keyCommand("get", k)
	}
	return w
}

// strike cancels a migration, or lets a fault hit n or another node.
func (w *world) strike(n *node) {
	switch open := w.committed.Migrations; {
	case len(open) > 0 && w.chance(0.2):
		w.commit(topology.AbortMigration{ID: open[0].ID, Cancelled: true})
		w.after(w.upTo(50*time.Millisecond), func() { w.migrate(open[0].Source.Shard, open[0].Target.Shard, open[0].Slots) })
	case w.chance(0.4):
		w.injectFault()
	default:
		w.injectFaultOn(n)
	}
}

func (w *world) migrateAtRandom() {
	first := slots.Slot(w.rand.IntN(slotCount))
	source := w.committed.Owner(first)
	others := slices.DeleteFunc(slices.Clone(w.committed.Shards), func(s topology.Shard) bool { return s.ID == source.ID })
	set := source.Slots.Intersect(allSlots).Intersect(topology.SlotSet{{First: first, Last: first + slots.Slot(w.rand.IntN(2))}})
	w.migrate(source.ID, others[w.rand.IntN(len(others))].ID, set)
}

func (w *world) migrate(from, to topology.ShardID, set topology.SlotSet) {
	w.jobs++
	w.commit(topology.OpenMigration{Migration: topology.Migration{
		ID: topology.MigrationID(strconv.Itoa(w.jobs)), Source: w.committed.Shard(from).Side(), Target: w.committed.Shard(to).Side(), Slots: set,
	}})
}

// runKeyClient sends each command to every node, so that it finds whichever would
// serve it. It hurries while slots move.
func (w *world) runKeyClient() {
	k, verb := key{slots.Slot(w.rand.IntN(slotCount)), w.rand.IntN(keysPerSlot)}, []string{"get", "set", "set", "del"}[w.rand.IntN(4)]
	for _, n := range w.nodes {
		if n.isRunning() {
			n.process.checkHidden()
			n.process.keyCommand(verb, k)
		}
	}
	pace := 120 * time.Millisecond
	if w.now-w.committedAt < 50*time.Millisecond {
		pace = 6 * time.Millisecond
	}
	w.after(w.upTo(pace), w.runKeyClient)
}

// runMigrationStep plays the steps of a transcript that move slot 0, and use its
// one key. Migrations are numbered from 1, and so are the key's writes.
func (s *script) runMigrationStep(verb string, args []string) (result string, known bool) {
	slot := topology.SlotSet{{}}
	last := args[len(args)-1]
	switch verb {
	case "shards": // shards a b | c d
		split := slices.Index(args, "|")
		s.start(shard.Config{NodeTimeout: nodeTimeout}, args[:split], args[split+1:])
		s.commit(topology.AddSlots{Node: topology.NodeID(args[0]), Slots: allSlots})
		s.advance(time.Second)
	case "migrate": // migrate to c
		s.migrate(s.committed.Owner(0).ID, s.committed.Node(topology.NodeID(last)).Shard, slot)
	case "cancel": // cancel 1
		s.commit(topology.AbortMigration{ID: topology.MigrationID(last), Cancelled: true})
	case "migration": // migration 1
		if ended := s.committed.EndedMigration(topology.MigrationID(last)); ended != nil {
			return strings.TrimSpace(fmt.Sprint(ended.Outcome, " ", ended.Reason)), true
		}
		return "open", true
	case "get", "set", "del": // get on a
		r := s.named(last).process.keyCommand(verb, key{})
		s.advance(instant)
		return r.outcome, true
	case "copy": // copy on c
		return strconv.FormatBool(s.named(last).process.contents(slot) != nil), true
	default:
		return "", false
	}
	return "", true
}
