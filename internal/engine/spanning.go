package engine

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"shoal/internal/base/database"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/clients"
	"shoal/internal/engine/crossshard"
	"shoal/internal/topology"
	"shoal/internal/wire/resp"
	"shoal/slots"
	"shoal/storage"
)

// A proxy's connection may ask that this node act as the home of requests whose keys are
// on any shards. The handlers of transactions, scripts and commands without keys then run
// here, with no slot locked, and every command on keys becomes steps for their owners.

// errSpans is the reply, on a connection that only refers, to a request that must be sent again on one that spans.
const errSpans Error = "CROSSSLOT The request uses keys of several slots, and has had no effect"

// spanning is the state of an attempt at its home.
type spanning struct {
	attempt *crossshard.Attempt
	// answers has one for each command of the request. They are written once every step has run.
	answers []func() error
}

// Span lets the engine take part in requests across shards. It is called once, before any client is served.
func (e *Engine) Span(courier crossshard.Courier) *crossshard.Service {
	e.spareBranches.New = func() any { return &branch{w: e.NewWorker()} }
	e.Across = crossshard.New(crossshard.Parts{
		Ledger: &e.Keyspace.Attempts, Clock: &e.Keyspace.Clock, Log: e.Log, Gate: e.Gate, Control: e.Control, Watches: &e.Watches, NewBranch: e.newBranch, Courier: courier,
	})
	return e.Across
}

// Close frees what the engine keeps for requests across shards, once none runs.
func (e *Engine) Close() error { return e.scratch.close() }

// spans reports whether a planned request of a proxy is more than this node can run under one lock.
func (w *Worker) spans(c *Session, r *Request, state *admission.State) bool {
	p, runs := &w.plan, c.Spanning == clients.Spans
	if p.flags&Replays != 0 {
		return w.engine.Across != nil
	}
	if !state.OneSlot() || p.queueing || w.engine.Across == nil {
		return false
	}
	foreign := len(p.slots) == 1 && !state.Routes.IsServed(p.slots[0])
	switch {
	case len(p.slots) > 1, p.flags&(WholeKeyspace|Roaming) != 0 && p.usesData() && r.spec.Name != "SCAN":
		return true
	case r.spec.Name == "WATCH":
		return runs
	case r.spec.Name == "EXEC" && c.transaction != nil && !c.transaction.doomed:
		// One that publishes stays at the node that the proxy chose, which keeps the order of messages.
		return c.watcher.Watching() || runs && (p.flags&Script != 0 || p.flags&PubSub != 0 && foreign)
	}
	return runs && p.flags&Script != 0
}

// span runs such a request, as a task.
func (w *Worker) span(c *Session, r *Request, out *resp.Writer) outcome {
	e, t, flags := w.engine, w.task, w.plan.flags
	w.call.setSession(c)
	if !e.Levels.Uses(topology.LevelDatabases) {
		if err := w.raiseLevel(); err != nil {
			return w.reject(c, r, out, err)
		}
	}
	transaction := crossshard.Transaction{Client: crossshard.Client{
		User: c.User().Name(), NoTouch: c.NoTouch, Tracker: c.TrackedFor(), CachingSaid: c.CachingSaid(), Replays: flags&Replays != 0, Term: c.Term,
	}}
	if flags&(WholeKeyspace|Roaming) != 0 && len(w.plan.keys) == 0 || isLargeReplay(r) {
		transaction.UseWholeKeyspace()
	}
	if r.spec.Flags&Blocking != 0 && t.waiter == nil {
		t.waiter = e.Across.NewWaiter(waiterName(c.DB, r), t.poke)
	}
	anySlot := slices.Clone(w.plan.slots[:min(1, len(w.plan.slots))])
	db, args, start, blocks := c.DB, r.Args, out.Mark(), false
	var watches []*Step
	ticket, err := e.Across.Transact(t.ctx, &transaction, func(a *crossshard.Attempt) (err error) {
		w.Begin()
		w.plan.reset()
		w.dropMessages()
		out.Rewind(start)
		// What a rule rewrites, such as XREAD's $, stands only if its attempt commits.
		r.Args, w.tx.Expiry = slices.Clone(args), storage.Hide
		c.DB, w.tx.DB, w.call.Settings, w.state, w.effects.wanted, w.full = db, db, e.Settings.Current(), e.Control.State(), false, false
		w.spanning = &spanning{attempt: a}
		defer func() { w.spanning = nil }()
		if r.spec.Name == "WATCH" {
			watches, err = w.watchAcross(c, r, out)
		} else {
			blocks, err = w.runAcross(c, r, out)
		}
		return err
	})
	if err != nil {
		w.dropMessages()
		out.Rewind(start)
		if c.DB, r.Args = db, args; !c.watcher.Watching() {
			c.watcher.Close() // A WATCH may have failed halfway, and the proxy lends the connection again.
		}
		return w.refuseAcross(c, r, out, anySlot, err)
	}
	for _, step := range watches {
		c.watcher.Keep(step)
	}
	w.era, c.after, c.asking = ticket.Era, max(c.after, ticket.After), false
	if w.runAfterLog(ticket); flags&(Write|MayWrite) != 0 {
		c.LastWrite = ticket.After
	}
	if blocks {
		if t.era = w.era; t.deadline.IsZero() && w.block.Timeout > 0 {
			t.deadline = t.created.Add(w.block.Timeout)
		}
		t.retryAfter(w.block.Retry)
		return blocked
	}
	if r.spec.Name == "EXEC" {
		c.endTransaction()
		c.DB = db // as on any shared connection
	} else if c.Shared && r.spec.Flags&Script != 0 {
		markScriptError(out, start)
	}
	return finished
}

