package operator

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"shoal/internal/observe/status"
	"shoal/internal/operator/plan"
	"shoal/internal/topology"
	"shoal/slots"
)

// awaitOpenMoves waits out the jobs that are open, such as one that a killed run left.
func (o *Operator) awaitOpenMoves(ctx context.Context, c cluster) (cluster, error) {
	if err := c.needsMajority(); err != nil || len(c.Moves) == 0 {
		return c, err
	}
	for _, move := range c.Moves {
		if move.Kind == status.KeyByKey {
			return c, fmt.Errorf("slot %s is being moved key by key: let that end, or run valkey-cli --cluster fix %s", spell(move.Slots), c.seed)
		}
	}
	o.say("wait for the open move of slots %s to end", spell(c.Moves[0].Slots))
	if o.DryRun {
		return c, nil
	}
	return o.await(ctx, c, noJobs)
}

func noJobs(c cluster) error {
	if slices.ContainsFunc(c.Moves, func(m status.Move) bool { return m.Kind == status.WholeSlots }) {
		return errCopying
	}
	return nil
}

// transfer moves slots until they have the owners of a goal.
func (o *Operator) transfer(ctx context.Context, c cluster, goal *plan.Owners) (cluster, error) {
	moves := c.owners().MovesTo(goal)
	if len(moves) == 0 {
		return c, nil
	}
	var sources []int
	for _, move := range moves {
		for _, shard := range []int{move.From, move.To} {
			if master := &c.Shards[shard].Master; !master.Up() {
				return c, masterDown(master)
			}
		}
		if to := &c.Shards[move.To]; inSync(to) < o.replicasNeeded(ctx, &to.Master) {
			return c, fmt.Errorf("min-replicas-to-write would make %s refuse writes: give it a replica with add-node --replica-of, then run this again",
				to.Master.Address)
		}
		sources = append(sources, move.From)
	}
	slices.Sort(sources)
	load, err := o.measure(ctx, c, slices.Compact(sources))
	if err != nil {
		return c, err
	}
	total := 0
	for _, move := range moves {
		total += len(move.Slots)
		o.say("move %d slots (%s) with %d keys from %s to %s", len(move.Slots), spell(asSet(move.Slots)),
			sum(&load.keys, move.Slots), c.Shards[move.From].Master.Address, c.Shards[move.To].Master.Address)
	}
	if err := o.hasRoom(ctx, c, moves, &load.bytes); err != nil || o.DryRun {
		return c, err
	}
	if err := o.runMoves(ctx, c, moves, &load.bytes, o.Report.Start("Moving", int64(total), "slots")); err != nil {
		return c, err
	}
	return o.awaitAgreement(ctx, c)
}

func masterDown(master *status.Node) error {
	return fmt.Errorf("the master %s is down: bring it back or remove it first", master.Address)
}

func asSet(sorted []slots.Slot) topology.SlotSet {
	return slots.Ranges(func(slot slots.Slot) bool {
		_, found := slices.BinarySearch(sorted, slot)
		return found
	})
}

// spell names the first few ranges of a set.
func spell(set topology.SlotSet) string {
	const most = 4
	words := set[:min(most, len(set))].Strings()
	if len(set) > most {
		words = append(words, "...")
	}
	return strings.Join(words, ",")
}
