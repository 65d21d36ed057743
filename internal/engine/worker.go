package engine

import (
	"sync/atomic"
	"time"

	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/engine/acl"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/eviction"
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
	// DB is where its keys are likely to be, for prefetching them.
	DB database.ID

	spec *Spec
	err  error      // from the table
	slot slots.Slot // of the spec's first key
}

// Worker runs commands for one goroutine, in rounds: Begin, any number of
// Prepare and Run, Finish.
type Worker struct {
	engine *Engine
	port   *Port
	tx     *storage.Tx
	call   Call
	now    time.Time
	era    replog.Era
	meter  measuring

	// screened means that something on this node keeps some commands from running.
	screened bool
	// state is the one under which the present request was admitted.
	state *admission.State
	// anyOrder means that the worker holds Engine.anyOrder.
	anyOrder bool
	// spanning is set while the worker is the home of an attempt across shards.
	spanning *spanning
	// tentative means that its changes will be undone, and so nobody is to hear of them.
	tentative bool
	// quit, if set, ends waitUnlessBusy with errGaveUp.
	quit <-chan struct{}
	// beforeWait, if set, is called before waitForLocks waits.
	beforeWait func()
	// replaying means that the worker runs a record of a log, and importing that that is another shard's.
	replaying, importing bool
	script               scriptState
	coroutine            *coroutine
	// leaveLoop is set while this is a coroutine's worker, and on a loop.
	leaveLoop func()
	afterLog  []func(replog.Ticket)
	// events are the keyspace notifications that are on in this round.
	events config.Events
	outbox pubsub.Outbox // of the present request

	checking    acl.Request
	task        *Task // whose command is being attempted
	plan, outer plan  // see swapPlans
	effects     effects
	group       group
	places      []storage.Place
	batch       []Request // of the round's last Prepare, for lookAhead
	members     [][]byte
	block       blockRequest
	readKeys    [][]byte
	broadcasts  tracking.Batch
	// spareTransactions have ended, and their buffers are free from the next command on.
	spareTransactions []*transaction
	ready             []database.Key // changed keys that have waiters

	evictor *eviction.Evictor
	// full means that makeRoom could not make any for the present request.
	full bool
	// replyLimit is the size past which a reply is not built.
	replyLimit int
	// lends allows lent, the string that the present reply leaves out.
	lends bool
	lent  *storage.Pin

	commands, errors, hits, misses, evicted int64
}

// NewWorker returns a worker for the port's clients.
func (p *Port) NewWorker() *Worker {
	w := &Worker{engine: p.engine, port: p, tx: p.engine.Keyspace.NewTx()}
	w.tx.Observer, w.meter.Meter = (*observer)(w), p.Activity.NewMeter()
	w.effects.db = &w.tx.DB
	w.call = Call{Keys: w.tx, engine: p.engine, worker: w}
	return w
}

// Begin starts a round, and returns its time. The lease is judged by that time,
// so the round's requests must have been read already.
func (w *Worker) Begin() time.Time {
	w.now, w.era = time.Now(), w.engine.Gate.Era()
	w.tx.Now, w.screened = w.now.UnixMilli(), w.engine.busy.count.Load() > 0 && !w.port.sentinel
	settings := w.engine.Settings.Current()
	w.chooseEvents(settings.NotifyKeyspaceEvents)
	w.beginMeasuring(settings)
	w.replyLimit = int(max(w.engine.Memory.Budgets().Clients, settings.ClientMemoryLimit()))
	return w.now
}

// Run runs a prepared request and writes its reply to out. It never waits: if
// the command must, Run writes nothing and returns a Task. The client's later
// requests must then be held back until that has finished.
func (w *Worker) Run(c *Session, r *Request, out *resp.Writer) *Task {
	if c.HasModes() {
		return w.runInModes(c, r, out)
	}
	return w.run(c, r, out)
}

func (w *Worker) run(c *Session, r *Request, out *resp.Writer) *Task {
	var task *Task
	if w.group.count > 0 && (w.group.client != c || !joinsGroup(c, r)) {
		w.LogGroup()
	}
	result := needsCoroutine
	if r.err != nil || r.spec.Flags&Script == 0 || c.transaction != nil {
		result = w.attempt(c, r, out, false)
	}
	switch result {
	case finished:
	case blocked:
		task = w.block.task
	case needsCoroutine:
		task = w.runScript(c, r, out)
	case behindDisk:
		task = w.newTask(c, r)
		task.takeFetch(w)
		w.lookAhead(r)
	default:
		task = w.newTask(c, r)
	}
	if len(w.ready) > 0 {
		w.LogGroup()
		w.serveWaiters()
	}
	return task
}

// Offer lets commands store their value where it lies in an arena buffer: see storage.Tx.Offer.
func (w *Worker) Offer(p *storage.ArenaBuffer) { w.tx.Offer(p) }

// Ticket returns what the client's replies since the last call must show at the gate.
func (w *Worker) Ticket(c *Session) replog.Ticket {
	w.LogGroup()
	ticket := replog.Ticket{Era: w.era, After: c.after}
	c.after = 0
	return ticket
}

// FlushLog hands the writes so far to the log's readers. A Sentinel port makes
// none, and must not wait for the disk.
func (w *Worker) FlushLog() {
	if w.LogGroup(); !w.port.sentinel {
		w.engine.Log.Flush()
	}
}

// Finish ends a round: it flushes the log, and reports the round's counts.
func (w *Worker) Finish() {
	e, stats, own := w.engine, &w.port.Stats, &w.tx.Stats
	w.FlushLog()
	if n := w.coroutine; n != nil && n.used {
		n.used = false
		n.worker.Finish()
	}
	w.broadcasts.Send()
	if changes := own.Changes + own.Expired + own.ExpiredElements; changes != 0 {
		e.changes.Add(changes)
	}
	if w.meter.Flush(w.meter.clocked); w.meter.unseen {
		w.commands = 0
	}
	report(&stats.Commands, &w.commands)
	report(&stats.Errors, &w.errors)
	report(&stats.Hits, &w.hits)
	report(&stats.Misses, &w.misses)
	report(&stats.Evicted, &w.evicted)
	report(&stats.Expired, &own.Expired)
	report(&stats.ExpiredFields, &own.ExpiredElements)
	*own = storage.TxStats{}
	w.call.Args, w.batch = nil, nil
	e.Keyspace.Spill()
}

func report(total *atomic.Int64, count *int64) {
	if *count != 0 {
		total.Add(*count)
		*count = 0
	}
}
