package topology

import (
	"slices"
	"strings"
)

const (
	// The record keeps the latest of each kind, so that a flood of one hides no other.
	maxEventsOfKind = 16
	maxFailovers    = 64
	// Slots that move key by key share an event until they have this many ranges,
	// or pause for this many milliseconds.
	maxEventRanges = 16
	maxEventPause  = 60_000
)

// EventKind says what an Event records.
type EventKind string

// The kinds of event. Migrations have a record of their own, in Topology.Ended.
const (
	// FailedOver: Node leads its shard in a new epoch. From led the last, and may be the same.
	FailedOver EventKind = "failover"
	// TookOver: Node founded a new generation of voters.
	TookOver EventKind = "takeover"
	// Reassigned: Slots passed from From to Node, key by key.
	Reassigned EventKind = "reassigned"
	// Adopted: Node, a spare replica of From, went to a shard that had none.
	Adopted  EventKind = "adopted"
	Silent   EventKind = "silent"
	Returned EventKind = "returned"
	Joined   EventKind = "joined"
	Removed  EventKind = "removed"
)

// Event is something that an operator may want to look back on. It is shown, and
// decides nothing, so it needs no level: a release that drops it does no harm.
type Event struct {
	Kind EventKind `json:"kind"`
	// At is in Unix milliseconds, on the clock of the voters' leader.
	At int64 `json:"at"`
	// Node and From are client addresses, since a node may leave before its events do.
	Node   string  `json:"node"`
	From   string  `json:"from,omitempty"`
	Slots  SlotSet `json:"slots,omitempty"`
	Reason string  `json:"reason,omitempty"`
	// ID is that of a removed node, by which older records name it.
	ID NodeID `json:"id,omitempty"`
}

// Recorded returns t, which changes made of before, with the events of that step
// added at a time. Without a time it records nothing.
func (t *Topology) Recorded(before *Topology, at int64, changes ...Change) *Topology {
	if at == 0 {
		return t
	}
	next := t.clone()
	next.Events = slices.Clone(t.Events)
	for _, event := range slices.Concat(t.nodeEvents(before), t.shardEvents(before, changes)) {
		event.At = at
		next.record(event)
	}
	for i := range next.Ended {
		if m := &next.Ended[i]; m.Ended == 0 && before.Migration(m.ID) != nil {
			m.Ended = at
		}
	}
	return next
}

func (t *Topology) nodeEvents(before *Topology) (events []Event) {
	if t.Generation.ID != before.Generation.ID {
		events = append(events, Event{Kind: TookOver, Node: t.Node(t.Voters[0].Node).Address()})
	}
	for i := range before.Nodes {
		if was := &before.Nodes[i]; t.Node(was.ID) == nil {
			events = append(events, Event{Kind: Removed, Node: was.Address(), ID: was.ID})
		}
	}
	for i := range t.Nodes {
		switch node, was := &t.Nodes[i], before.Node(t.Nodes[i].ID); {
		case was == nil:
			events = append(events, Event{Kind: Joined, Node: node.Address()})
		case node.Failed && !was.Failed:
			events = append(events, Event{Kind: Silent, Node: node.Address()})
		case was.Failed && !node.Failed:
			events = append(events, Event{Kind: Returned, Node: node.Address()})
		}
	}
	return events
}

func (t *Topology) shardEvents(before *Topology, changes []Change) (events []Event) {
	reasons := map[ShardID]string{}
	for _, change := range changes {
		switch c := change.(type) {
		case Promote:
			reasons[c.Basis.Shard] = strings.ToValidUTF8(c.Reason[:min(len(c.Reason), maxReason)], "")
		case AssignSlot:
			if from, to := before.Owner(c.Slot), t.Owner(c.Slot); from != nil && to != nil && from.ID != to.ID {
				events = append(events, Event{Kind: Reassigned, Node: t.masterAddress(to), From: before.masterAddress(from), Slots: OneSlot(c.Slot)})
			}
		case AdoptSpare:
			if from, spare := before.ShardOf(c.Spare.ID), t.Node(c.Spare.ID); from != nil && spare != nil {
				events = append(events, Event{Kind: Adopted, Node: spare.Address(), From: before.masterAddress(from)})
			}
		}
	}
	for i := range t.Shards {
		shard := &t.Shards[i]
		if was := before.Shard(shard.ID); was != nil && was.Epoch != shard.Epoch && len(shard.Slots) > 0 {
			reason, promoted := reasons[shard.ID]
			if !promoted {
				reason = "the master was forgotten or reset"
			}
			events = append(events, Event{Kind: FailedOver, Node: t.masterAddress(shard), From: before.masterAddress(was), Reason: reason})
		}
	}
	return events
}

func (t *Topology) masterAddress(shard *Shard) string { return t.Node(shard.Master).Address() }

func (t *Topology) record(event Event) {
	oldest, count := -1, 0
	for i, e := range slices.Backward(t.Events) {
		if e.Kind != event.Kind {
			continue
		}
		if e.Kind == Reassigned && e.Node == event.Node && e.From == event.From && event.At-e.At < maxEventPause && len(e.Slots) < maxEventRanges {
			event.Slots = e.Slots.Union(event.Slots)
			t.Events = append(slices.Delete(t.Events, i, i+1), event)
			return
		}
		oldest, count = i, count+1
	}
	if count >= maxFailovers || count >= maxEventsOfKind && event.Kind != FailedOver {
		t.Events = slices.Delete(t.Events, oldest, oldest+1)
	}
	t.Events = append(t.Events, event)
}
