package scriptcmd

import (
	"bytes"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/engine"
	"shoal/internal/script"
)

const (
	// onLoop is how long a script may run on its event loop.
	onLoop = time.Millisecond
	// patience is how long a script runs before anything may end it, unless it is busy sooner.
	patience = 250 * time.Millisecond

	errUnkillable engine.Error = "UNKILLABLE Sorry the script already executed write commands against the dataset. " +
		"You can either wait the script termination or kill the server in a hard way using the SHUTDOWN NOSAVE command."
	errInTheWay engine.Error = "TRYAGAIN The script was ended, before it wrote, because its node or slot is changing"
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
	// stopping ends the runs that have not written, and while discarding is above 0 the others end too.
	stopping   atomic.Bool
	discarding atomic.Int32
	left       broadcast.Signal
	pace       pace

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
		h.call.Linger()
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
	age, long := h.watch(), &h.family.long
	switch fate := h.fate.Load(); {
	case fate == killed:
		return h.kind.killed
	case age < patience:
	case fate == harmless && (long.stopping.Load() || long.discarding.Load() > 0 || h.call.InTheWay()):
		return errInTheWay
	case fate == harmless && h.call.Overstays():
		return engine.ErrOverstayed
	case long.discarding.Load() > 0:
		h.call.Void()
		return h.kind.killed
	}
	return nil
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
	l.left.Fire()
}

// kill ends the oldest run of a kind that can be ended.
func (l *longRuns) kill(c *engine.Call, k *kind) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	refusal := engine.Error("NOTBUSY No scripts in execution right now.")
	for _, h := range l.hosts {
		switch age := time.Since(h.started); {
		case age < patience && !isBusy(c, age), h.fate.Load() == killed:
		case h.kind == k && h.fate.CompareAndSwap(harmless, killed):
			return c.OK()
		case h.fate.Load() == written:
			refusal = errUnkillable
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

// YieldToShutdown lets a SHUTDOWN go ahead. One that saves is refused while a
// script is busy. One that does not ends long scripts, until undo is called.
func (f *Family) YieldToShutdown(c *engine.Call, noSave bool) (undo func(), err error) {
	l := &f.long
	if noSave {
		l.discarding.Add(1)
		return func() { l.discarding.Add(-1) }, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.hosts) > 0 && isBusy(c, time.Since(l.hosts[0].started)) {
		return nil, l.hosts[0].kind.busy
	}
	return func() {}, nil
}

// Stop ends long scripts that have not written, from now on, and waits for those
// that are running. For an endless one that has, that is until SHUTDOWN NOSAVE.
func (f *Family) Stop() {
	l := &f.long
	l.stopping.Store(true)
	now := time.Now()
	for {
		left := l.left.Next()
		l.mu.Lock()
		running := slices.ContainsFunc(l.hosts, func(h *host) bool { return h.started.Before(now) })
		l.mu.Unlock()
		if !running {
			return
		}
		select {
		case <-left:
		case <-time.After(5 * time.Second):
			f.logger.Warn("waiting to stop until a script that has written ends; SHUTDOWN NOSAVE gives it up")
		}
	}
}
