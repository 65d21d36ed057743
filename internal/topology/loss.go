package topology

import "slices"

// maxLosses bounds Topology.Losses. Past it the oldest goes, a cleared one first.
const maxLosses = 256

// Loss records a promotion that may have lost acknowledged writes. It is reported
// until an operator clears it, and kept after that, because a node that holds
// those writes may return at any time.
type Loss struct {
	Shard ShardID `json:"shard"`
	// Epoch is the one that the promotion began, and Node its master.
	Epoch  uint64 `json:"epoch"`
	Node   NodeID `json:"node"`
	Reason string `json:"reason"`
	// DataEpoch and Offset say where the promoted node's log ended.
	DataEpoch uint64 `json:"dataEpoch,omitempty"`
	Offset    int64  `json:"offset,omitempty"`
	// At is in Unix milliseconds.
	At      int64 `json:"at,omitempty"`
	Cleared bool  `json:"cleared,omitempty"`
}

// RecordLoss follows a Promote in one commit, and takes the Loss's epoch and node
// from the shard.
type RecordLoss struct {
	Loss Loss `json:"loss"`
}

func (RecordLoss) level() Level { return LevelSafeguards }

func (c RecordLoss) apply(t *Topology) error {
	shard := t.Shard(c.Loss.Shard)
	if shard == nil {
		return ErrStale
	}
	c.Loss.Epoch, c.Loss.Node = shard.Epoch, shard.Master
	if len(t.Losses) == maxLosses {
		i := max(0, slices.IndexFunc(t.Losses, func(l Loss) bool { return l.Cleared }))
		t.Losses = slices.Delete(t.Losses, i, i+1)
	}
	t.Losses = append(t.Losses, c.Loss)
	return nil
}

// ClearLosses says that an operator has seen what the promotion of an epoch may have lost.
type ClearLosses struct {
	Epoch uint64 `json:"epoch"`
}

func (ClearLosses) level() Level { return LevelSafeguards }

func (c ClearLosses) apply(t *Topology) error {
	for i := range t.Losses {
		if loss := &t.Losses[i]; loss.Epoch == c.Epoch {
			loss.Cleared = true
		}
	}
	return nil
}

// UnclearedLosses returns the losses that no operator has cleared, oldest first.
func (t *Topology) UnclearedLosses() []Loss {
	return slices.DeleteFunc(slices.Clone(t.Losses), func(l Loss) bool { return l.Cleared })
}
