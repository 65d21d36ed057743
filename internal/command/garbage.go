package command

import (
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// garbage returns the Go memory of deleted values to the system. The runtime collects
// only as its heap grows, which it does not while values in the arena take their place.
type garbage struct {
	// most is the highest that Keyspace.OnGoHeap has been since the last collection.
	most       int64
	collecting atomic.Bool
	running    sync.WaitGroup
}

// due reports whether so much has left the Go heap that it matters beside the limit.
func (g *garbage) due(onHeap, limit int64) bool {
	const least = 8 << 20
	g.most = max(g.most, onHeap)
	if limit == 0 || g.most-onHeap < max(least, limit/8) || g.collecting.Load() {
		return false
	}
	g.most = onHeap
	return true
}

func (g *garbage) collect() {
	g.collecting.Store(true)
	g.running.Go(func() {
		debug.FreeOSMemory()
		g.collecting.Store(false)
	})
}
