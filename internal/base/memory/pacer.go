package memory

import (
	"runtime"
	"runtime/debug"
	"time"
)

// By itself the runtime collects once garbage equals the live heap. Keys are not on that heap, so it
// is often about 5 MB, and commands that leave garbage would spend a quarter of their time on collections.
const (
	// mostGarbage may gather between collections while requests leave leastGain a second or more.
	// Under a tight limit memory is worth more than time, so it takes at most one part in garbageShare of the heap's budget.
	mostGarbage, garbageShare = 24 << 20, 32
	// The runtime's own GOGC, and the least live heap that it reckons with.
	usualPercent = 100
	leastLive    = 4 << 20
)

// pacer makes the collections of a small heap rarer while garbage comes fast. An idle process keeps its size.
type pacer struct {
	// percent is the GOGC in force.
	percent int
	// marked is when the heap had allocated that much, and fast says that the leastGain before took under a second.
	marked    time.Time
	allocated int64
	fast      bool
}

// wanted returns the GOGC for now, in whole hundreds, since a change stops the world.
func (p *pacer) wanted(now time.Time, h heap, b *Budgets) int {
	recent := now.Sub(p.marked) < time.Second
	if h.allocated-p.allocated >= leastGain {
		p.marked, p.allocated, p.fast = now, h.allocated, recent
	} else if !recent {
		p.fast = false
	}
	if !p.fast {
		return usualPercent
	}
	return usualPercent * int(max(1, min(mostGarbage, b.Heap/garbageShare)/max(h.live, leastLive)))
}

// pace puts that in force. A raised GOGC is too much for a heap that has grown, so review is called after the next collection.
func (p *pacer) pace(now time.Time, h heap, b *Budgets, review func()) {
	if percent := p.wanted(now, h, b); percent != p.percent {
		p.percent = percent
		debug.SetGCPercent(percent)
	}
	if p.percent > usualPercent {
		runtime.AddCleanup(new(*byte), func(review func()) { review() }, review)
	}
}
