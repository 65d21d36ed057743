package simulation

import (
	"slices"
	"strconv"

	"shoal/cluster/internal/move"
	"shoal/internal/topology"
	"shoal/slots"
)

// The slots that migrations move, and the keys of each.
const slotCount, keysPerSlot = 4, 2

type key struct {
	slot slots.Slot
	name int
}

func keysOf(set topology.SlotSet) (keys []key) {
	for _, span := range set {
		for slot := range span.All() {
			for name := range keysPerSlot {
				keys = append(keys, key{slot, name})
			}
		}
	}
	return keys
}

var allSlots = topology.SlotSet{{First: 0, Last: slotCount - 1}}

// edit sets a key or, with value 0, deletes it. The values of a key only rise.
type edit struct {
	key   key
	value int
}

// ledger is what clients have been told of a key, whichever shard told them.
type ledger struct {
	// writes numbers the writes that have run, and deleted is the last deletion.
	writes, deleted int
	// told is the latest write that a reply has vouched for.
	told    int
	waivers int
}

func (p *process) get(k key) int {
	for _, r := range slices.Backward(p.records) {
		if r.edit != nil && r.edit.key == k {
			return r.edit.value
		}
	}
	return 0
}

// contents returns the edits that rebuild the process's keys in some slots.
func (p *process) contents(set topology.SlotSet) (edits []edit) {
	for _, k := range keysOf(set) {
		if value := p.get(k); value != 0 {
			edits = append(edits, edit{k, value})
		}
	}
	return edits
}

// slotRefusal is what keeps the dispatcher from running a command on a slot, or "".
func (p *process) slotRefusal(slot slots.Slot) string {
	for _, set := range p.holds {
		if set.Has(slot) {
			return "waits"
		}
	}
	if p.view.Owner(slot) != p.view.ShardOf(p.id) {
		return "MOVED"
	}
	return p.refusal()
}

// keyCommand runs "get", "set" or "del". A set writes the number of that write.
func (p *process) keyCommand(verb string, k key) *request {
	p.checkSlot(k.slot)
	if refusal := p.slotRefusal(k.slot); refusal != "" {
		return &request{outcome: refusal}
	}
	if verb != "get" && (p.paused || p.refusing) {
		return &request{outcome: "waits"}
	}
	l, value := &p.ledgers[k.slot][k.name], p.get(k)
	switch {
	case !p.isChecked() || p.keysVoid:
	case value == 0 && l.deleted < l.told:
		p.fail("%s has lost write %d of %v", p.id, l.told, k)
	case value != 0 && value < l.told:
		p.fail("%s has brought back write %d of %v, after write %d", p.id, value, k, l.told)
	}
	reply, vouched, waivers := "OK", value, l.waivers
	switch verb {
	case "set":
		l.writes++
		vouched = l.writes
		p.appendRecord(record{edit: &edit{k, l.writes}})
	case "del":
		l.writes++
		vouched, l.deleted = l.writes, l.writes
		p.appendRecord(record{edit: &edit{k, 0}})
	default:
		if reply = strconv.Itoa(value); value == 0 {
			reply = "nil"
		}
	}
	return p.hold(&request{reply: reply, onReply: func() {
		if l.waivers == waivers {
			l.told = max(l.told, vouched)
		}
	}})
}

// waiveKeys forgets what clients were told of a shard that may have lost writes.
func (w *world) waiveKeys(s *topology.Shard) {
	for _, k := range keysOf(s.Slots.Intersect(allSlots)) {
		l := &w.ledgers[k.slot][k.name]
		l.told = 0
		l.waivers++
	}
}

// checkSlot fails if this process and another would both serve a slot, or would
// send a client to each other.
func (p *process) checkSlot(slot slots.Slot) {
	sendsTo := func(from, to *process) bool {
		owner := from.view.Owner(slot)
		return from.leads != 0 && from.slotRefusal(slot) == "MOVED" && owner != nil && owner.Master == to.id
	}
	for _, n := range p.nodes {
		switch other := n.process; {
		case other == nil || other == p || !p.isChecked() || p.keysVoid:
		case p.slotRefusal(slot) == "" && other.slotRefusal(slot) == "":
			p.fail("%s and %s both serve slot %d", p.id, other.id, slot)
		case sendsTo(p, other) && sendsTo(other, p):
			p.fail("%s and %s redirect slot %d to each other", p.id, other.id, slot)
		}
	}
}

// checkHidden fails if a serving master would show keys of slots that are not its own.
func (p *process) checkHidden() {
	own := p.view.ShardOf(p.id)
	if !p.isChecked() || p.promise().waivers > 0 || p.refusal() != "" {
		return
	}
	if strays := p.contents(allSlots.Minus(own.Slots).Minus(move.Hidden(p.view, own))); strays != nil {
		p.fail("%s shows %v, of slots that it does not own", p.id, strays)
	}
}
