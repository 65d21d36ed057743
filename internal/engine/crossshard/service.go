// Package crossshard runs one request on several shards, by two-phase locking. The
// request's home sends each step to the owner of its keys (see Transaction), where a
// branch runs it in place and keeps its locks. Package twophase then decides the outcome.
// docs/across-shards.md states the rules.
//
// It knows nothing of commands: the engine runs the steps, and splits requests into them.
package crossshard

import (
	"container/list"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/pulse"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/twophase"
	"shoal/internal/engine/watch"
	"shoal/internal/replication/logmark"
	"shoal/internal/replication/replog"
	"shoal/internal/topology"
	"shoal/internal/wire/resp"
)

// resendAfter is how long a vote, an outcome or a done may take.
const resendAfter = time.Second

// Courier carries messages between nodes, in order for each.
type Courier interface {
	// Send queues what write appends, and never waits. If that may not arrive, Service.Lost is called.
	Send(to topology.NodeID, write func(dst []byte) []byte)
}

// Parts are what a Service works on.
type Parts struct {
	Ledger  *twophase.Ledger
	Clock   *logmark.Clock
	Log     *replog.Log
	Gate    *replog.Gate
	Control *admission.Control
	Watches *watch.Table
	// NewBranch returns one that holds no lock.
	NewBranch func() Branch
	Courier   Courier
}

// Service is one node's part in requests across shards.
type Service struct {
	Parts
	started time.Time
	seq     atomic.Uint64
	// holdUntil is the time since started until which no branch begins.
	holdUntil atomic.Int64
	// wantingAll counts the branches that wait for every slot.
	wantingAll atomic.Int32
	// working counts the goroutines that run steps or apply outcomes.
	working sync.WaitGroup
	// gatedAdded is sent when gated grows.
	gatedAdded broadcast.Wakeup
	tally      tally

	// Ledger.Order guards the rest: see lock.
	machine  twophase.Machine
	state    *admission.State
	stopped  bool
	attempts map[twophase.ID]*Attempt
	branches map[twophase.ID]*branch
	// cutHolds has, by token, the time since started at which each hold for a backup runs out.
	cutHolds map[uint64]time.Duration
	// announcements raise the events of prepared attempts, once those have committed.
	announcements map[twophase.ID]func(replog.Ticket)
	watches       map[watchID]keptWatch
	waiters       waiters
	gated         []gatedMessage
	// logged is where the log ended after the last record, and flushed what that was at the last review.
	logged, flushed replog.Position
	record          []byte
}

type gatedMessage struct {
	to topology.ShardID
	// node, if set, stands in for that shard's master, which this node may hear of late.
	node topology.NodeID
	twophase.Message
	ticket replog.Ticket
	epoch  uint64
}

// New returns a Service, which needs Run.
func New(parts Parts) *Service {
	s := &Service{
		Parts: parts, started: time.Now(), gatedAdded: broadcast.NewWakeup(),
		attempts: map[twophase.ID]*Attempt{}, branches: map[twophase.ID]*branch{}, cutHolds: map[uint64]time.Duration{},
		announcements: map[twophase.ID]func(replog.Ticket){}, watches: map[watchID]keptWatch{},
		waiters: waiters{byWatch: map[uint64]*Waiter{}, queues: map[string]*list.List{}},
	}
	// Another process of this node may have left watches on other nodes.
	s.seq.Store(uint64(rand.Uint32()) << 24)
	s.machine = twophase.Machine{Ledger: parts.Ledger, Host: (*host)(s), Patience: resendAfter}
	return s
}

func (s *Service) now() time.Duration { return time.Since(s.started) }

// lock takes Ledger.Order, and only then reads the node's state. So whoever changes that,
// and then passes the locks, knows that no record is logged under the old one.
func (s *Service) lock() {
	s.Ledger.Order.Lock()
	s.state = s.Control.State()
	if routes := s.state.Routes; s.state.Leads() && !s.stopped {
		s.machine.Lead(routes.Own.ID, routes.Own.Epoch)
	} else {
		s.machine.Lead("", 0)
	}
}

