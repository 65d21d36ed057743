package engine

import (
	"time"

	"shoal/internal/base/memory"
	"shoal/internal/engine/eviction"
)

// ErrMemoryLimit is ErrOOM where the process's limit, and not maxmemory, is the cause.
const ErrMemoryLimit Error = "OOM command not allowed when memory is near the limit of the process. " +
	"Delete keys, add a shard, or give the node more memory: see memory_limit in INFO."

// ErrOOM refuses a command that may need memory, when none can be freed.
const ErrOOM Error = "OOM command not allowed when used memory > 'maxmemory'."

// evictBurst is how long a request evicts on its event loop.
const evictBurst = 250 * time.Microsecond

func newGovernor(p Parts) *memory.Governor {
	return memory.NewGovernor(func() memory.Use {
		s := p.Settings.Current()
		return memory.Use{
			MaxProcess: s.MaxMemoryProcess, MaxMemory: s.MaxMemory,
			Arena: p.Keyspace.Resident(), Objects: p.Keyspace.OnGoHeap(), Buffers: p.Log.Memory(),
		}
	}, func(b *memory.Budgets) { p.Keyspace.SetCapacity(b.Capacity) })
}

// makeRoom comes before a request of that size that may need memory, with no slot
// locked. It sets w.full, or reports false if the request would have to wait.
func (w *Worker) makeRoom(size int, mayWait bool) bool {
	e := w.engine
	if w.full = false; w.tx.Tiered() && !w.call.Woken() {
		if kept := w.keepPace(mayWait); !kept || w.full {
			return kept
		}
	}
	for !w.call.Woken() {
		budgets := e.Memory.Budgets()
		if e.Settings.Current().MaxMemory == 0 { // nobody has asked for eviction
			w.full = e.Limit.Refuses(budgets, size) || !budgets.Ample && e.Limit.Claimed() > budgets.Keys
			return true
		}
		result := w.evict(evictBurst)
		w.full = result == eviction.NothingToEvict || e.Limit.Refuses(budgets, size)
		switch {
		case w.full, result == eviction.NotEnforced, !e.Limit.Outrun(budgets.Keys, result):
			return true
		case !mayWait:
			return false
		case w.call.Context().Err() != nil:
			w.full = true
			return true
		}
		w.rest()
	}
	return true
}

// Full reports whether memory was over the limit, with nothing to evict, when
// this Script command started.
func (c *Call) Full() bool { return c.worker.full }

// OutOfMemory returns the error for a command that finds memory full.
func (c *Call) OutOfMemory() error {
	b := c.Budgets()
	if err := c.outOfTiers(); err != nil {
		return err
	}
	if b.Keys == c.engine.Settings.Current().MaxMemory && !c.engine.Limit.Refuses(b, 0) {
		return ErrOOM
	}
	return ErrMemoryLimit
}

// Budgets returns the shares of the process's memory.
func (c *Call) Budgets() *memory.Budgets { return c.engine.Memory.Budgets() }

// HasRoom reports whether the process can survive storing that many more bytes. It is
// for what the check before a request cannot foresee: a short command that makes a
// large value, or a script that goes on writing.
func (c *Call) HasRoom(size int) bool {
	// Effects are copied into the log, and their buffer may grow once more before that.
	// The margin is for clients, and lets a replica with the same limit follow.
	effects, margin := 3*len(c.worker.effects.encoded.Buf), c.Budgets().Usable/16
	undo := 3 * c.Keys.UndoSize() // which leaves garbage as it grows
	return c.Replaying() || c.engine.Keyspace.Fits(size+effects+undo, margin) == nil
}

// CheckGrowth returns an error if there is no room for a value to grow from one size to another.
func (c *Call) CheckGrowth(from, to int) error {
	// One that is moved takes a quarter more, and its old place is freed only afterwards.
	if to > from && to >= eviction.LargeValue && !c.HasRoom(to+to/4) {
		return ErrMemoryLimit
	}
	return nil
}
