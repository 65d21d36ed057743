package status

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"shoal/internal/topology"
)

// mostEvents is the length of a timeline.
const mostEvents = 200

// Event is something that happened to the cluster.
type Event struct {
	Time time.Time `json:"time"`
	// Kind is a fixed name, for programs.
	Kind string `json:"kind"`
	// What and Why are sentences of one line each.
	What string `json:"what"`
	Why  string `json:"why,omitempty"`
}

// timeline words the record in the reply of CLUSTER TOPOLOGY.
func (r *Report) timeline(encoded string) []Event {
	events := []Event{}
	var reply topology.Report
	if json.Unmarshal([]byte(encoded), &reply) != nil || reply.Topology == nil {
		return events
	}
	name := r.namer(reply.Topology)
	moved := func(m topology.Migration) string { return route(m.Slots, name(m.Source.Master), name(m.Target.Master)) }
	add := func(at int64, kind, what, why string) {
		why = topology.SpellNodes(why, name)
		if why != "" {
			why = strings.ToUpper(why[:1]) + strings.TrimSuffix(why[1:], ".") + "."
		}
		events = append(events, Event{time.UnixMilli(at), kind, plain(what + "."), plain(why)})
	}
	for _, e := range reply.Topology.Events {
		if what, why := describeEvent(e); what != "" {
			add(e.At, string(e.Kind), what, why)
		}
	}
	for _, m := range reply.Topology.Migrations {
		add(m.Opened, "moving", "Began to move "+moved(m), "")
	}
	for _, m := range reply.Topology.Ended {
		at := cmp.Or(m.Ended, m.Opened)
		switch m.Outcome {
		case topology.Moved:
			took := time.Duration(max(0, at-m.Opened)) * time.Millisecond
			add(at, "moved", "Moved "+moved(m.Migration), fmt.Sprintf("an operator asked for it. It took %v, with a pause of %v", took, time.Duration(m.PauseMillis)*time.Millisecond))
		case topology.Cancelled:
			add(at, "move-cancelled", "Cancelled the move of "+moved(m.Migration), m.Reason)
		case topology.Failed:
			add(at, "move-failed", "Failed to move "+moved(m.Migration), m.Reason)
		}
	}
	slices.Reverse(events)
	slices.SortStableFunc(events, func(a, b Event) int { return b.Time.Compare(a.Time) })
	return events[:min(len(events), mostEvents)]
}

// describeEvent returns nothing for a kind from a newer release.
func describeEvent(e topology.Event) (what, why string) {
	switch e.Kind {
	case topology.FailedOver:
		if e.Node == e.From {
			return e.Node + " is master again", e.Reason
		}
		return e.Node + " took over from " + e.From, e.Reason
	case topology.TookOver:
		return e.Node + " started a new generation of voters", "an operator ordered a takeover, and no majority answered"
	case topology.Reassigned:
		return "Moved " + route(e.Slots, e.From, e.Node), "an operator moved them key by key"
	case topology.Adopted:
		return e.Node + " left the shard of " + e.From + " for another", "that shard had no live replica"
	case topology.Silent:
		return e.Node + " is marked as failed", "it was silent for the node timeout"
	case topology.Returned:
		return e.Node + " is back", ""
	case topology.Joined:
		return e.Node + " joined", ""
	case topology.Removed:
		return e.Node + " was removed", ""
	}
	return "", ""
}

// namer returns what gives a node's address, also for one of the last that have left.
func (r *Report) namer(t *topology.Topology) func(topology.NodeID) string {
	removed := map[topology.NodeID]string{}
	for _, e := range t.Events {
		if e.ID != "" && t.Node(e.ID) == nil {
			removed[e.ID] = e.Node
		}
	}
	return func(id topology.NodeID) string { return cmp.Or(removed[id], r.addressOf(string(id))) }
}

func route(set topology.SlotSet, from, to string) string {
	return fmt.Sprintf("%s (%s) from %s to %s", Count(set.Len(), "slot"), some(set.Strings()), from, to)
}
