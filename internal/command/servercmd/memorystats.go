package servercmd

import (
	"shoal/internal/command"
	"shoal/storage"
)

func memoryCommand() *command.Spec {
	return &command.Spec{Name: "MEMORY", Subcommands: []*command.Spec{{
		Name: "STATS", Arity: 2, Tips: []string{"nondeterministic_output", "request_policy:all_shards", "response_policy:special"},
		Summary:    "Returns what the memory is used for.",
		Difference: "Has only the [fields](memory.md#looking-at-memory) that mean something here.",
		Run:        memoryStats,
	}}}
}

func memoryStats(c *command.Call) error {
	m, keys := measure(c.Engine), c.Engine.Keyspace.Counts().Keys
	counts := []struct {
		name string
		n    int64
	}{
		{"peak.allocated", m.peak},
		{"total.allocated", m.used},
		{"startup.allocated", storage.BaseMemory},
		{"replication.backlog", c.Engine.Log.Memory()},
		{"overhead.total", storage.BaseMemory},
		{"keys.count", keys},
		{"keys.bytes-per-key", m.dataset() / max(1, keys) * min(1, keys)},
		{"dataset.bytes", m.dataset()},
		{"allocator.allocated", m.arena.Blocks},
		{"allocator.active", m.arena.Spans},
		{"allocator.resident", m.arena.Resident},
		{"allocator-fragmentation.bytes", m.arena.Spans - m.arena.Blocks},
		{"fragmentation.bytes", m.resident - m.used},
		{"runtime.bytes", m.runtime},
	}
	ratios := []struct {
		name string
		n    float64
	}{
		{"dataset.percentage", 100 * ratio(m.dataset(), m.used)},
		{"peak.percentage", 100 * ratio(m.used, m.peak)},
		{"allocator-fragmentation.ratio", ratio(m.arena.Spans, m.arena.Blocks)},
		{"fragmentation", ratio(m.resident, m.used)},
	}
	c.Reply.Map(len(counts) + len(ratios))
	for _, field := range counts {
		c.Reply.BulkString(field.name)
		c.Reply.Int(field.n)
	}
	for _, field := range ratios {
		c.Reply.BulkString(field.name)
		c.Reply.Double(field.n)
	}
	return nil
}
