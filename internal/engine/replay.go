package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/engine/twophase"
	"shoal/internal/replication/logmark"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
)

// replayBatch is how many commands have their keys prefetched together.
const replayBatch = 32

// ErrDiverged means that a logged command failed here, so the data is not what
// the log's writer had, and part of a transaction may have run.
var ErrDiverged = errors.New("a logged command failed")

// Replayer runs a log, from a master or a file, on one goroutine. Nothing is
// refused or redirected, and no key counts as expired.
type Replayer struct {
	worker *Worker
	// DB is the database that the log has selected.
	DB database.ID
	// log, if set, takes each record that has been run, which began in a database and ended in DB.
	log func(first database.ID, record []byte) replog.Position
	// held is set on a master's stream, and called before a wait.
	held func()
	// admit is set on an importer, and asked before each record. It may have that wait, or refuse it.
	admit rule
	// quit ends such a wait.
	quit   <-chan struct{}
	client Session
	reply  resp.Writer
	parser resp.Parser
	args   [][]byte
	batch  []Request
	// open is how much of a transaction that is not whole yet has been read.
	open int
	// readErrors counts those that checkDisk has acted on.
	readErrors int64
}

// NewReplayer returns a Replayer. With logged set, it appends what it runs to this
// node's log. The counts of commands and the slow log leave that out.
func (e *Engine) NewReplayer(logged bool) *Replayer {
	r := e.newReplayer()
	r.worker.meter.hide()
	if logged {
		r.log = func(first database.ID, record []byte) replog.Position { return e.Log.AppendIn(first, r.DB, record) }
	}
	return r
}

func (e *Engine) newReplayer() *Replayer {
	return &Replayer{worker: e.NewWorker(), parser: resp.Parser{MaxBulk: config.MaxBulkLen}}
}

// Reset forgets the part of a record that the last Apply left.
func (r *Replayer) Reset() { r.parser, r.open = r.parser.Restarted(), 0 }

// Apply runs the whole commands and transactions at the start of p, flushes the
// log, and returns their length. The rest must be offered again, with more after
// it. After an error, n is where the command or transaction at fault starts.
func (r *Replayer) Apply(p []byte) (n int, err error) {
	if r.worker.Begin(); r.admit != nil {
		r.worker.chooseEvents(0) // keys that only move have not changed
	}
	defer r.worker.Finish()
	if e := r.worker.engine; r.held != nil {
		// The log knows the database, also after a full sync or a change of master.
		if _, r.DB = e.Log.Cut(); e.Log.Unapplied() == 0 {
			e.contended.clear()
		}
	}
	for {
		var used int
		if r.open > 0 {
			used, err = r.transaction(p[n:])
		} else {
			used, err = r.commands(p[n:])
			if used == 0 && err == nil && r.open > 0 {
				continue
			}
		}
		if n += used; err == nil && n == len(p) && r.worker.tx.Tiered() {
			return n, r.checkDisk()
		} else if err != nil || used == 0 {
			return n, err
		}
	}
}

// commands runs a batch of single commands. It stops before a MULTI, and opens that.
func (r *Replayer) commands(p []byte) (n int, err error) {
	r.args, r.batch = r.args[:0], r.batch[:0]
	var parseErr error
	for at := 0; len(r.batch) < replayBatch; {
		var request Request
		if request, parseErr = r.parse(p[at:]); request.Raw == nil {
			break
		}
		if Is(request.Args[0], "MULTI") {
			r.open = len(request.Raw)
			break
		}
		at += len(request.Raw)
		r.batch = append(r.batch, request)
	}
	r.worker.prepare(r.worker.engine.table, r.batch)
	for i := range r.batch {
		if err := r.run(r.batch[i:i+1], r.batch[i].Raw); err != nil {
			return n, err
		}
		n += len(r.batch[i].Raw)
	}
	return n, parseErr
}

// transaction runs the transaction at the start of p, if it is whole.
func (r *Replayer) transaction(p []byte) (n int, err error) {
	for whole := false; !whole; {
		r.args = r.args[:0]
		request, err := r.parse(p[r.open:])
		if request.Raw == nil {
			return 0, err
		}
		r.open += len(request.Raw)
		whole = Is(request.Args[0], "EXEC")
	}
	n, r.open = r.open, 0
	r.args, r.batch = r.args[:0], r.batch[:0]
	for at := 0; at < n; {
		request, _ := r.parse(p[at:n]) // it has been parsed once
		at += len(request.Raw)
		r.batch = append(r.batch, request)
	}
	inner := r.batch[1 : len(r.batch)-1]
	r.worker.prepare(r.worker.engine.table, inner)
	if err := r.run(inner, p[:n]); err != nil {
		return 0, err
	}
	return n, nil
}

// parse returns the request at the start of p, without Raw if it is not whole.
// A blank one, which masters send to keep a link alive, reads as PING.
func (r *Replayer) parse(p []byte) (Request, error) {
	before := len(r.args)
	args, length, err := r.parser.Parse(p, r.args)
	if length == 0 {
		return Request{}, err
	}
	if r.args = args; len(args) == before {
		r.args = append(r.args, []byte("PING"))
	}
	return Request{Args: r.args[before:], Raw: p[:length], DB: r.DB}, nil
}