// waiterName is the same for commands that wait to take from the same keys, and so can only be served one after the other.
func waiterName(db database.ID, r *Request) string {
	if r.spec.Group == Streams { // Each reader has its own place in a stream.
		return rand.Text()
	}
	var awaited []string
	access := r.spec.AppendAccess(nil, r.Args)
	for i, key := range r.spec.AppendKeys(nil, r.Args) {
		if access[i]&Deletes != 0 {
			awaited = append(awaited, string(key))
		}
	}
	slices.Sort(awaited)
	return fmt.Sprintf("%d %s %q", db, r.spec.Group, awaited)
}

// refuseAcross answers a request of which nothing has stayed.
func (w *Worker) refuseAcross(c *Session, r *Request, out *resp.Writer, anySlot []slots.Slot, err error) outcome {
	failure, _ := errors.AsType[crossshard.Failure](err)
	switch routes := w.engine.Control.State().Routes; {
	case failure.Kind == crossshard.Changed:
		c.endTransaction()
		out.NullArray()
		return finished
	case failure.Kind == crossshard.Refused:
		err = Error(failure.Text)
	case failure.Kind != 0 && w.task.ctx.Err() != nil:
		return notAdmitted // The task says why it was ended.
	case failure.Kind != 0 && w.task.Blocked():
		w.task.waiter.GiveWay()
		return blocked // It has waited before, and keeps its time.
	case failure.Kind != 0:
		err = redirection{Error("TRYAGAIN The request has had no effect, since " + failure.Text)}
	case !errors.Is(err, crossshard.ErrNotHome):
	case len(anySlot) > 0 && !routes.Down && slices.Contains([]admission.Status{admission.Elsewhere, admission.Replicated}, routes.Slots[anySlot[0]].Status):
		err = redirection{c.redirect("MOVED", anySlot[0], routes)}
	default:
		err = redirection{errDown}
	}
	return w.reject(c, r, out, err)
}

// runAcross is one attempt at a request. It writes the reply, unless the command blocks.
func (w *Worker) runAcross(c *Session, r *Request, out *resp.Writer) (blocks bool, err error) {
	a, call := w.spanning.attempt, &w.call
	if r.spec.Name == "EXEC" {
		w.queueAcross(c)
	} else if err := w.begin(r, c.RESP3()); errors.Is(err, errBlocked) {
		if blocks = true; w.task.waiter.IsFirst() {
			for _, key := range w.block.keys {
				a.Watch(&w.task.waiter.Watcher, crossshard.Await, w.tx.DB, [][]byte{key})
			}
		}
	}
	if err := a.Prepare(); err != nil || blocks {
		return blocks, err
	}
	if call.Reply = out; r.spec.Name == "EXEC" {
		out.Array(len(w.spanning.answers))
	}
	for _, answer := range w.spanning.answers {
		start := out.Mark()
		if err := answer(); err != nil {
			out.Rewind(start)
			w.fail(out, err)
		}
	}
	return false, nil
}

