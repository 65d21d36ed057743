package memory

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

// heap is the state of the Go heap, in bytes.
type heap struct {
	// live is as of the last collection. retained adds garbage, and the free pages
	// that the system has not been given back.
	live, retained int64
	// allocated counts from the start.
	allocated int64
}

func readHeap() heap {
	samples := [...]metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples[:])
	at := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return heap{live: at(0), allocated: at(1), retained: at(2) + at(3)}
}

const (
	// window is how long memory must stay unused before it is returned, so that a
	// steady load keeps its buffers.
	window = 500 * time.Millisecond
	// sparesLast is how long event loops may keep the buffers that clients have left.
	sparesLast = 2500 * time.Millisecond
	// A collection must be able to win leastGain, and an eighth of the heap.
	leastGain = 8 << 20
	// Collections take one part in restFactor of the time, unless that means a rest above maxRest.
	restFactor = 20
	maxRest    = 3 * time.Second
)

// collector returns garbage to the system. The runtime collects only as its heap
// grows, which it does not once clients have left, or while values in the arena take
// the place of deleted ones, and it returns free pages over minutes.
type collector struct {
	// owned means that all garbage in the process is Shoal's.
	owned bool

	// The present window began at opened, when the heap had allocated that much.
	opened    time.Time
	allocated int64
	// The most that was known to be held in this window, and since the last collection.
	recent, most int64
	// again is when the last collection is to be repeated, for those spares, or zero.
	again time.Time

	// floor is the least that the heap has retained since the last collection.
	floor atomic.Int64
	// restUntil is in Unix nanoseconds.
	restUntil atomic.Int64
	running   sync.WaitGroup
}

// due reports whether to collect. held is what is known to be in use on the heap.
// While memory is short, only a collection can show that it no longer is.
func (c *collector) due(now time.Time, h heap, held int64, short bool) bool {
	c.recent, c.most = max(c.recent, held), max(c.most, held)
	if now.Sub(c.opened) < window {
		return false
	}
	worth := max(leastGain, h.retained/8)
	dropped := c.most-c.recent >= worth
	quiet := h.allocated-c.allocated < worth/8
	c.opened, c.allocated, c.recent = now, h.allocated, held
	if now.UnixNano() < c.restUntil.Load() {
		return false
	}
	c.floor.Store(min(c.floor.Load(), h.retained))
	switch {
	case dropped, short, c.owned && quiet && h.retained-c.floor.Load() >= 2*worth:
		c.again = now.Add(sparesLast)
	case quiet && !c.again.IsZero() && !now.Before(c.again):
		c.again = time.Time{}
	default:
		return false
	}
	c.most = held
	return true
}

func (c *collector) collect() {
	started := time.Now()
	c.restUntil.Store(started.Add(time.Hour).UnixNano())
	c.running.Go(func() {
		runtime.GC() // what lies in a sync.Pool outlives one collection
		debug.FreeOSMemory()
		c.floor.Store(readHeap().retained)
		took := time.Since(started)
		c.restUntil.Store(time.Now().Add(max(took, min(restFactor*took, maxRest))).UnixNano())
	})
}