// run runs requests under one set of locks, and relays raw under them too.
func (r *Replayer) run(requests []Request, raw []byte) error {
	w, p := r.worker, &r.worker.plan
	p.reset()
	for i := range requests {
		if skip, err := screen(&requests[i]); err != nil {
			return err
		} else if skip {
			if db, ok := database.Selected(requests[i].Args); ok {
				p.selects = append(p.selects, selection{len(p.keys), db})
			}
			requests[i].spec = nil
		} else {
			p.add(&requests[i])
		}
	}
	attempts, err := records(requests)
	if err != nil {
		return err
	}
	mark, err := timeMark(requests)
	if err != nil {
		return err
	}
	if p.flags&DenyOOM != 0 {
		r.awaitSpill()
		if err := r.makeRoom(len(raw)); err != nil {
			return err
		}
	}
	p.sortSlots()
	w.replaying, w.importing, w.tx.DB = true, r.admit != nil, r.DB
	if err := r.enterFetched(requests); err != nil {
		return err
	}
	w.call.setSession(&r.client)
	w.call.Reply = &r.reply
	for i := 0; i < len(requests) && err == nil; i++ {
		if r.reply.Rewind(0); requests[i].spec == nil {
			if db, ok := database.Selected(requests[i].Args); ok {
				w.tx.DB = db
			}
			continue
		}
		if err = w.invoke(&requests[i]); err != nil {
			err = fmt.Errorf("%w: %.40q: %w", ErrDiverged, requests[i].Args[0], err)
		}
	}
	if err == nil {
		r.relay(raw, attempts, mark)
	}
	wholeKeyspace := p.flags&WholeKeyspace != 0 // serving a waiter makes another plan
	w.commit()
	w.tx.Unlock()
	if w.replaying, w.importing = false, false; len(w.ready) > 0 {
		w.serveWaiters()
	}
	if wholeKeyspace {
		w.engine.blocked.Each((*Task).poke) // they wait for keys that it did not name
	}
	return err
}

// relay takes a record that has been run, with its slots still locked.
func (r *Replayer) relay(raw []byte, attempts []twophase.Record, mark *logmark.Mark) {
	w, first := r.worker, r.DB
	if clock := &w.engine.Keyspace.Clock; mark != nil && r.log != nil {
		clock.Replay(mark, w.engine.Log.Applied())
	} else if mark != nil {
		clock.Replay(mark, logmark.Nowhere)
	}
	if len(attempts) > 0 && w.call.Settings.ClusterEnabled { // Elsewhere nobody could end a doubt.
		ledger := &w.engine.Keyspace.Attempts
		ledger.Order.Lock()
		defer ledger.Order.Unlock()
		for _, record := range attempts {
			ledger.Apply(record)
		}
	}
	// What an importer adds to the catalog is logged only if it is new here, and a SELECT only if it is needed.
	if r.DB = w.tx.DB; r.log != nil && (!w.importing || len(w.plan.slots) > 0) {
		w.tx.SetWritten(r.log(first, raw))
	}
}

// makeRoom never holds a queued record to the budget. It may have been acknowledged,
// and room was sought before it was queued.
func (r *Replayer) makeRoom(size int) error {
	e := r.worker.engine
	if r.held != nil && e.Log.Unapplied() > 0 {
		return e.Keyspace.MapFor(size)
	}
	return e.Keyspace.Fits(size, 0)
}

// enter returns with the plan's slots locked, unless it fails.
func (r *Replayer) enter() error {
	for {
		if result, err := r.worker.enter(waitForLocks, r.admitRecord); result == admitted || err != nil {
			return err
		}
		if r.held != nil {
			r.held()
		}
		select {
		case <-r.worker.plan.retry:
		case <-r.quit:
			return context.Canceled
		}
	}
}

func (r *Replayer) admitRecord(w *Worker) (outcome, error) {
	if r.admit != nil {
		if result, err := r.admit(w); result != admitted {
			return result, err
		}
	}
	if !w.plan.clearOfSnapshots(w.tx) {
		return behindSnapshot, nil
	}
	return admitted, nil
}

// screen reports whether a request changes no data and is only passed on, or
// returns why it cannot be run.
func screen(request *Request) (skip bool, err error) {
	args := request.Args
	if request.err == nil && request.spec.Flags&(Write|MayWrite) != 0 {
		return false, nil
	}
	switch name := string(bytes.ToUpper(clip(args[0], maxQuoted))); {
	case name == "SELECT" && len(args) == 2:
		if _, ok := database.Selected(args); !ok {
			err = fmt.Errorf("it selects database %.20q, and the highest is %d", args[1], database.Max-1)
		}
	case name == "REPLCONF", name == "PING":
	case request.err != nil:
		err = request.err
	default:
		err = errors.New("it is not a command that a log may hold")
	}
	if err != nil {
		return false, fmt.Errorf("%.40q: %w", args[0], err)
	}
	return true, nil
}
