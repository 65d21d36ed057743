package migration

import (
	"fmt"
	"sync"
)

// promises holds the memory that a target has promised to its running jobs, and
// that their keys do not take yet.
type promises struct {
	mu    sync.Mutex
	bytes int64
}

// promise sets memory aside for the job's keys, or refuses the job. Making room
// would evict the target's own keys, since those that arrive are hidden.
func (r *receiver) promise(needed int64) error {
	m := r.migrator
	m.promised.mu.Lock()
	defer m.promised.mu.Unlock()
	limit, taken := m.Memory.Budgets().Keys, m.Keyspace.Used()+m.promised.bytes
	if needed > max(0, limit-taken) {
		return fmt.Errorf("the slots need about %d bytes, and its maxmemory or memory limit of %d leaves room for %d: raise it, or move fewer slots",
			needed, limit, max(0, limit-taken))
	}
	r.promised += needed
	m.promised.bytes += needed
	return nil
}

// redeem gives up to so many bytes of the promise back, as keys arrive or the job ends.
func (r *receiver) redeem(bytes int64) {
	p := &r.migrator.promised
	p.mu.Lock()
	defer p.mu.Unlock()
	bytes = min(bytes, r.promised)
	r.promised -= bytes
	p.bytes -= bytes
}
