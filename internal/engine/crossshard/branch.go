package crossshard

import (
	"context"
	"errors"
	"time"

	"shoal/internal/engine/admission"
	"shoal/internal/engine/twophase"
	"shoal/internal/engine/watch"
	"shoal/internal/replication/replog"
	"shoal/internal/topology"
)

const (
	// MaxDuration bounds how long an attempt keeps its locks.
	MaxDuration = 30 * time.Second
	// lockPatience bounds a wait for locks, since the attempt holds other shards' meanwhile.
	lockPatience = 250 * time.Millisecond
	// WholePatience is that for a whole shard, whose open attempts must all end first.
	WholePatience = time.Second
)

// Branch is an attempt's hold on this node's keys. One goroutine at a time uses it, and
// its errors are Failures.
type Branch interface {
	// Begin comes first. It waits for locks, if any are given, until ctx ends.
	Begin(ctx context.Context, client Client, locks *Locks) error
	// Run tries for the locks of a step, runs it in place and returns its reply.
	// watched is the watch of a step that has one, and nil if that is unknown.
	Run(step *Step, watched *watch.Set) ([]byte, error)
	// Coverage is that of the routes under which it locked every slot, or 0.
	Coverage() uint64
	// Wrote reports whether it has done anything that must wait for the outcome.
	Wrote() bool
	// Withdraw undoes its steps, and returns what they did and how to raise their events. It keeps its locks.
	Withdraw() (share *twophase.Share, announce func(replog.Ticket))
	// Reclaim stands in for Begin. It locks the keys of an attempt that has prepared, whatever the state.
	Reclaim(share *twophase.Share)
	// Apply gives the keys the effects of a share, which the log has up to end.
	Apply(share *twophase.Share, end replog.Position)
	// End undoes what has not been withdrawn, and gives up the locks.
	End()
}

// branch is a Branch, with what the Service knows of it.
type branch struct {
	id twophase.ID
	// home is the node that runs the attempt, or "" for this one.
	home  topology.NodeID
	began time.Duration
	// state is the node's when it began. Any change ends it, so that no pass over the locks waits for it.
	state *admission.State
	// stop ends its wait for locks.
	ctx  context.Context //nolint:containedctx // it lasts as long as the branch
	stop context.CancelFunc
	// busy means that a goroutine is using it, which must End it if ended is set meanwhile.
	busy, ended bool
	Branch
}

// branchFor returns the branch of an attempt, marked as busy, or nil if it has none and
// cannot have one. It needs the lock.
func (s *Service) branchFor(home topology.NodeID, m *message) *branch {
	b, now := s.branches[m.ID], s.now()
	if m.first && b == nil && (m.locks.Whole || s.wantingAll.Load() == 0 && now >= time.Duration(s.holdUntil.Load())) && s.passesCuts(now) && s.machine.Join(m.ID) {
		b = &branch{id: m.ID, home: home, began: now, state: s.state, Branch: s.NewBranch()}
		b.ctx, b.stop = context.WithCancel(context.Background())
		s.branches[m.ID] = b
	}
	if b == nil || b.busy || !s.machine.Joined(m.ID) {
		return nil
	}
	b.busy = true
	return b
}

// mayGoOn needs the lock.
func (s *Service) mayGoOn(b *branch, now time.Duration) bool {
	if !s.machine.Joined(b.id) || now-b.began > MaxDuration || b.state != s.state {
		return false
	}
	home, found := s.state.Routes.Shard(b.id.Home)
	return !found || home.Epoch < b.id.Epoch || home.Epoch == b.id.Epoch && !home.Failed
}

// end gives a branch up, if it is not nil (rule 2). It needs the lock.
func (s *Service) end(b *branch) {
	if b == nil || b.ended {
		return
	}
	b.ended = true
	b.stop()
	s.machine.Leave(b.id)
	delete(s.branches, b.id)
	if !b.busy {
		s.working.Go(b.End) // undoing may take a while
	}
}

