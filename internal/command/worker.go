package command

import (
	"errors"
	"sync/atomic"
	"time"

	"shoal/internal/acl"
	"shoal/internal/admission"
	"shoal/internal/config"
	"shoal/internal/pubsub"
	"shoal/internal/replog"
	"shoal/internal/resp"
	"shoal/internal/tracking"
	"shoal/slots"
	"shoal/storage"
)

// Request is one command from a client.
type Request struct {
	// Args is empty in a blank request, which must not be run.
	Args [][]byte
	// Raw is the request as it came, which saves encoding it for the log. It
	// may be nil.
	Raw []byte

	spec *Spec
	err  error      // from the table
	slot slots.Slot // of the spec's first key
}

// Worker runs commands for one goroutine, in rounds: Begin, any number of
// Prepare and Run, Finish.
type Worker struct {
	engine *Engine
	tx     *storage.Tx
	call   Call
	now    time.Time
	era    replog.Era
	meter  measuring

	// screened means that something on this node keeps some commands from running.
	screened bool
	// state is the one under which the present request was admitted.
	state *admission.State
	// reaching means that the worker holds Engine.reach.
	reaching bool
	// replaying means that the worker is a Replayer's, and importing that that is an importer.
	replaying, importing bool
	nesting              nesting
	runner               *runner
	// leaveLoop is set while this is a runner's worker, and on a loop.
	leaveLoop func()
	afterLog  []func(replog.Ticket)
	// events are the keyspace notifications that are on in this round.
	events config.Events
	outbox pubsub.Outbox // of the present request

	checking   acl.Request
	task       *Task // whose command is being attempted
	plan       plan
	effects    effects
	places     []storage.Place
	members    [][]byte
	block      blockRequest
	readKeys   [][]byte
	broadcasts tracking.Batch
	// spareTransactions have ended, and their buffers are free from the next command on.
	spareTransactions []*transaction
	ready             []string // changed keys that have waiters

	evictor *storage.Evictor
	// full means that makeRoom could not make any for the present request.
	full bool

	commands, errors, hits, misses, evicted int64
}

// NewWorker returns a worker.
func (e *Engine) NewWorker() *Worker {
	w := &Worker{engine: e, tx: e.Keyspace.NewTx()}
	w.tx.Observer, w.meter.Meter = (*observer)(w), e.Activity.NewMeter()
	w.call = Call{Keys: w.tx, Engine: e, worker: w}
	return w
}

// Begin starts a round, and returns its time. The lease is judged by that time,
// so the round's requests must have been read already.
func (w *Worker) Begin() time.Time {
	w.now, w.era = time.Now(), w.engine.Gate.Era()
	w.tx.Now, w.screened = w.now.UnixMilli(), w.engine.busy.count.Load() > 0
	settings := w.engine.Settings.Current()
	w.chooseEvents(settings.NotifyKeyspaceEvents)
	w.beginMeasuring(settings)
	return w.now
}

// Prepare looks up the commands of a batch, and starts to load their keys.
func (w *Worker) Prepare(batch []Request) { w.prepare(w.engine.offered, batch) }

func (w *Worker) prepare(table *Table, batch []Request) {
	w.places = w.places[:0]
	for i := range batch {
		r := &batch[i]
		if len(r.Args) == 0 {
			continue
		}
		if r.spec, r.err = table.Find(r.Args); r.err == nil && r.spec.firstKey > 0 {
			place := w.engine.Keyspace.Locate(r.Args[r.spec.firstKey])
			r.slot, w.places = place.Slot, append(w.places, place)
		} else if r.err == nil && r.spec.Flags&Nests != 0 {
			w.locateDeclared(r)
		}
	}
	w.engine.Keyspace.Prefetch(w.places)
	for len(batch) > 0 {
		batch = batch[w.prefetchMembers(batch):]
	}
}

// prefetchMembers looks at the leading requests that name members of one
// collection, and returns how many it has dealt with. That needs the slot's
// lock, which pays only if there are several.
func (w *Worker) prefetchMembers(batch []Request) int {
	const worthwhile = 4
	w.members = w.members[:0]
	for i := range batch {
		r := &batch[i]
		if r.err != nil || r.spec == nil || r.spec.Member == 0 || string(r.Args[1]) != string(batch[0].Args[1]) {
			break
		}
		w.members = append(w.members, r.Args[r.spec.Member])
	}
	if len(w.members) >= worthwhile && w.tx.TryLock(batch[0].slot) {
		w.tx.PrefetchMembers(batch[0].Args[1], w.members)
		w.tx.Unlock()
	}
	return max(1, len(w.members))
}

