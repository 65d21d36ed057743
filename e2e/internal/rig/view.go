package rig

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"shoal/slots"
)

// View is one node's answer to CLUSTER NODES, by node id.
type View map[string]Entry

// Entry is a line of CLUSTER NODES.
type Entry struct {
	// Addr is the client address.
	Addr  string
	Flags []string
	// Master is the id of a replica's master, or "".
	Master string
	// Slots holds ranges, single slots and migration marks, as printed.
	Slots []string
}

// View asks the node for CLUSTER NODES.
func (n *Node) View() (View, error) {
	reply, err := n.Call("CLUSTER", "NODES")
	if err != nil {
		return nil, err
	}
	view := View{}
	for line := range strings.Lines(reply.Text) {
		fields := strings.Fields(line)
		if len(fields) < 8 {
			return nil, fmt.Errorf("%s printed the line %q", n, line)
		}
		addr, _, _ := strings.Cut(fields[1], "@")
		view[fields[0]] = Entry{
			Addr: addr, Flags: strings.Split(fields[2], ","),
			Master: strings.TrimPrefix(fields[3], "-"), Slots: fields[8:],
		}
	}
	return view, nil
}

// Has reports whether the node has a flag, such as "master" or "fail".
func (e Entry) Has(flag string) bool { return slices.Contains(e.Flags, flag) }

// Owns reports whether the node is listed with a slot.
func (e Entry) Owns(slot int) bool {
	for _, text := range e.Slots {
		var first, last int
		if n, _ := fmt.Sscanf(text, "%d-%d", &first, &last); n == 1 && first == slot || n == 2 && first <= slot && slot <= last {
			return true
		}
	}
	return false
}

// Owner returns the id of the master of a key's slot, or "".
func (v View) Owner(key string) string {
	for id, e := range v {
		if e.Owns(Slot(key)) {
			return id
		}
	}
	return ""
}

// String prints what all nodes should agree on: addresses, roles and slots.
func (v View) String() string {
	var text strings.Builder
	for _, id := range slices.Sorted(maps.Keys(v)) {
		e := v[id]
		fmt.Fprintf(&text, "%.8s %s master=%.8s %v\n", id, e.Addr, e.Master, e.Slots)
	}
	return text.String()
}

// Slot returns the slot of a key.
func Slot(key string) int { return int(slots.Of([]byte(key))) }

// Tags holds a key, or hash tag, of each master of a new cluster of three.
var Tags = []string{"b", "c", "a"}
