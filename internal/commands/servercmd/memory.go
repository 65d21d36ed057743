package servercmd

import (
	"cmp"
	"fmt"
	"runtime/metrics"

	"shoal/internal/base/memory"
	"shoal/internal/data/arena"
	"shoal/internal/engine"
	"shoal/storage"
)

// usage is a node's use of memory, in bytes.
type usage struct {
	used, peak int64
	arena      arena.Usage
	// runtime is the Go heap, with its garbage, which holds all buffers.
	runtime, resident int64
}

func (f Family) measure() usage {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	m := usage{arena: f.Keyspace.Memory(), runtime: int64(heap[0].Value.Uint64())}
	m.used, m.peak = f.Limit.Used()
	var known bool
	if m.resident, known = memory.Resident(); !known {
		m.resident = m.arena.Resident + m.runtime
	}
	return m
}

func (m usage) dataset() int64 { return m.used - storage.BaseMemory }

func ratio(a, b int64) float64 { return float64(a) / float64(max(1, b)) }

func (f Family) writeMemory(info *engine.Info, c *engine.Call) {
	m := f.measure()
	info.Bytes("used_memory", m.used)
	info.Bytes("used_memory_rss", m.resident)
	info.Bytes("used_memory_peak", m.peak)
	info.Text("used_memory_peak_perc", fmt.Sprintf("%.2f%%", 100*ratio(m.used, m.peak)))
	info.Int("used_memory_overhead", storage.BaseMemory)
	info.Int("used_memory_startup", storage.BaseMemory)
	info.Int("used_memory_dataset", m.dataset())
	info.Text("used_memory_dataset_perc", fmt.Sprintf("%.2f%%", 100*ratio(m.dataset(), m.used)))
	info.Bytes("used_memory_runtime", m.runtime)
	info.Int("allocator_allocated", m.arena.Blocks)
	info.Int("allocator_active", m.arena.Spans)
	info.Int("allocator_resident", m.arena.Resident)
	info.Text("mem_allocator", "shoal-arena")
	writeExcess(info, "allocator_frag", m.arena.Spans, m.arena.Blocks)
	writeExcess(info, "allocator_rss", m.arena.Resident, m.arena.Spans)
	writeExcess(info, "rss_overhead", m.resident, m.arena.Resident)
	info.Bytes("total_system_memory", memory.OfHost())
	info.Bytes("maxmemory", c.Settings.MaxMemory)
	info.Text("maxmemory_policy", string(c.Settings.MaxMemoryPolicy))
	governor := f.Memory
	b := governor.Budgets()
	info.Bytes("memory_limit", b.Limit.Bytes)
	info.Text("memory_limit_source", string(b.Limit.Source))
	info.Int("memory_budget_keys", b.Keys)
	info.Int("memory_budget_clients", cmp.Or(c.Settings.ClientMemoryLimit(), b.Clients))
	info.Int("memory_budget_scripts", b.Scripts)
	info.Int("memory_budget_heap", b.Heap)
	info.Int("mem_clients_normal", governor.Clients.Load())
	info.Int("mem_running_scripts", governor.Scripts.Load())
	info.Bytes("used_memory_vm_total", governor.Scripts.Load())
	info.Bytes("used_memory_lua", governor.Scripts.Load()) // its older name
	// Replicas read the backlog itself. As in Redis, they are charged with what passes its size.
	log := f.Log.Memory()
	info.Int("mem_replication_backlog", min(log, c.Settings.ReplBacklogSize))
	info.Int("mem_clients_slaves", max(0, log-c.Settings.ReplBacklogSize))
	writeExcess(info, "mem_fragmentation", m.resident, m.used)
	info.Int("mem_not_counted_for_evict", 0) // used_memory leaves all of that out
	f.writeTier(info, c)
}

// writeExcess says by how much a size passes the part of it that is in use.
func writeExcess(info *engine.Info, name string, whole, used int64) {
	info.Text(name+"_ratio", fmt.Sprintf("%.2f", ratio(whole, used)))
	info.Int(name+"_bytes", whole-used)
}
