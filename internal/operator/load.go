package operator

import (
	"context"
	"fmt"

	"shoal/internal/operator/plan"
	"shoal/internal/wire/remote"
	"shoal/slots"
)

// load is what each slot holds.
type load struct{ keys, bytes plan.Weights }

// measure asks the masters of some shards what their slots hold.
func (o *Operator) measure(ctx context.Context, c cluster, shards []int) (*load, error) {
	l := &load{}
	for _, shard := range shards {
		address := c.Shards[shard].Master.Address
		stats := o.Dialer.Client(address).Do(ctx, "CLUSTER", "SLOT-STATS", "SLOTSRANGE", 0, slots.Count-1)
		if _, err := stats.Slice(); err != nil {
			return nil, remote.Explain(address, err)
		}
		for _, entry := range remote.ReplyOf(stats).List() {
			pair := entry.List()
			if len(pair) != 2 {
				return nil, fmt.Errorf("%s gave a malformed reply to CLUSTER SLOT-STATS", address)
			}
			if slot := pair[0].Int(); slot >= 0 && slot < slots.Count {
				l.keys[slot], l.bytes[slot] = pair[1].Field("key-count").Int(), pair[1].Field("memory-bytes").Int()
			}
		}
	}
	return l, nil
}

func sum(weights *plan.Weights, over []slots.Slot) (total int64) {
	for _, slot := range over {
		total += weights[slot]
	}
	return total
}
