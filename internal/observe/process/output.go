package process

import (
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	// logPatience is how long a line's writer waits for it: half a default lease.
	logPatience = 250 * time.Millisecond
	// maxUnlogged bounds the lines that wait for a log that hangs.
	maxUnlogged = 1 << 20
)

// output keeps a log on a hung disk, or in a pipe that nobody reads, from stopping
// whoever logs. Its goroutine lasts only while lines wait.
type output struct {
	to io.Writer

	mu      sync.Mutex
	waiting []byte
	dropped int
	// drained is nil unless lines are being written, and closes once all have been.
	drained chan struct{}
}

// Write waits for its line, unless earlier ones have outlasted their writer's patience.
func (o *output) Write(line []byte) (int, error) {
	o.mu.Lock()
	if len(o.waiting) < maxUnlogged {
		o.waiting = append(o.waiting, line...)
	} else {
		o.dropped++
	}
	idle := o.drained == nil
	if idle {
		o.drained = make(chan struct{})
		go o.drain()
	}
	o.mu.Unlock()
	if idle {
		o.wait(logPatience)
	}
	return len(line), nil
}

func (o *output) wait(limit time.Duration) {
	o.mu.Lock()
	drained := o.drained
	o.mu.Unlock()
	if drained != nil {
		select {
		case <-drained:
		case <-time.After(limit):
		}
	}
}

func (o *output) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.waiting) > 0 {
		lines := o.waiting
		if o.dropped > 0 {
			lines = fmt.Appendf(lines, "time=%s level=WARN msg=\"the log was not taking lines, and some were dropped\" lines=%d\n", time.Now().Format(time.RFC3339), o.dropped)
		}
		o.waiting, o.dropped = nil, 0
		o.mu.Unlock()
		_, _ = o.to.Write(lines) // There is nowhere to report a failure.
		o.mu.Lock()
	}
	close(o.drained)
	o.drained = nil
}
