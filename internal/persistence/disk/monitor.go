package disk

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// An urgent call is a stall if it takes minStall and a stallShare of the timeout.
	minStall   = 100 * time.Millisecond
	stallShare = 20
	// probation is for how many timeouts a disk that was hung or slow counts as slow,
	// so that one which comes and goes is not trusted in between.
	probation = 5
	// maxStep bounds the time that one Check counts. More has passed only if the
	// process was not running, which says nothing about the disk.
	maxStep = 250 * time.Millisecond
)

// Monitor judges a disk by the calls that are made to it. None of its methods
// waits for I/O, and all are safe for concurrent use.
type Monitor struct {
	timeout   func() time.Duration
	origin    time.Time
	condition atomic.Pointer[Condition]

	mu       sync.Mutex
	calls    []call // under way, oldest first
	lastCall Call
	faults   [jobs]error
	checked  time.Time
	// stalled sums the stalls, and drains at a quarter of real time. One call adds
	// at most its patience, which alone does not make the disk slow.
	stalled   time.Duration
	lastStall string
	slowUntil time.Time
}

// Call names a call that is under way.
type Call uint64

type call struct {
	id       Call
	urgency  Urgency
	op, path string
	began    time.Duration // after Monitor.origin
	// waited is its age, less the time in which the process was not running.
	waited time.Duration
}

// NewMonitor returns the Monitor of a sound disk. timeout returns the node
// timeout, of which its limits are shares. The owner calls Check ten times a second.
func NewMonitor(timeout func() time.Duration) *Monitor {
	m := &Monitor{timeout: timeout, origin: time.Now()}
	m.condition.Store(&Condition{})
	return m
}

// Condition returns the last verdict. It takes no lock.
func (m *Monitor) Condition() Condition { return *m.condition.Load() }

// Begin notes that a call is about to be made. End must follow.
func (m *Monitor) Begin(urgency Urgency, op, path string) Call {
	now := time.Since(m.origin)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lastCall++
	m.calls = append(m.calls, call{id: m.lastCall, urgency: urgency, op: op, path: path, began: now})
	return m.lastCall
}

// End notes that a call has returned.
func (m *Monitor) End(id Call) {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.IndexFunc(m.calls, func(c call) bool { return c.id == id })
	c := &m.calls[i]
	// Most calls end before any Check has seen them, and need no look at the clock.
	if c.waited > 0 && c.urgency == Urgent {
		if took, timeout := time.Since(m.origin)-c.began, m.timeout(); took >= max(minStall, timeout/stallShare) {
			m.stalled = min(m.stalled+min(took, Urgent.patience(timeout)), timeout)
			m.lastStall = fmt.Sprintf("%s %s took %v", c.op, c.path, took.Round(time.Millisecond))
		}
	}
	m.calls = slices.Delete(m.calls, i, i+1)
}

// Report says why a job fails, or with nil that it works or no longer matters.
func (m *Monitor) Report(job Job, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil || m.faults[job] != nil {
		m.faults[job] = err
		m.judge(time.Now())
	}
}

// Check brings the verdict up to date, and returns it.
func (m *Monitor) Check() Condition {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	step := min(now.Sub(m.checked), maxStep)
	m.checked, m.stalled = now, max(m.stalled-step/4, 0)
	for i := range m.calls {
		m.calls[i].waited += min(step, now.Sub(m.origin)-m.calls[i].began)
	}
	m.judge(now)
	return m.Condition()
}

func (m *Monitor) judge(now time.Time) {
	timeout, next := m.timeout(), Condition{}
	hung := slices.IndexFunc(m.calls, func(c call) bool { return c.waited >= c.urgency.patience(timeout) })
	if hung >= 0 {
		m.lastStall = fmt.Sprintf("%s %s did not return in time", m.calls[hung].op, m.calls[hung].path)
	}
	if hung >= 0 || m.stalled >= timeout*3/4 {
		m.slowUntil = now.Add(probation * timeout)
	}
	if now.Before(m.slowUntil) {
		next = Condition{State: Slow, Cause: m.lastStall}
	}
	for _, err := range m.faults {
		if err != nil && stateOf(err) > next.State {
			next = Condition{State: stateOf(err), Cause: err.Error()}
		}
	}
	if hung >= 0 {
		next = Condition{State: Hung, Cause: m.lastStall}
	}
	last := m.Condition()
	if next.Bad() {
		if next.Since = last.Since; !last.Bad() {
			next.Since = now
		}
	}
	if next != last {
		m.condition.Store(new(next))
	}
}

// ErrHung is what Await gives up with.
var ErrHung = errors.New("the disk hangs")

// Await returns what work does, unless grace has passed and the disk is hung. Then
// work, if it has begun, goes on by itself, and ends when the disk answers.
func (m *Monitor) Await(grace time.Duration, work func() error) error {
	done, deadline := make(chan error, 1), time.Now().Add(grace)
	begin := sync.OnceFunc(func() { go func() { done <- work() }() })
	for polls := time.Tick(minStall); ; {
		if c := m.Check(); c.State == Hung && !time.Now().Before(deadline) {
			return fmt.Errorf("%w: %s", ErrHung, c.Cause)
		}
		begin()
		select {
		case err := <-done:
			return err
		case <-polls:
		}
	}
}
