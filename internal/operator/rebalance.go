package operator

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"shoal/internal/operator/plan"
)

// Rebalance evens out the masters, those without slots too, by "slots", "keys" or "memory".
func (o *Operator) Rebalance(ctx context.Context, address, by string) error {
	if by = strings.ToLower(by); !slices.Contains([]string{"slots", "keys", "memory"}, by) {
		return fmt.Errorf("--by takes slots, keys or memory, not %q", by)
	}
	c, err := o.openForMoves(ctx, address)
	if err != nil {
		return err
	}
	for i := range c.Shards {
		if master := &c.Shards[i].Master; !master.Up() {
			return masterDown(master)
		}
	}
	goal := c.owners().Even(len(c.Shards))
	if by != "slots" {
		load, err := o.measure(ctx, c, c.serving(plan.Nobody))
		if err != nil {
			return err
		}
		weights := &load.keys
		if by == "memory" {
			weights = &load.bytes
		}
		goal = c.owners().Level(len(c.Shards), weights)
	}
	if *goal == *c.owners() {
		o.Report.Say("The masters are already balanced by %s.", by)
		return nil
	}
	if _, err := o.transfer(ctx, c, goal); err != nil || o.DryRun {
		return err
	}
	o.Report.Say("The masters are balanced by %s.", by)
	return nil
}

// Move gives slots, written as in "0-99,200", to a master named by address or id.
func (o *Operator) Move(ctx context.Context, address, ranges, to string) error {
	set, err := parseSlots(ranges)
	if err != nil {
		return err
	}
	c, err := o.openForMoves(ctx, address)
	if err != nil {
		return err
	}
	shard, node, err := o.member(ctx, c, to)
	if err != nil {
		return err
	}
	if master := &c.Shards[shard].Master; node != master {
		return fmt.Errorf("%s is a replica: name its master, %s", node.Address, master.Address)
	}
	if unowned := set.Intersect(c.Unowned); len(unowned) > 0 {
		return fmt.Errorf("slots %s have no owner to move them from: give them one with CLUSTER ADDSLOTSRANGE", spell(unowned))
	}
	goal := c.owners()
	for _, span := range set {
		for slot := range span.All() {
			goal[slot] = shard
		}
	}
	if _, err := o.transfer(ctx, c, goal); err != nil || o.DryRun && *goal != *c.owners() {
		return err
	}
	o.Report.Say("Slots %s are on %s.", spell(set), node.Address)
	return nil
}

func (o *Operator) openForMoves(ctx context.Context, address string) (cluster, error) {
	c, _, err := o.open(ctx, address)
	if err != nil {
		return c, err
	}
	if !c.hasSlots() {
		return c, noSlots(address)
	}
	if c.Sentinel != "" {
		return c, c.oneShard("slots cannot move")
	}
	return o.awaitOpenMoves(ctx, c)
}

func noSlots(address string) error {
	return fmt.Errorf("%s is not part of a cluster that has slots: form one with shoal cluster create", address)
}
