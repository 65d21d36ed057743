package crossshard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/database"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/twophase"
	"shoal/internal/replication/replog"
	"shoal/internal/topology"
	"shoal/slots"
)

// The limits of one attempt. Past one it is undone.
const (
	// MaxKeys counts a key once for each step that names it.
	MaxKeys = 1 << 20
	// MaxBytes bounds the steps' arguments and replies together, and the effects on one shard.
	MaxBytes = 256 << 20
)

// The failures for those limits.
var (
	errManyKeys  = Failure{Refused, fmt.Sprintf("ERR The request uses more than %d keys across shards, and was undone", MaxKeys)}
	ErrManyBytes = Failure{Refused, fmt.Sprintf("ERR The request moves more than %d MiB between shards, and was undone", MaxBytes>>20)}
	errTooLong   = Failure{Refused, fmt.Sprintf("ERR The request held keys across shards for more than %v, and was undone", MaxDuration)}
)

var errUnassigned = Failure{Refused, "CLUSTERDOWN Hash slot not served"}

// Attempt is one run of a request, at its home. It is for one goroutine. After a failure it does nothing more.
type Attempt struct {
	transaction *Transaction
	service     *Service
	id          twophase.ID
	routes      *admission.Routes
	began       time.Duration
	keys, bytes int
	err         error
	// local is the home's own branch, once it has one.
	local *branch

	// The Service's lock guards these, but for what the Attempt's own goroutine only reads.
	parts       []*part
	interrupted bool
	answered    broadcast.Wakeup
}

// part is the attempt on one shard.
type part struct {
	admission.Shard
	// begun means that it has been sent work, and voting that it can take no more.
	begun, voting bool
	// queued steps have yet to be sent, and sent ones to be answered.
	queued, sent []*Step
	awaited      bool
	answer       *message
	coverage     uint64
	// asked is when it was last sent work or a probe.
	asked time.Duration
}

// Err returns the failure of the attempt, if it has had one.
func (a *Attempt) Err() error { return a.err }

// Poll is Err for a caller that has long sent nothing: it also sees that the attempt has
// run out of time, or has been interrupted.
func (a *Attempt) Poll() error {
	if a.err == nil {
		a.collect()
	}
	return a.err
}

// Refuse fails the attempt, and has the request answered with that error.
func (a *Attempt) Refuse(text string) { _ = a.fail(Failure{Refused, text}) }

func (a *Attempt) fail(err error) error {
	a.err = cmp.Or(a.err, err)
	return a.err
}

func (a *Attempt) partOn(shard admission.Shard) *part {
	for _, p := range a.parts {
		if p.ID == shard.ID {
			return p
		}
	}
	p := &part{Shard: shard}
	if shard.Failed {
		_ = a.fail(Failure{NotNow, "the master of one of its shards is down"})
	}
	a.service.Ledger.Order.Lock()
	defer a.service.Ledger.Order.Unlock()
	a.parts = append(a.parts, p)
	return p
}

func (a *Attempt) isHome(p *part) bool { return p.ID == a.id.Home }

// Send queues a step for the owner of a slot, where it uses those keys. It runs at the next
// Wait or at the end, after the earlier steps for that shard.
func (a *Attempt) Send(slot slots.Slot, keys [][]byte, step *Step) {
	shard, found := a.routes.OwnerOf(slot)
	if step.Kind == Check {
		if shard, found = a.routes.Shard(step.Shard); !found {
			_ = a.fail(ErrChanged)
		}
	}
	if a.keys += len(keys); a.keys > MaxKeys {
		_ = a.fail(errManyKeys)
	} else if !found {
		_ = a.fail(errUnassigned)
	}
	if a.err == nil {
		a.transaction.meet(slot, step.DB, keys)
		a.queue(a.partOn(shard), step)
	}
}

// NeedWholeKeyspace fails the attempt unless it holds every slot. The next one will.
func (a *Attempt) NeedWholeKeyspace() {
	if !a.transaction.whole { // Only an attempt that waits for its locks can have them all.
		a.transaction.whole = true
		_ = a.fail(ErrBusy)
	}
}

// SendToAll queues a copy of a step that uses the whole keyspace for each shard that may hold keys.
func (a *Attempt) SendToAll(step Step) (steps []*Step) {
	a.NeedWholeKeyspace()
	for _, shard := range a.routes.Shards {
		if own := step; shard.HasKeys && a.err == nil {
			a.queue(a.partOn(shard), &own)
			steps = append(steps, &own)
		}
	}
	return steps
}

func (a *Attempt) queue(p *part, step *Step) {
	p.queued = append(p.queued, step)
	for _, arg := range step.Args {
		a.count(arg)
	}
}

