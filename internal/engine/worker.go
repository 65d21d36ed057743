package engine

import (
	"sync/atomic"
	"time"

	"shoal/internal/config"
	"shoal/internal/engine/acl"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/pubsub"
	"shoal/internal/engine/tracking"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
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
	// replyLimit is the size past which a reply is not built.
	replyLimit int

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
	w.replyLimit = int(max(w.engine.Memory.Budgets().Clients, settings.ClientMemoryLimit()))
	return w.now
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
	if r.err != nil || r.spec.Flags&Script == 0 || c.transaction != nil {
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

// Offer lets commands store their value where it lies in an arena buffer: see storage.Tx.Offer.
func (w *Worker) Offer(p *storage.ArenaBuffer) { w.tx.Offer(p) }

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