// Run runs a prepared request and writes its reply to out. It never waits: if
// the command must, Run writes nothing and returns a Task. The client's later
// requests must then be held back until that has finished.
func (w *Worker) Run(c *Client, r *Request, out *resp.Writer) *Task {
	if c.modes != 0 {
		return w.runInModes(c, r, out)
	}
	return w.run(c, r, out)
}

func (w *Worker) run(c *Client, r *Request, out *resp.Writer) *Task {
	var task *Task
	result := mustNest
	if r.err != nil || r.spec.Flags&Nests == 0 || c.transaction != nil {
		result = w.attempt(c, r, out, false)
	}
	switch result {
	case finished:
	case blocked:
		task = w.block.task
	case mustNest:
		task = w.runNesting(c, r, out)
	default:
		task = w.newTask(c, r)
	}
	if len(w.ready) > 0 {
		w.serveWaiters()
	}
	return task
}

// Ticket returns what the client's replies since the last call must show at the gate.
func (w *Worker) Ticket(c *Client) replog.Ticket {
	ticket := replog.Ticket{Era: w.era, After: c.after}
	c.after = 0
	return ticket
}

// Finish ends a round: it hands the round's writes to the log's readers.
func (w *Worker) Finish() {
	e, tally := w.engine, &w.tx.Tally
	if n := w.runner; n != nil && n.used {
		n.used = false
		n.worker.Finish()
	}
	e.Log.Flush()
	w.broadcasts.Send()
	if changes := tally.Changes + tally.Expired; changes != 0 {
		e.changes.Add(changes)
	}
	w.meter.Flush(w.meter.clocked)
	report(&e.Stats.Commands, &w.commands)
	report(&e.Stats.Errors, &w.errors)
	report(&e.Stats.Hits, &w.hits)
	report(&e.Stats.Misses, &w.misses)
	report(&e.Stats.Evicted, &w.evicted)
	report(&e.Stats.Expired, &tally.Expired)
	*tally = storage.Tally{}
	w.call.Args = nil
}

func report(total *atomic.Int64, count *int64) {
	if *count != 0 {
		total.Add(*count)
		*count = 0
	}
}

// outcome is how an attempt to run a command ended.
type outcome uint8

const (
	finished outcome = iota
	// mustLeaveLoop means that the command would make the goroutine wait.
	mustLeaveLoop
	// mustNest means that the command needs a runner to run on a loop.
	mustNest
	// notAdmitted means to try again when the admission state or the lease changes.
	notAdmitted
	// behindSnapshot means to try again when plan.snapshot is closed.
	behindSnapshot
	// blocked means that the command waits for keys, as Worker.block.task.
	blocked
)

// attempt takes a request as far as it can go. Unless it is finished, it has
// changed nothing and written no reply.
func (w *Worker) attempt(c *Client, r *Request, out *resp.Writer, mayWait bool) outcome {
	out.RESP3, c.last = c.resp3, r.spec
	if !c.user.Unrestricted() {
		if err := w.permit(c, r); err != nil {
			return w.reject(c, r, out, err)
		}
	}
	if r.err != nil {
		return w.reject(c, r, out, r.err)
	}
	if c.transaction != nil && r.spec.Flags&NoMulti != 0 {
		return w.reject(c, r, out, Error("ERR Command '"+r.spec.fullName+"' not allowed inside a transaction"))
	}
	p := w.makePlan(c, r)
	state := w.engine.Control.State()
	if len(p.slots) > 1 && state.OneSlot() {
		return w.reject(c, r, out, ErrCrossSlot)
	}
	if w.screened || c.Subscriber.Any() {
		if err := c.listenerRefusal(r.spec); err != nil {
			return w.reject(c, r, out, err)
		}
		if err := w.busyRefusal(); err != nil {
			return w.reject(c, r, out, err)
		}
	}
	if p.flags&(DenyOOM|Nests) != 0 && !w.makeRoom(mayWait) {
		return mustLeaveLoop
	}
	if p.flags&(OffLoop|WholeKeyspace|Nests) != 0 || !w.tx.TryLock(p.slots...) {
		if result, err := w.lockSlowly(mayWait); err != nil {
			return w.reject(c, r, out, err)
		} else if result != finished {
			return result
		}
	}
	w.call.Settings, state = w.engine.Settings.Current(), w.engine.Control.State()
	admitted, err := w.admit(c, state)
	result := finished
	switch {
	case err != nil:
		w.reject(c, r, out, err)
	case w.full && admitted && p.flags&DenyOOM != 0:
		w.reject(c, r, out, ErrOOM)
	case p.queueing:
		w.enqueue(c, r, out)
	case !admitted:
		result = notAdmitted
	case p.writes() && w.tx.Snapshotting() && !p.clearOfSnapshots(w.tx):
		result = behindSnapshot
	default:
		w.arm(state)
		result = w.execute(c, r, out)
	}
	w.unlock()
	return result
}