// putBack says that the caller no longer uses a branch, and ends it if told to.
func (s *Service) putBack(b *branch, end bool) {
	s.lock()
	if end {
		s.end(b)
	}
	b.busy, end = false, b.ended
	if s.unlock(); end {
		b.End()
	}
}

var errNoBranch = Failure{NotNow, "a shard is changing its master, or is paused"}

// runSteps returns the results of a work message. b may be nil.
func (s *Service) runSteps(b *branch, m *message) *message {
	answer := &message{Message: twophase.Message{Kind: results, ID: m.ID}}
	var err error
	switch {
	case b == nil:
		err = errNoBranch
	case m.waits:
		err = s.awaitLocks(b, m)
	case m.first:
		err = b.Begin(b.ctx, m.client, nil)
	}
	for i := 0; err == nil && i < len(m.steps); i++ {
		var reply []byte
		if reply, err = s.runStep(b, m.steps[i]); err == nil {
			answer.replies = append(answer.replies, reply)
		}
	}
	if answer.failure, _ = errors.AsType[Failure](err); err == nil {
		answer.coverage = b.Coverage()
	}
	return answer
}

// awaitLocks begins a branch that waits. While one waits for the whole shard no other begins,
// or it would seldom find every slot free at once.
func (s *Service) awaitLocks(b *branch, m *message) error {
	patience := lockPatience
	if m.locks.Whole {
		patience = WholePatience
		s.wantingAll.Add(1)
		defer s.wantingAll.Add(-1)
	}
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	return b.Begin(ctx, m.client, &m.locks)
}

// work does for a participant what a message from its home asks.
func (s *Service) work(home topology.NodeID, b *branch, m *message) {
	answer := s.runSteps(b, m)
	answer.From = m.From
	answer.voting = answer.failure.Kind == 0 && m.prepare && (m.last || b.Wrote())
	if b != nil && !answer.voting {
		// The next steps may come as soon as the answer has gone.
		s.putBack(b, answer.failure.Kind != 0 && answer.failure.Kind != Asked)
	}
	s.Courier.Send(home, answer.append)
	if !answer.voting {
		return
	}
	share, announce := b.Withdraw()
	s.lock()
	if !s.mayGoOn(b, s.now()) {
		s.machine.Leave(b.id)
	}
	if announce != nil && s.machine.Joined(b.id) {
		s.announcements[b.id] = announce
	}
	if s.machine.Prepare(s.now(), b.id, share); !s.machine.Leads() {
		s.Courier.Send(home, (&message{Message: twophase.Message{Kind: twophase.VoteNo, ID: b.id}}).append)
	}
	s.unlock()
	s.putBack(b, true)
}

// apply locks the keys of an attempt in doubt and calls decide. If that has logged its effects, the keys get them.
func (s *Service) apply(attempt *twophase.InDoubt, decide func()) {
	b := s.NewBranch()
	defer b.End()
	b.Reclaim(&attempt.Share)
	defer s.Ledger.BeginApply(attempt)()
	s.lock()
	wasInDoubt := s.Ledger.Get(attempt.ID) != nil
	decide()
	committed, announce := wasInDoubt && s.Ledger.Get(attempt.ID) == nil, s.announcements[attempt.ID]
	ticket := replog.Ticket{Era: s.Gate.Era(), After: s.logged}
	if committed {
		delete(s.announcements, attempt.ID)
	}
	if s.unlock(); committed {
		if b.Apply(&attempt.Share, ticket.After); announce != nil {
			announce(ticket)
		}
	}
}

// Settle ends the doubt about an attempt, as an operator says. It reports false if this master has no such attempt.
func (s *Service) Settle(id string, commit bool) (settled bool) {
	attempt := s.Ledger.Oldest(func(attempt *twophase.InDoubt) bool { return attempt.ID.String() == id })
	if attempt == nil {
		return false
	}
	decide := func() {
		settled = s.machine.Leads() && s.Ledger.Get(attempt.ID) != nil
		s.machine.Settle(attempt.ID, commit)
	}
	if commit {
		s.apply(attempt, decide)
	} else {
		s.lock()
		decide()
		s.unlock()
	}
	return settled
}
