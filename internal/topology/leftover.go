package topology

// ErrLeftover refuses to give a slot to a shard that has yet to drop its copy of
// that slot. It passes as soon as the shard's master has done so.
const ErrLeftover Refusal = "The node is still dropping the keys that a migration left in that slot, please try again"

// setLeftover replaces the slots whose keys the shard is due to drop.
func (s *Shard) setLeftover(set SlotSet) {
	s.Leftover = set
	s.LeftoverVersion++
}

// ClearLeftover reports that every member of a shard has dropped the keys of
// the leftover slots, as they stood at Version. Only the master of Epoch can.
type ClearLeftover struct {
	Shard   ShardID `json:"shard"`
	Epoch   uint64  `json:"epoch"`
	Version uint64  `json:"version"`
}

func (c ClearLeftover) apply(t *Topology) error {
	shard := t.Shard(c.Shard)
	if shard == nil || shard.Epoch != c.Epoch || shard.LeftoverVersion != c.Version {
		return ErrStale
	}
	if len(shard.Leftover) > 0 {
		shard.setLeftover(nil)
	}
	return nil
}
