package operator

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"shoal/internal/observe/status"
	"shoal/internal/topology"
	"shoal/internal/wire/remote"
	"shoal/slots"
)

// This file reads the nodes and the slots that a user names.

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
