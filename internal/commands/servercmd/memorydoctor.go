package servercmd

import (
	"fmt"
	"strings"

	"shoal/internal/config"
	"shoal/internal/engine"
)

func (f Family) memoryDoctor(c *engine.Call) error {
	findings := f.measure().findings(c.Settings.Memory, c.Budgets().Keys, f.Keyspace.Counts().Expiring)
	if len(findings) == 0 {
		findings = []string{"Nothing is amiss with this node's memory."}
	}
	c.Reply.Text(strings.Join(findings, "\n") + "\n")
	return nil
}

func (m usage) findings(s config.Memory, budget, expiring int64) (all []string) {
	// notable keeps a small node's fixed costs from being reported.
	const notable = 64 << 20
	found := func(format string, sizes ...int64) {
		texts := make([]any, len(sizes))
		for i, size := range sizes {
			texts[i] = engine.HumanBytes(size)
		}
		all = append(all, fmt.Sprintf(format, texts...))
	}
	switch nearlyFull := m.used > budget/10*9; {
	case nearlyFull && s.MaxMemory == 0:
		found("Keys take %s, and writes are refused at %s, which is what the process's limit allows. Give it more memory, add a shard, or set maxmemory and a policy that evicts.",
			m.used, budget)
	case nearlyFull && s.MaxMemoryPolicy == config.NoEviction:
		found("Keys take %s, and writes are refused at %s. Raise maxmemory, add a shard, or set a maxmemory-policy that evicts.", m.used, budget)
	case nearlyFull && s.MaxMemoryPolicy.Volatile() && expiring == 0:
		found("Keys take %s, and writes are refused at %s, since maxmemory-policy evicts only keys that expire and none does. Choose an allkeys policy.",
			m.used, budget)
	}
	if unused := m.arena.Resident - m.arena.Blocks; unused > max(notable, m.used/4) {
		found("The arena holds %s that no key uses. If that lasts, run MEMORY PURGE.", unused)
	}
	if m.runtime > max(notable, m.used) {
		found("The Go heap takes %s, which is more than the keys. Look for large buffers in CLIENT LIST, and for a replica that lags in INFO replication.", m.runtime)
	}
	return all
}