// queueAcross begins each command of a transaction.
func (w *Worker) queueAcross(c *Session) {
	s := w.spanning
	if c.watcher != nil {
		s.attempt.Check(c.watcher)
	}
	w.call.inTransaction = true
	for i := 0; i < len(c.transaction.requests) && s.attempt.Err() == nil; i++ {
		r := c.transaction.requests[i]
		r.Args, w.tx.DB = slices.Clone(r.Args), c.DB // A handler may rewrite them, and may be run again.
		if err := w.permitQueued(c, &r); err != nil {
			s.answers = append(s.answers, func() error { return err })
		} else {
			_ = w.begin(&r, c.RESP3()) // In a transaction nothing blocks.
		}
	}
	w.call.inTransaction = false
}

// begin runs a command as far as it can go without the replies that it does not need, and adds its answer.
func (w *Worker) begin(r *Request, resp3 bool) error {
	reply := &resp.Writer{RESP3: resp3, Limit: w.replyLimit}
	w.call.Reply = reply
	answer, err := w.split(r)
	switch {
	case err != nil:
		answer = func() error { return err }
	case answer == nil:
		answer = func() error { return w.call.relay(reply.Buf) }
	}
	w.spanning.answers = append(w.spanning.answers, answer)
	return err
}

func (c *Call) relay(reply []byte) error {
	c.Reply.Buf = append(c.Reply.Buf, reply...)
	return nil
}

// split turns a command into steps. It writes the reply, or returns how to once the steps have run.
func (w *Worker) split(r *Request) (answer func() error, err error) {
	c, p, a := &w.call, &w.plan, w.spanning.attempt
	r.findSlot()
	p.reset()
	p.add(r)
	p.sortSlots()
	c.Args, c.Spec = r.Args, r.spec
	whole := p.flags&(WholeKeyspace|Roaming) != 0 && p.usesData()
	switch {
	case r.spec.Name == "UNWATCH": // The attempt may be run again, and EXEC ends the watches anyway.
		return nil, c.OK()
	case r.spec.Batch != nil, p.flags&MovesKeys != 0, whole && r.spec.Split == nil && len(p.keys) == 0:
		return nil, Error("ERR '" + r.spec.fullName + "' cannot be part of a request across shards")
	case p.flags&Script != 0, len(p.slots) == 0 && !whole:
		if err := w.invoke(r); c.inScript { // Elsewhere it has been written.
			return nil, err
		}
		return nil, nil
	case len(p.slots) == 1 && !whole:
		step := &Step{DB: w.tx.DB, Args: r.spec.undisguise(r.Args), RESP3: c.Reply.RESP3}
		a.Send(p.slots[0], p.keys, step)
		return func() error { return cmp.Or(FirstError(step), c.relay(step.Reply)) }, nil
	}
	rule, steps := r.spec.Split, &Steps{call: c, attempt: a}
	if rule == nil {
		rule = Gather
	}
	err = rule(c, steps)
	return steps.finally, err
}

// callAcross is CallFromScript in an attempt.
func (w *Worker) callAcross(r *Request, reply *resp.Writer) error {
	c, a := &w.call, w.spanning.attempt
	if a.Err() != nil {
		return ErrRunAgain
	}
	own, start := *c, reply.Mark()
	defer func() { *c = own }()
	c.Reply, c.inTransaction, c.inScript = reply, true, true
	answer, err := w.split(r)
	// The steps are sent now in any case, since the script may use the memory of their arguments again.
	if a.Wait() != nil {
		err = ErrRunAgain
	} else if err == nil && answer != nil {
		err = answer()
	}
	if err != nil {
		reply.Rewind(start)
	}
	return err
}

// watchAcross has the owners of WATCH's keys watch them.
func (w *Worker) watchAcross(c *Session, r *Request, out *resp.Writer) (steps []*Step, err error) {
	if c.watcher == nil {
		c.watcher = new(crossshard.Watcher)
	}
	if err := w.checkWatchSize(c, r.Args[1:]); err != nil {
		return nil, err
	}
	for _, key := range r.Args[1:] {
		steps = append(steps, w.spanning.attempt.Watch(c.watcher, crossshard.Watch, c.DB, [][]byte{key}))
	}
	out.OK()
	return steps, w.spanning.attempt.Prepare()
}
