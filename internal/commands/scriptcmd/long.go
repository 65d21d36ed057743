package scriptcmd

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/engine"
	"shoal/internal/script"
)

const (
	// onLoop is how long a script may run on its event loop.
	onLoop = time.Millisecond
	// patience is how long a script runs before anything may end it, unless it is busy sooner.
	patience = 250 * time.Millisecond

	errInTheWay engine.Error = "TRYAGAIN The script was ended and undone, because its node or slot is changing"
)

// kind is what differs between a script and a function that runs for long.
type kind struct{ busy, killed engine.Error }

var (
	evalKind = &kind{
		busy:   "BUSY Shoal is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.",
		killed: "ERR Script killed by user with SCRIPT KILL.",
	}
	functionKind = &kind{
		busy:   "BUSY Shoal is busy running a script. You can only call FUNCTION KILL or SHUTDOWN NOSAVE.",
		killed: "ERR Script killed by user with FUNCTION KILL.",
	}
)

// longRuns lists the runs that have left their loops.
type longRuns struct {
	// stopping ends the runs while it is above 0.
	stopping atomic.Int32
	pace     pace

	mu    sync.Mutex
	hosts []*host // the oldest first
}

// watch takes a run off its loop, and later makes it busy. It returns the run's age.
func (h *host) watch() time.Duration {
	if h.started.IsZero() {
		h.started = time.Now()
	}
	age := time.Since(h.started)
	if age >= onLoop && !h.long {
		h.long = true
		h.call.MarkLongHeld()
		h.family.long.add(h)
	}
	if h.long && age-h.paced >= onLoop {
		time.Sleep(h.family.long.pace.charge(h.started.Add(age), age-h.paced))
		h.paced = time.Since(h.started)
	}
	if h.long && !h.busy && isBusy(h.call, age) {
		h.busy = true
		h.family.logger.Warn("a script is running for longer than busy-reply-threshold", "command", string(h.request[0]), "client", h.call.Client.ID)
		h.call.SetBusy(h.kind.busy)
	}
	return age
}

func isBusy(c *engine.Call, age time.Duration) bool {
	threshold := c.LatestSettings().BusyReplyThreshold
	return threshold > 0 && age >= threshold
}

// Poll implements script.Host.
func (h *host) Poll() error {
	switch age := h.watch(); {
	case h.killed.Load():
		return h.end(h.kind.killed)
	case age < patience:
	case h.family.long.stopping.Load() > 0 || h.call.InTheWay():
		return h.end(errInTheWay)
	case h.call.Overstays():
		return h.end(engine.ErrOverstayed)
	case h.call.Abandoned():
		return engine.ErrRunAgain
	}
	return nil
}

// end has the run undone, and returns the error with which it must end.
func (h *host) end(why engine.Error) error {
	h.call.Abandon(why)
	return why
}

// Rest implements script.Host.
func (h *host) Rest(d time.Duration) error {
	if h.watch(); !h.long {
		d = onLoop // after which it leaves its loop
	}
	time.Sleep(d)
	h.paced = time.Since(h.started) // resting takes no processor
	return h.Poll()
}

// Memory implements script.Host.
func (h *host) Memory() *script.Pool { return h.family.memory }

func (l *longRuns) add(h *host) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hosts = append(l.hosts, h)
}

func (l *longRuns) remove(h *host) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hosts = slices.DeleteFunc(l.hosts, func(other *host) bool { return other == h })
}

// kill ends the oldest run of a kind.
func (l *longRuns) kill(c *engine.Call, k *kind) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	refusal := engine.Error("NOTBUSY No scripts in execution right now.")
	for _, h := range l.hosts {
		switch age := time.Since(h.started); {
		case age < patience && !isBusy(c, age), h.killed.Load():
		case h.kind == k:
			h.killed.Store(true)
			return c.OK()
		default:
			refusal = h.kind.busy
		}
	}
	return refusal
}

// oldestFunction returns the request and the age of the function that has run longest, if any.
func (l *longRuns) oldestFunction() (request [][]byte, age time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range l.hosts {
		if h.kind == functionKind {
			for _, arg := range h.request {
				request = append(request, bytes.Clone(arg))
			}
			return request, time.Since(h.started)
		}
	}
	return nil, 0
}

// Stop ends and undoes long scripts, from now until resume is called.
func (f *Family) Stop() (resume func()) {
	f.long.stopping.Add(1)
	return func() { f.long.stopping.Add(-1) }
}
