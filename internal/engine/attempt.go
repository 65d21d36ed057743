package engine

import (
	"errors"

	"shoal/internal/engine/admission"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
	"shoal/storage"
)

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
	// behindQueue means to try again when the replica has applied what it has logged.
	behindQueue
	// blocked means that the command waits for keys, as Worker.block.task.
	blocked
)

// attempt takes a request as far as it can go. Unless it is finished, it has
// changed nothing and written no reply.
func (w *Worker) attempt(c *Client, r *Request, out *resp.Writer, mayWait bool) outcome {
	out.RESP3, out.Limit, c.last = c.resp3, w.replyLimit, r.spec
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
	if p.flags&(DenyOOM|Script) != 0 && !w.makeRoom(len(r.Raw), mayWait) {
		return mustLeaveLoop
	}
	if p.flags&(OffLoop|WholeKeyspace|Script) != 0 || !w.tx.TryLock(p.slots...) {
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
		w.reject(c, r, out, w.engine.OutOfMemory())
	case p.queueing:
		w.enqueue(c, r, out)
	case !admitted:
		result = notAdmitted
	case state.Replica && w.yieldsToQueue():
		result = behindQueue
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
	if w.plan.flags&Script != 0 {
		w.beginNesting(asked)
	}
	result := finished
	if err := w.invoke(r); err != nil && errors.Is(err, errBlocked) {
		c.asking = asked
		result = w.suspend(c, r)
	} else if c.transaction != nil {
		c.asking = asked // ASKING before MULTI covers the transaction
	}
	if w.plan.flags&Script != 0 {
		if w.endNesting(c, out); c.Shared && r.spec.Flags&Script != 0 {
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
