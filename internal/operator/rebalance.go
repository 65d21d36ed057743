package operator

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"shoal/internal/observe/status"
	"shoal/internal/operator/plan"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
	"shoal/slots"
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
	return o.quiet(ctx, c)
}

func noSlots(address string) error {
	return fmt.Errorf("%s is not part of a cluster that has slots: form one with shoal cluster create", address)
}

// member finds the node that the user names by id, or by any address of it.
func (o *Operator) member(ctx context.Context, c cluster, name string) (int, *status.Node, error) {
	id := strings.ToLower(name)
	for _, node := range c.Nodes() {
		// A node that has gone may have left its address to a live one.
		if node.Address == remote.Bracketed(name) && (id == strings.ToLower(name) || node.Up()) {
			id = node.ID
		}
	}
	if !isID(id) {
		if !strings.Contains(name, ":") {
			return 0, nil, fmt.Errorf("%q is neither HOST:PORT nor a node's id, of which %d characters are enough", name, shortestID)
		}
		var err error
		if id, err = o.identify(ctx, name); err != nil {
			return 0, nil, err
		}
	}
	var matches []string
	for _, node := range c.Nodes() {
		if strings.HasPrefix(node.ID, id) {
			matches = append(matches, node.ID)
		}
	}
	switch len(matches) {
	case 0:
		return 0, nil, strangerError{name, c.seed}
	case 1:
		shard, node := c.find(matches[0])
		return shard, node, nil
	}
	return 0, nil, fmt.Errorf("%s begins several ids: name one of %s", name, strings.Join(matches, ", "))
}

type strangerError struct{ name, seed string }

func (e strangerError) Error() string { return e.name + " is not in the cluster of " + e.seed }

// shortestID is as much of an id as "shoal cluster status" shows.
const shortestID = 8

// isID reports whether a name is a node's id, or the start of one.
func isID(name string) bool {
	return len(name) >= shortestID && strings.Trim(name, "0123456789abcdefABCDEF") == ""
}

func parseSlots(text string) (topology.SlotSet, error) {
	var ranges []slots.Range
	for span := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
		last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
		if firstErr != nil || lastErr != nil || first > last || last >= slots.Count {
			return nil, fmt.Errorf("--slots takes slots from 0 to %d, as in 100-199 or 7,20-29, not %q", slots.Count-1, text)
		}
		ranges = append(ranges, slots.Range{First: slots.Slot(first), Last: slots.Slot(last)})
	}
	return topology.NewSlotSet(ranges...), nil
}
