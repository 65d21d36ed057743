package operator

import (
	"context"
	"fmt"

	"shoal/internal/operator/plan"
	"shoal/internal/remote"
	"shoal/slots"
)

// load is what each slot holds.
type load struct{ keys, bytes plan.Weights }

// measure asks the masters of some shards what their slots hold.
func (o *Operator) measure(ctx context.Context, c cluster, shards []int) (*load, error) {
	l := &load{}
	for _, shard := range shards {
		address := c.Shards[shard].Master.Address
		entries, err := o.Dialer.Client(address).Do(ctx, "CLUSTER", "SLOT-STATS", "SLOTSRANGE", 0, slots.Count-1).Slice()
		if err != nil {
			return nil, remote.Explain(address, err)
		}
		for _, entry := range entries {
			pair, _ := entry.([]any)
			if len(pair) != 2 {
				return nil, fmt.Errorf("%s gave a malformed reply to CLUSTER SLOT-STATS", address)
			}
			slot, _ := pair[0].(int64)
			items, _ := pair[1].([]any)
			if slot >= 0 && slot < slots.Count {
				l.keys[slot], l.bytes[slot] = fields(items).number("key-count"), fields(items).number("memory-bytes")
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

// fields is a map in a RESP2 reply: names and values in turn.
type fields []any

func (r fields) value(name string) any {
	for ; len(r) >= 2; r = r[2:] {
		if r[0] == name {
			return r[1]
		}
	}
	return nil
}

func (r fields) text(name string) string {
	text, _ := r.value(name).(string)
	return text
}

func (r fields) number(name string) int64 {
	n, _ := r.value(name).(int64)
	return n
}
