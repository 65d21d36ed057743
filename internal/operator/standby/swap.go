package standby

import (
	"fmt"
	"slices"

	"shoal/internal/operator/feed"
	"shoal/internal/operator/replay"
	"shoal/slots"
)

// joinSwaps orders a transaction so that each SWAPDB, which every shard of the source
// has logged for its own slots, stands once. Each slot's commands keep their order.
func joinSwaps(commands []feed.Command) ([]feed.Command, error) {
	// swapsOf counts each slot's swaps so far. Those of a phase come before its swap.
	var swapsOf [slots.Count]int
	var swaps []feed.Command
	phases := [][]feed.Command{nil}
	for _, c := range commands {
		phase := 0
		if len(c.Keys) > 0 {
			phase = swapsOf[slots.Of(c.Keys[0])]
		} else if len(c.Slots) > 0 {
			phase = swapsOf[c.Slots[0].First]
		}
		if c.Kind != feed.SwapDB {
			phases[phase] = append(phases[phase], c)
			continue
		}
		if phase == len(swaps) {
			swaps, phases = append(swaps, c), append(phases, nil)
		}
		for _, span := range c.Slots {
			for slot := range span.All() {
				swapsOf[slot]++
			}
		}
	}
	if slices.Min(swapsOf[:]) != len(swaps) || slices.Max(swapsOf[:]) != len(swaps) {
		return nil, fmt.Errorf("%w: SWAPDB came for only some slots", replay.ErrDiverged)
	}
	joined := phases[0]
	for i, swap := range swaps {
		joined = append(append(joined, swap), phases[i+1]...)
	}
	return joined, nil
}