func (s *Service) unlock() { s.Ledger.Order.Unlock() }

// host is the Machine's view of a Service that is locked.
type host Service

func (h *host) Epoch(id topology.ShardID) (uint64, bool) {
	shard, found := h.state.Routes.Shard(id)
	return shard.Epoch, found
}

func (h *host) LeftEmpty(id topology.ShardID) bool {
	return slices.Contains(h.state.Routes.Emptied, id)
}

func (h *host) Log(r *twophase.Record, effects *twophase.Share, decided logmark.Time) {
	if !h.Parts.Log.Active() {
		return
	}
	h.Clock.Stamp(h.Parts.Log, time.Now().UnixMilli())
	out, wraps := resp.Writer{Buf: h.record[:0]}, effects != nil && len(effects.Effects) > 0
	if wraps {
		out.Buf = append(resp.AppendCommand(out.Buf, "MULTI"), effects.Effects...)
	}
	if wraps && decided != 0 && h.Clock.Running() {
		out.Buf = (&logmark.Mark{Kind: logmark.Decided, After: decided}).Append(out.Buf)
	}
	if r.Kind != twophase.NoRecord {
		var small [256]byte
		out.Array(2)
		out.BulkString("PING")
		out.Bulk(r.Append(small[:0]))
	}
	if wraps {
		out.Buf = resp.AppendCommand(out.Buf, "EXEC")
		h.logged = h.Parts.Log.AppendIn(effects.First, effects.Last, out.Buf)
	} else {
		h.logged = h.Parts.Log.Append(out.Buf)
	}
	const maxKept = 1 << 20
	if cap(out.Buf) <= maxKept {
		h.record = out.Buf
	}
}

func (h *host) Send(to topology.ShardID, m twophase.Message, gated bool) {
	if !gated {
		(*Service)(h).sendToShard(to, &message{Message: m})
		return
	}
	var node topology.NodeID
	if b := h.branches[m.ID]; b != nil { // A vote is of use only to the node that runs the attempt.
		node = b.home
	}
	(*Service)(h).sendAtGate(to, node, m)
}

// sendAtGate needs the lock.
func (s *Service) sendAtGate(to topology.ShardID, node topology.NodeID, m twophase.Message) {
	ticket := replog.Ticket{Era: s.Gate.Era(), After: s.Log.End()}
	m.Time = s.Clock.Now()
	s.gated = append(s.gated, gatedMessage{to, node, m, ticket, s.state.Routes.Own.Epoch})
	s.gatedAdded.Send()
}

// sendToShard needs no lock.
func (s *Service) sendToShard(to topology.ShardID, m *message) {
	if shard, found := s.Control.State().Routes.Shard(to); found {
		s.Courier.Send(shard.Master, m.append)
	}
}

// passGate sends the gated messages, as many at a time as have gathered (rule 1).
func (s *Service) passGate(ctx context.Context) {
	var batch []gatedMessage
	for {
		select {
		case <-s.gatedAdded:
		case <-ctx.Done():
			return
		}
		s.Ledger.Order.Lock()
		batch, s.gated = s.gated, batch[:0]
		s.Ledger.Order.Unlock()
		s.Log.Flush()
		for _, m := range batch {
			switch passed := (&message{Message: m.Message}); {
			case s.Gate.Wait(ctx, m.ticket) != nil || !s.awaitLease(ctx, m.epoch):
			case m.node != "":
				s.Courier.Send(m.node, passed.append)
			default:
				s.sendToShard(m.to, passed)
			}
		}
	}
}

