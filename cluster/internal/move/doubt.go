package move

import "shoal/internal/topology"

// Irreplaceable returns those of some slots, which a shard does not own, whose keys in
// it may exist nowhere else. That is all of them, but for the copies that the record of
// migrations shows another shard to have too.
func Irreplaceable(t *topology.Topology, shard topology.ShardID, set topology.SlotSet) topology.SlotSet {
	var copied, doubted topology.SlotSet
	for _, m := range t.Ended {
		switch moved := m.Outcome == topology.Moved; {
		case moved && m.Source.Shard == shard:
			copied, doubted = copied.Union(m.Slots), doubted.Minus(m.Slots)
		case m.Target.Shard != shard:
		case moved:
			copied, doubted = copied.Minus(m.Slots), doubted.Minus(m.Slots)
		case m.Reason == topology.ReasonTakeover || t.Shard(m.Source.Shard) == nil:
			// A later job that fails does not end the doubt: it may not have come to the keys.
			doubted = doubted.Union(m.Slots)
		default:
			copied = copied.Union(m.Slots)
		}
	}
	return set.Minus(copied.Minus(doubted))
}
