package engine

import "shoal/internal/base/memory"

// ErrMemoryLimit is ErrOOM where the process's limit, and not maxmemory, is the cause.
const ErrMemoryLimit Error = "OOM command not allowed when memory is near the limit of the process. " +
	"Delete keys, add a shard, or give the node more memory: see memory_limit in INFO."

// largeValue is the size from which one value may matter beside the limit.
const largeValue = 1 << 20

func newGovernor(p Parts) *memory.Governor {
	return memory.NewGovernor(func() memory.Use {
		s := p.Settings.Current()
		return memory.Use{
			MaxProcess: s.MaxMemoryProcess, MaxMemory: s.MaxMemory,
			Arena: p.Keyspace.Resident(), Objects: p.Keyspace.OnGoHeap(), Buffers: p.Log.Memory(),
		}
	}, func(b *memory.Budgets) { p.Keyspace.SetCapacity(b.Capacity) })
}

// nearLimit reports whether a request of that size must be refused, whatever is evicted.
func (e *Engine) nearLimit(b *memory.Budgets, size int) bool {
	return b.Short || e.Keyspace.Exhausted() || size >= largeValue && e.Keyspace.Fits(size, 0) != nil
}

// OutOfMemory returns the error for a command that finds memory full.
func (e *Engine) OutOfMemory() error {
	b := e.Memory.Budgets()
	if b.Keys == e.Settings.Current().MaxMemory && !e.nearLimit(b, 0) {
		return ErrOOM
	}
	return ErrMemoryLimit
}

// HasRoom reports whether the process can survive storing that many more bytes. It is
// for what the check before a request cannot foresee: a short command that makes a
// large value, or a script that goes on writing.
func (c *Call) HasRoom(size int) bool {
	// Effects are copied into the log, and their buffer may grow once more before that.
	// The margin is for clients, and lets a replica with the same limit follow.
	effects, margin := 3*len(c.worker.effects.encoded.Buf), c.Engine.Memory.Budgets().Usable/16
	return c.Replaying() || c.Engine.Keyspace.Fits(size+effects, margin) == nil
}

// CheckGrowth returns an error if there is no room for a value to grow from one size to another.
func (c *Call) CheckGrowth(from, to int) error {
	// One that is moved takes a quarter more, and its old place is freed only afterwards.
	if to > from && to >= largeValue && !c.HasRoom(to+to/4) {
		return ErrMemoryLimit
	}
	return nil
}
