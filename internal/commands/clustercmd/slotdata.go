package clustercmd

import (
	"cmp"
	"slices"
	"strings"

	"shoal/internal/engine"
	"shoal/slots"
)

// slotData returns the subcommands on what whole slots hold.
func (f *family) slotData() []*engine.Spec {
	return []*engine.Spec{{
		Name: "FLUSHSLOT", Arity: -3, Flags: engine.Write | engine.Admin | engine.NoAsyncLoading | engine.AllDatabases,
		Categories: engine.KeyspaceCategory, Run: flushSlot, Refine: engine.When(flushesSelected, engine.Recent),
		Slot: func(args [][]byte) (slots.Slot, bool) {
			slot, err := parseSlot(args[2])
			return slot, err == nil
		},
		Summary:    "Deletes the keys of a slot.",
		Difference: "It is redirected as a write to that slot is. The memory is freed in the background, with `SYNC` too. `SELECTED` in its place spares the other databases.",
	}, {
		Name: "SLOT-STATS", Arity: -4, Flags: reading | engine.Roaming, Run: f.slotStats,
		Tips:       slices.Concat(varying, []string{"request_policy:all_shards"}),
		Summary:    "Returns the keys and the memory of this shard's slots and, with `cluster-slot-stats-enabled`, their time and traffic.",
		Difference: "Adds `memory-bytes`, estimated from a sample of a slot's small values. `network-bytes-out` counts only replies.",
	}}
}

func flushesSelected(args [][]byte) bool { return len(args) == 4 && engine.Is(args[3], "SELECTED") }

func flushSlot(c *engine.Call) error {
	slot, err := parseSlot(c.Args[2])
	switch {
	case len(c.Args) > 4:
		return engine.Misused("CLUSTER", "flushslot")
	case err != nil:
		return err
	case len(c.Args) == 4 && !c.Is(3, "SYNC") && !c.Is(3, "ASYNC") && !flushesSelected(c.Args):
		return engine.ErrSyntax
	}
	c.FlushSlot(slot, flushesSelected(c.Args))
	return c.OK()
}

type slotMetric struct {
	name    string
	measure func(slots.Slot) int
}

func (f *family) metricsOf(c *engine.Call) []slotMetric {
	metrics := []slotMetric{{"key-count", f.Keyspace.KeyCount}, {"memory-bytes", c.Keys.SlotUsage}}
	if !c.Settings.ClusterSlotStats {
		return metrics
	}
	load := f.Activity.Slots.Of
	return append(metrics,
		slotMetric{"cpu-usec", func(slot slots.Slot) int { return int(load(slot).Time.Microseconds()) }},
		slotMetric{"network-bytes-in", func(slot slots.Slot) int { return int(load(slot).BytesIn) }},
		slotMetric{"network-bytes-out", func(slot slots.Slot) int { return int(load(slot).BytesOut) }},
	)
}

func (f *family) slotStats(c *engine.Call) (err error) {
	var own []slots.Slot
	view := f.cluster.View()
	if shard := view.Topology.ShardOf(view.Self); shard != nil {
		for _, r := range shard.Slots {
			own = slices.AppendSeq(own, r.All())
		}
	}
	switch {
	case c.Is(2, "SLOTSRANGE") && len(c.Args) == 5:
		own, err = within(own, c.Args[3], c.Args[4])
	case c.Is(2, "ORDERBY"):
		own, err = f.ranked(c, own)
	default:
		err = engine.Misused("CLUSTER", "slot-stats")
	}
	if err != nil {
		return err
	}
	slotMetrics := f.metricsOf(c)
	c.Reply.Array(len(own))
	for _, slot := range own {
		c.Reply.Array(2)
		c.Reply.Int(int64(slot))
		c.Reply.Map(len(slotMetrics))
		for _, metric := range slotMetrics {
			c.Reply.BulkString(metric.name)
			c.Reply.Count(metric.measure(slot))
		}
	}
	return nil
}

func within(own []slots.Slot, from, to []byte) ([]slots.Slot, error) {
	first, err := parseSlot(from)
	if err != nil {
		return nil, err
	}
	last, err := parseSlot(to)
	if err != nil {
		return nil, err
	}
	if first > last {
		return nil, engine.Error("ERR Start slot number " + string(from) + " is greater than end slot number " + string(to))
	}
	return slices.DeleteFunc(own, func(slot slots.Slot) bool { return slot < first || slot > last }), nil
}

// ranked sorts slots as ORDERBY asks, and keeps the first.
func (f *family) ranked(c *engine.Call, own []slots.Slot) ([]slots.Slot, error) {
	const errTwice engine.Error = "ERR Multiple filters of the same type are disallowed."
	slotMetrics := f.metricsOf(c)
	metric := slices.IndexFunc(slotMetrics, func(m slotMetric) bool { return strings.EqualFold(m.name, string(c.Args[3])) })
	if metric < 0 {
		return nil, engine.Error("ERR Unrecognized sort metric for ORDERBY.")
	}
	var limit, direction int
	for i := 4; i < len(c.Args); i++ {
		switch {
		case c.Is(i, "LIMIT") && i+1 < len(c.Args):
			i++
			n, err := c.Int(i)
			if err != nil || n < 1 || n > slots.Count {
				return nil, engine.Error("ERR Limit has to lie in between 1 and 16384 (maximum number of slots).")
			}
			if limit != 0 {
				return nil, errTwice
			}
			limit = int(n)
		case !c.Is(i, "ASC") && !c.Is(i, "DESC"):
			return nil, engine.ErrSyntax
		case direction != 0:
			return nil, errTwice
		case c.Is(i, "ASC"):
			direction = 1
		default:
			direction = -1
		}
	}
	measured := make([]int, slots.Count)
	for _, slot := range own {
		measured[slot] = slotMetrics[metric].measure(slot) * cmp.Or(direction, -1)
	}
	slices.SortStableFunc(own, func(a, b slots.Slot) int { return cmp.Compare(measured[a], measured[b]) })
	return own[:min(len(own), cmp.Or(limit, 16))], nil
}