func (a *Attempt) count(b []byte) {
	if a.bytes += len(b); a.bytes > MaxBytes {
		_ = a.fail(ErrManyBytes)
	}
}

// Watch queues a step of that kind for some keys of one slot, as part of a Watcher.
func (a *Attempt) Watch(w *Watcher, kind StepKind, db database.ID, keys [][]byte) *Step {
	if w.service == nil {
		w.service, w.seq = a.service, a.service.seq.Add(1)
	}
	step := &Step{Kind: kind, DB: db, Args: keys, Watch: w.seq}
	a.transaction.watcher = w
	a.Send(slots.Of(keys[0]), keys, step)
	return step
}

// Check has the attempt fail with ErrChanged unless a Watcher's keys are as they were.
func (a *Attempt) Check(w *Watcher) {
	for _, check := range w.checks {
		a.Send(slots.Of(check.Args[0]), check.Args, &check)
	}
}

// Wait runs the steps that are queued, side by side on their shards.
func (a *Attempt) Wait() error {
	for a.err == nil && a.anyQueued(nil) {
		a.round(false)
	}
	return a.err
}

func (a *Attempt) anyQueued(except *part) bool {
	return slices.ContainsFunc(a.parts, func(p *part) bool { return p != except && len(p.queued) > 0 })
}

// round sends each shard its steps, and waits for the answers. The home runs its own first,
// so that a single other shard knows that every lock is held.
func (a *Attempt) round(prepare bool) {
	if i := slices.IndexFunc(a.parts, a.isHome); i >= 0 && len(a.parts[i].queued) > 0 {
		a.dispatch(a.parts[i], &message{})
		if a.collect(); a.err != nil || len(a.parts[i].queued) > 0 {
			return
		}
	}
	messages := make([]*message, len(a.parts))
	for i, p := range a.parts {
		if last := !a.anyQueued(p); !a.isHome(p) && !p.voting && (len(p.queued) > 0 || prepare && last) {
			messages[i] = &message{prepare: prepare, last: last}
		}
	}
	for i, m := range messages {
		if m != nil {
			a.dispatch(a.parts[i], m)
		}
	}
	a.collect()
}

// dispatch completes a message of work and sends it. The home's own is done at once.
func (a *Attempt) dispatch(p *part, m *message) {
	s, node := a.service, p.Master
	m.Message, m.steps = twophase.Message{Kind: work, ID: a.id, From: p.ID}, p.queued
	if m.first = !p.begun; m.first {
		m.client = a.transaction.Client
	}
	if a.isHome(p) {
		node = ""
	}
	if w := a.transaction.watcher; w != nil && !slices.Contains(w.nodes, node) && slices.ContainsFunc(m.steps, func(s *Step) bool { return s.Kind != Command }) {
		w.nodes = append(w.nodes, node)
	}
	s.lock()
	p.begun, p.awaited, p.answer, p.sent, p.queued = true, true, nil, p.queued, nil
	if !a.isHome(p) {
		p.asked = s.now()
		s.unlock()
		s.Courier.Send(node, m.append)
		return
	}
	b := s.branchFor("", m)
	s.unlock()
	answer := s.runSteps(b, m)
	if a.local = b; b != nil {
		s.putBack(b, false)
	}
	s.lock()
	p.answer = answer
	s.unlock()
}

// receive takes the results of a round. It needs the Service's lock, and a may be nil.
func (a *Attempt) receive(m *message) {
	if a == nil {
		return
	}
	for _, p := range a.parts {
		if p.ID == m.From && p.awaited {
			p.answer = m
		}
	}
	a.look()
}

// look wakes the attempt if its round is over. It needs the Service's lock, and a may be nil.
func (a *Attempt) look() {
	if a != nil && a.roundIsOver() {
		a.answered.Send()
	}
}

func (a *Attempt) roundIsOver() bool {
	machine, over := &a.service.machine, true
	if a.interrupted || !machine.IsOpen(a.id) {
		return true
	}
	for _, p := range a.parts {
		switch {
		case !p.awaited:
		case p.answer != nil && p.answer.failure.Kind != 0 && p.answer.failure.Kind != Asked:
			return true
		case a.owes(p):
			over = false
		}
	}
	return over
}

// interrupt needs the Service's lock.
func (a *Attempt) interrupt() {
	a.interrupted = true
	a.answered.Send()
}

// review interrupts an attempt that would wait in vain. It needs the Service's lock.
func (a *Attempt) review(now time.Duration) {
	changed := func(p *part) bool {
		shard, found := a.service.state.Routes.Shard(p.ID)
		return !found || shard.Epoch != p.Epoch || shard.Failed
	}
	if now-a.began > MaxDuration || !a.service.machine.IsOpen(a.id) || slices.ContainsFunc(a.parts, changed) {
		a.interrupt()
	} else {
		a.probeSilent(now)
	}
}