// arm sets what an admitted request may expire and log.
func (w *Worker) arm(state *admission.State) {
	w.state, w.tx.Expiry = state, storage.Hide
	if w.plan.mayReap(state) {
		w.tx.Expiry = storage.Reap
	}
	// A replica's log is its master's, byte for byte.
	w.effects.wanted = !state.Replica && w.engine.Log.Active()
}

func (w *Worker) commitEffects(c *Client) {
	if end, wrote := w.effects.commit(w.engine.Log); wrote {
		w.tx.SetWritten(end)
		c.LastWrite = end
	}
	if len(w.afterLog) > 0 {
		w.runAfterLog()
	}
}

func (w *Worker) runAfterLog() {
	ticket := replog.Ticket{Era: w.era, After: w.tx.Written()}
	for _, then := range w.afterLog {
		then(ticket)
	}
	clear(w.afterLog)
	w.afterLog = w.afterLog[:0]
}

// execute runs an admitted request under its locks, and logs what it did.
func (w *Worker) execute(c *Client, r *Request, out *resp.Writer) outcome {
	asked := c.asking
	c.asking, w.call.Client, w.call.Reply = false, c, out
	w.tx.NoTouch = c.NoTouch
	start := out.Mark()
	if w.plan.flags&Nests != 0 {
		w.beginNesting(asked)
	}
	result := finished
	if err := w.invoke(r); err != nil && errors.Is(err, errBlocked) {
		c.asking = asked
		result = w.suspend(c, r)
	} else if c.transaction != nil {
		c.asking = asked // ASKING before MULTI covers the transaction
	}
	if w.plan.flags&Nests != 0 {
		if w.endNesting(c, out); c.Shared && r.spec.Flags&Nests != 0 {
			markScriptError(out, start)
		}
	}
	w.commitEffects(c)
	if w.plan.flags&Roaming == 0 {
		c.after = max(c.after, w.tx.Written())
	} else if w.plan.usesData() {
		c.after = w.engine.Log.End()
	}
	if w.plan.flags&(WholeKeyspace|Write) == WholeKeyspace|Write {
		w.engine.waiting.pokeAll()
	}
	return result
}

// invoke calls one handler. It writes an error as the reply, and returns it too.
func (w *Worker) invoke(r *Request) error {
	call, tally := &w.call, &w.tx.Tally
	call.Args, call.Spec, call.logged = r.Args, r.spec, false
	start, changes := call.Reply.Mark(), tally.Changes
	tally.Hits, tally.Misses = 0, 0

	var err error
	if sampled := !w.meter.Skip(); sampled || !r.spec.brief || w.meter.everything || r.large() {
		err = w.runTimed(r, sampled)
	} else if err = r.spec.Run(call); call.Reply.Mark()-start > largeReply {
		w.timeLate(r)
	}

	if r.spec.Flags&ReadOnly != 0 {
		w.hits += tally.Hits
		w.misses += tally.Misses
		if w.engine.Clients.Tracking.Active() {
			w.track(r)
		}
	}
	if w.effects.wanted && !call.logged && tally.Changes != changes && r.spec.Flags&Immediate == 0 {
		w.effects.add(r)
	}
	if err != nil {
		if call.Reply.Rewind(start); errors.Is(err, errBlocked) {
			return err
		}
		if w.meter.Failed(r.spec.id); !call.nested {
			w.fail(call.Reply, err)
		}
	}
	w.commands++
	w.meter.Called(r.spec.id)
	return err
}

func (w *Worker) fail(out *resp.Writer, err error) {
	text := ErrorText(err)
	w.countError(text)
	out.Error(text)
}

// observer hears of the changes that a worker makes.
type observer Worker

func (o *observer) Changed(slot slots.Slot, key []byte) {
	if o.engine.observed() {
		(*Worker)(o).outdate(slot, key)
	}
	o.wake(slot, key)
}

func (o *observer) wake(slot slots.Slot, key []byte) {
	if waiting := &o.engine.waiting; waiting.perSlot[slot].Load() > 0 {
		o.ready = waiting.appendIfAwaited(o.ready, key)
	}
}

func (o *observer) Expired(slot slots.Slot, key []byte) { o.removed(expired, slot, key) }

// removed comes before the node deletes a key of its own accord.
func (o *observer) removed(why Event, slot slots.Slot, key []byte) {
	if w := o.effects.start(2); w != nil {
		w.BulkString("DEL")
		w.Bulk(key)
	}
	o.call.Notify(why, key)
	(*Worker)(o).outdateExpired(slot, key)
	o.wake(slot, key)
}