// awaitLease reports whether the node has the lease of an epoch, at once or after a wait.
func (s *Service) awaitLease(ctx context.Context, epoch uint64) bool {
	var changed <-chan struct{}
	for {
		// The lease is read first, so that it cannot be a later epoch's.
		switch leased, state := s.Control.Leased(time.Now()), s.Control.State(); {
		case !state.Leads() || state.Routes.Own.Epoch != epoch:
			return false
		case leased:
			return true
		case changed != nil:
			select {
			case <-changed:
			case <-ctx.Done():
				return false
			}
		}
		changed = s.Control.Changed()
	}
}

// Receive takes a message from a node, and keeps data. It does not wait for a slot.
func (s *Service) Receive(from topology.NodeID, data []byte) error {
	m, err := parseMessage(data)
	if err != nil {
		return err
	}
	s.lock()
	defer s.unlock()
	if s.stopped {
		return nil
	}
	switch s.Clock.Observe(m.Time); m.Kind {
	case work:
		b := s.branchFor(from, m)
		s.working.Go(func() { s.work(from, b, m) })
	case results:
		s.attempts[m.ID].receive(m)
	case probe:
		s.answerProbe(from, m.Message)
	case gone:
		s.attempts[m.ID].hearGone(m.From)
	case wake:
		s.waiters.wake(m.ID.Seq)
	case unwatch:
		s.dropWatch(watchID{from, m.ID.Seq})
	case twophase.Commit:
		if attempt := s.Ledger.Get(m.ID); attempt != nil {
			s.working.Go(func() { s.apply(attempt, func() { s.machine.Receive(m.Message) }) })
		} else {
			s.machine.Receive(m.Message)
		}
	case twophase.Abort:
		s.machine.Receive(m.Message)
		delete(s.announcements, m.ID)
		s.end(s.branches[m.ID])
	default:
		s.machine.Receive(m.Message)
		s.attempts[m.ID].look()
	}
	return nil
}

// Lost says that messages to or from a node may have been lost. What was under way with it ends.
func (s *Service) Lost(node topology.NodeID) {
	s.lock()
	defer s.unlock()
	for _, a := range s.attempts {
		if slices.ContainsFunc(a.parts, func(p *part) bool { return p.Master == node }) {
			a.interrupt()
		}
	}
	for _, b := range s.branches {
		if b.home == node {
			s.end(b)
		}
	}
	for id := range s.watches {
		if id.home == node {
			s.dropWatch(id)
		}
	}
}

// Hold keeps branches from beginning for a time, so that the marks that there are can go.
func (s *Service) Hold(d time.Duration) {
	for until := int64(s.now() + d); ; {
		if old := s.holdUntil.Load(); old >= until || s.holdUntil.CompareAndSwap(old, until) {
			return
		}
	}
}

// Run does the Service's own work until ctx ends, and then gives up every lock.
func (s *Service) Run(ctx context.Context) {
	s.working.Go(func() { s.passGate(ctx) })
	for ctx.Err() == nil {
		changed := s.Control.StateChanged()
		s.review()
		s.Ledger.WakeWaiters()
		select {
		case <-changed:
		case <-pulse.Next(pulse.Period):
		case <-ctx.Done():
		}
	}
	s.lock()
	s.stopped = true
	s.unlock()
	s.review()
	s.working.Wait()
}

// review ends what can no longer commit, and repeats what may have been lost.
func (s *Service) review() {
	s.lock()
	now := s.now()
	s.machine.Tick(now)
	for _, b := range s.branches {
		if !s.mayGoOn(b, now) {
			s.end(b)
		}
	}
	for _, a := range s.attempts {
		a.review(now)
	}
	maps.DeleteFunc(s.announcements, func(id twophase.ID, _ func(replog.Ticket)) bool { return s.Ledger.Get(id) == nil })
	s.waiters.review(now)
	if s.logged != s.flushed { // Records that nothing waits for go to the replicas now at the latest.
		s.flushed = s.logged
		s.gatedAdded.Send()
	}
	s.unlock()
}
