// Package admission holds what decides whether a command may run on this node
// now: the slot routes, the lease, the role and the reasons to refuse or pause
// writes. Each has one owner, which sets it here; the dispatcher reads them all
// with one atomic load. It imports only the packages at the bottom of the tree.
//
// The dispatcher reads the state while it holds the command's slot locks. So a
// change followed by the keyspace's Barrier leaves no command running under the
// old state.
package admission

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/slots"
)

// State is an immutable view of the conditions.
type State struct {
	// Routes is nil on a standalone node.
	Routes *Routes
	// Replica makes clients' writes fail, and leaves expiry to the master.
	Replica bool
	// Stale is set on a replica whose link to its master is down.
	Stale bool
	// Loading makes most commands answer LOADING.
	Loading bool
	// ClientPause is what CLIENT PAUSE holds back, until ClientPauseEnd.
	ClientPause    ClientPause
	ClientPauseEnd time.Time

	pauses   int
	refusals [causes]string
}

// Cause is a reason to refuse writes. The lowest that applies gives the error.
type Cause uint8

// The causes.
const (
	SnapshotFailed Cause = iota
	AppendFailed
	FilesMissing
	TooFewReplicas
	causes
)

// OneSlot reports whether a request's keys must all be in one slot.
func (s *State) OneSlot() bool { return s.Routes != nil && !s.Routes.Standalone }

// Leads reports whether the node is a master in a cluster, and may add to its log.
func (s *State) Leads() bool {
	return s.Routes != nil && s.Routes.Leading && !s.Replica && !s.Loading && !s.WritesPaused()
}

// WritesPaused reports whether writes must wait.
func (s *State) WritesPaused() bool { return s.pauses > 0 }

// WriteRefusal returns the error that writes get, or "".
func (s *State) WriteRefusal() string {
	for _, text := range s.refusals {
		if text != "" {
			return text
		}
	}
	return ""
}

// Follows reports whether what expires or is evicted is for another server to say: a master, or a standby's source.
func (s *State) Follows() bool { return s.Replica || s.Routes != nil && s.Routes.Standby }

// MayExpire reports whether this node may now delete the expired keys of a slot.
func (s *State) MayExpire(slot slots.Slot) bool {
	if s.Follows() || s.Loading || s.WritesPaused() || s.ClientPause != NoPause {
		return false
	}
	if s.Routes == nil || s.Routes.IsServed(slot) {
		return true
	}
	return !s.Routes.Down && s.Routes.Slots[slot].Status.Serves()
}

// Control publishes the State and the lease.
type Control struct {
	state atomic.Pointer[State]
	start time.Time
	lease atomic.Int64 // monotonic nanoseconds after start

	mu                    sync.Mutex // orders the updates
	changed, stateChanged broadcast.Signal
	observers             []func(old, next *State)
	pauseTimer            *time.Timer
}

// New returns the Control of a standalone master that needs no lease.
func New() *Control {
	c := &Control{start: time.Now()}
	c.state.Store(&State{})
	c.lease.Store(math.MaxInt64)
	return c
}

// State returns the present conditions.
func (c *Control) State() *State { return c.state.Load() }

// Changed returns a channel that is closed at the next change of the state or
// the lease. Take it before reading the condition that is awaited.
func (c *Control) Changed() <-chan struct{} { return c.changed.Next() }

// StateChanged is Changed without the lease, which is renewed all the time.
func (c *Control) StateChanged() <-chan struct{} { return c.stateChanged.Next() }

// Observe has each later change of the state told to observer, in order, once State
// returns next. The observer must not wait or change the state.
func (c *Control) Observe(observer func(old, next *State)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.observers = append(c.observers, observer)
}

func (c *Control) update(change func(*State)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := *c.State()
	change(&next)
	old := c.state.Swap(&next)
	for _, observer := range c.observers {
		observer(old, &next)
	}
	c.changed.Fire()
	c.stateChanged.Fire()
}

// SetRoutes publishes routes, which must not be changed afterwards.
func (c *Control) SetRoutes(r *Routes) {
	r.markServed()
	c.update(func(s *State) { s.Routes = r })
}

// SetRole says whether the node is a replica and, if so, whether its link is down.
// The role's owner is replication.Replicator, and nothing else calls this.
func (c *Control) SetRole(replica, stale bool) {
	c.update(func(s *State) { s.Replica, s.Stale = replica, replica && stale })
}

// SetLoading says whether the keyspace is being loaded.
func (c *Control) SetLoading(loading bool) { c.update(func(s *State) { s.Loading = loading }) }

// RefuseWrites gives writes an error, such as "MISCONF ...". An empty text lifts it.
func (c *Control) RefuseWrites(cause Cause, text string) {
	c.update(func(s *State) { s.refusals[cause] = text })
}

// SetTooFewReplicas says whether writes are refused under min-replicas-to-write.
func (c *Control) SetTooFewReplicas(tooFew bool) {
	text := ""
	if tooFew {
		text = "NOREPLICAS Not enough good replicas to write."
	}
	c.RefuseWrites(TooFewReplicas, text)
}

// PauseWrites makes writes and expiry wait until resume is called. Pauses nest,
// and resume may be called more than once.
func (c *Control) PauseWrites() (resume func()) {
	c.update(func(s *State) { s.pauses++ })
	return sync.OnceFunc(func() { c.update(func(s *State) { s.pauses-- }) })
}

// SetLease makes commands on the data of a master wait from the deadline on.
// The zero time takes the lease away.
func (c *Control) SetLease(deadline time.Time) { c.setLease(deadline.Sub(c.start)) }

// WaiveLease lets commands run without a lease, until the next SetLease.
func (c *Control) WaiveLease() { c.setLease(math.MaxInt64) }

func (c *Control) setLease(afterStart time.Duration) {
	c.lease.Store(int64(afterStart))
	c.changed.Fire()
}

// Leased reports whether the lease holds at now, which must have been read
// after the request was.
func (c *Control) Leased(now time.Time) bool {
	lease := c.lease.Load()
	return lease == math.MaxInt64 || int64(now.Sub(c.start)) < lease
}
