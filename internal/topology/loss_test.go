package topology

import "testing"

func TestClearingALossLeavesTheOthers(t *testing.T) {
	top := lone("a")
	top = apply(t, top, Announce{"a", Profile{Level: Spoken}})
	for range 3 {
		shard := top.Shards[0]
		top = apply(t, top, Promote{Basis: shard.Basis(), Candidate: shard.Holder()}, RecordLoss{Loss{Shard: shard.ID}})
	}
	top = apply(t, top, ClearLosses{top.Losses[1].Epoch})
	if l := top.Losses; l[0].Cleared || !l[1].Cleared || l[2].Cleared {
		t.Errorf("got %+v", l)
	}
}