// collect waits for the end of a round, and gives the steps their replies.
func (a *Attempt) collect() {
	s := a.service
	for s.lock(); !a.roundIsOver(); s.lock() {
		s.unlock()
		<-a.answered
	}
	broken := a.interrupted || !s.machine.IsOpen(a.id)
	var answered []*part
	for _, p := range a.parts {
		if p.awaited && p.answer != nil {
			answered = append(answered, p)
		}
		p.awaited = false
	}
	s.unlock()
	if s.now()-a.began > MaxDuration {
		_ = a.fail(errTooLong)
	}
	for _, p := range answered {
		p.voting = p.answer.voting
	}
	for _, p := range answered {
		a.take(p, p.answer)
	}
	if broken {
		_ = a.fail(errNoBranch)
	}
}

func (a *Attempt) take(p *part, answer *message) {
	if len(answer.replies) > len(p.sent) || answer.failure.Kind == Asked && len(answer.replies) == len(p.sent) {
		_ = a.fail(Failure{Refused, "ERR Another node gave a faulty answer"})
		return
	}
	for i, reply := range answer.replies {
		p.sent[i].Reply, p.sent[i].Shard = reply, p.ID
		if a.count(reply); p.sent[i].Vital && p.sent[i].Reply.Failed() {
			_ = a.fail(Failure{Refused, string(p.sent[i].Reply.Text())})
		}
	}
	p.coverage = answer.coverage
	switch rest := p.sent[len(answer.replies):]; answer.failure.Kind {
	case 0:
	case Asked:
		a.follow(p, rest, topology.ShardID(answer.failure.Text))
	default:
		_ = a.fail(answer.failure)
	}
}

// follow sends the first of a shard's steps to where its keys have moved, and queues the others again.
func (a *Attempt) follow(from *part, steps []*Step, to topology.ShardID) {
	target, found := a.routes.Shard(to)
	if !found || steps[0].Asking || slices.ContainsFunc(a.parts, func(p *part) bool { return p.voting }) {
		// No lock may be taken once a shard has voted, so next time they vote after the last step.
		a.transaction.cautious = true
		_ = a.fail(Failure{NotNow, "its keys are moving"})
		return
	}
	steps[0].Asking = true
	p := a.partOn(target)
	p.queued, from.queued = append(p.queued, steps[0]), slices.Concat(steps[1:], from.queued)
}

// Prepare runs the remaining steps, and has every other shard vote.
func (a *Attempt) Prepare() error {
	if a.transaction.cautious {
		_ = a.Wait()
	}
	undecided := func(p *part) bool { return len(p.queued) > 0 || !a.isHome(p) && !p.voting }
	for a.err == nil && slices.ContainsFunc(a.parts, undecided) {
		a.round(true)
	}
	return a.err
}

func (a *Attempt) others() (shards []topology.ShardID) {
	for _, p := range a.parts {
		if p.begun && !a.isHome(p) {
			shards = append(shards, p.ID)
		}
	}
	return shards
}

// commit follows Prepare, and returns what the client's reply must show at the gate.
func (a *Attempt) commit(ctx context.Context) (ticket replog.Ticket, err error) {
	s := a.service
	if !s.awaitLease(ctx, a.id.Epoch) {
		return ticket, a.fail(errNoBranch)
	}
	var share *twophase.Share
	var announce func(replog.Ticket)
	if a.local != nil {
		s.lock()
		b := s.branchFor("", &message{Message: twophase.Message{ID: a.id}})
		if s.unlock(); b == nil {
			return ticket, a.fail(errNoBranch)
		}
		defer s.putBack(b, true)
		share, announce = b.Withdraw()
	}
	s.lock()
	// A shard without slots may be removed at any time, and its outcomes with it.
	committed := (a.local == nil || s.mayGoOn(a.local, s.now())) && s.machine.Leads() && s.state.Routes.Own.HasKeys &&
		s.machine.Commit(s.now(), a.id, a.others(), share)
	ticket = replog.Ticket{Era: s.Gate.Era(), After: s.Log.End()}
	end := s.logged
	if s.unlock(); !committed {
		return ticket, a.fail(errNoBranch)
	}
	if share != nil {
		if a.local.Apply(share, end); announce != nil {
			announce(ticket)
		}
	}
	return ticket, nil
}

// close ends the attempt. Unless it has committed, it is undone everywhere.
func (a *Attempt) close(committed bool) {
	s := a.service
	s.lock()
	if !committed {
		s.machine.Abort(a.id, a.others())
	}
	delete(s.attempts, a.id)
	b := s.branches[a.id]
	if b != nil {
		b.busy = true
	}
	if s.unlock(); b != nil {
		s.putBack(b, true)
	}
}
