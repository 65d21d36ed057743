package servercmd

import (
	"fmt"
	"runtime/debug"

	"shoal/internal/engine"
	"shoal/storage"
)

func (f Family) memoryCommand() *engine.Spec {
	report := engine.ReportPerShard
	return &engine.Spec{Name: "MEMORY", Subcommands: []*engine.Spec{{
		Name: "DOCTOR", Arity: 2, Tips: report, Run: f.memoryDoctor,
		Summary: "Says what is amiss with the memory, and what to do.", Difference: "Has its own findings and words.",
	}, {
		Name: "MALLOC-STATS", Arity: 2, Flags: engine.Loading, Tips: report, Run: f.mallocStats,
		Summary: "Returns the allocator's figures as text.", Difference: "They are the arena's and the Go heap's.",
	}, {
		Name: "PURGE", Arity: 2, Flags: engine.OffLoop | engine.Loading, Tips: engine.OnEveryShard, Run: f.purge,
		Summary: "Returns unused memory to the system.", Difference: "Also compacts the arena. Only the caller waits.",
	}, {
		Name: "STATS", Arity: 2, Tips: report,
		Summary:    "Returns what the memory is used for.",
		Difference: "Has only the [fields](memory.md#looking-at-memory) that mean something here.",
		Run:        f.memoryStats,
	}}}
}

func (f Family) purge(c *engine.Call) error {
	// A transaction or a script must not keep its slots locked for so long.
	if done := f.Keyspace.Purge(); c.Keys.Held() == 0 {
		select {
		case <-done:
			debug.FreeOSMemory()
		case <-c.Context().Done():
		}
	}
	return c.OK()
}

func (f Family) mallocStats(c *engine.Call) error {
	m := f.measure()
	c.Reply.Text(fmt.Sprintf("Arena blocks: %d\nArena spans: %d\nArena resident: %d\nGo heap: %d\n",
		m.arena.Blocks, m.arena.Spans, m.arena.Resident, m.runtime))
	return nil
}

func (f Family) memoryStats(c *engine.Call) error {
	m, keys := f.measure(), f.Keyspace.Counts().Keys
	counts := []struct {
		name string
		n    int64
	}{
		{"peak.allocated", m.peak},
		{"total.allocated", m.used},
		{"startup.allocated", storage.BaseMemory},
		{"replication.backlog", f.Log.Memory()},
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
