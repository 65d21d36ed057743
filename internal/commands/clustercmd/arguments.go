package clustercmd

import (
	"fmt"

	"shoal/internal/engine"
	"shoal/internal/topology"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

const errBadSlot engine.Error = "ERR Invalid or out of range slot"

// maxQuoted bounds an argument that goes into an error or a proposal.
const maxQuoted = 128

func quoted(arg []byte) string { return string(arg[:min(len(arg), maxQuoted)]) }

func nodeID(arg []byte) topology.NodeID { return topology.NodeID(quoted(arg)) }

func parseSlot(arg []byte) (slots.Slot, error) {
	n, ok := resp.ParseInt(arg)
	if !ok || n < 0 || n >= slots.Count {
		return 0, errBadSlot
	}
	return slots.Slot(n), nil
}

// parseSlots reads single slots if width is 1, and ranges if it is 2.
func parseSlots(args [][]byte, width int) (topology.SlotSet, error) {
	var named [slots.Count]bool
	for ; len(args) > 0; args = args[width:] {
		first, err := parseSlot(args[0])
		if err != nil {
			return nil, err
		}
		last, err := parseSlot(args[width-1])
		if err != nil {
			return nil, err
		}
		if first > last {
			return nil, fmt.Errorf("start slot number %d is greater than end slot number %d", first, last)
		}
		for slot := range (slots.Range{First: first, Last: last}).All() {
			if named[slot] {
				return nil, engine.Error(fmt.Sprintf("ERR Slot %d specified multiple times", slot))
			}
			named[slot] = true
		}
	}
	return slots.Ranges(func(slot slots.Slot) bool { return named[slot] }), nil
}
