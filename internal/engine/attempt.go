package engine

import (
	"cmp"
	"errors"

	"shoal/internal/engine/clients"
	"shoal/internal/wire/resp"
)

// attempt takes a request as far as it can go. Unless it is finished, it has
// changed nothing and written no reply.
func (w *Worker) attempt(c *Session, r *Request, out *resp.Writer, mayWait bool) outcome {
	out.RESP3, out.Limit, c.last = c.RESP3(), w.replyLimit, r.spec
	if c.Fence == clients.FenceLowered && (r.spec == nil || r.spec.Name != "HELLO") {
		return w.reject(c, r, out, ErrFenced)
	}
	if !c.User().Unrestricted() {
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
	spans := (c.Spanning != clients.Local || p.flags&Replays != 0) && w.spans(c, r, state)
	if spans && c.Spanning == clients.Refers {
		return w.reject(c, r, out, redirection{errSpans})
	}
	if len(p.slots) > 1 && state.OneSlot() && !spans {
		return w.reject(c, r, out, ErrCrossSlot)
	}
	if w.screened || c.Subscriber.Any() {
		if err := cmp.Or(c.listenerRefusal(r.spec), w.busyRefusal()); err != nil {
			return w.reject(c, r, out, err)
		}
	}
	if spans && mayWait {
		return w.span(c, r, out)
	} else if spans {
		return mustLeaveLoop
	}
	// What a request needs of other nodes, it gets before it takes its locks.
	if level, order := w.lacksLevel(c.DB), c.asking && w.writesToImported(state); level || order {
		if !mayWait {
			return mustLeaveLoop
		}
		if err := w.consultCluster(c, level, order); err != nil {
			return w.reject(c, r, out, err)
		}
	}
	// Outside a cluster a script may go on to lock any slot.
	p.anyOrder = p.flags&Script != 0 && !state.OneSlot()
	return w.attemptHere(c, r, out, mayWait)
}

// attemptHere is the rest of attempt, for a planned request that this node is to run by itself.
func (w *Worker) attemptHere(c *Session, r *Request, out *resp.Writer, mayWait bool) outcome {
	p, how := &w.plan, waitUnlessBusy
	switch {
	case p.flags&(DenyOOM|Script) != 0 && !w.makeRoom(len(r.Raw), mayWait):
		return mustLeaveLoop
	case mayWait:
	case p.flags&(OffLoop|WholeKeyspace) != 0 && r.spec.Flags&TriesLoop == 0:
		return mustLeaveLoop
	case p.flags&Script != 0 && w.leaveLoop == nil:
		return needsCoroutine
	default:
		how = tryLocks
	}
	w.call.setSession(c)
	w.tx.DB = c.DB
	result, err := w.enter(how, (*Worker).admitRequest)
	if result == admitted && w.tx.Tiered() {
		result, err = w.fetchFor(c, r, mayWait)
	}
	switch {
	case err != nil:
		result = w.reject(c, r, out, err)
	case result != admitted:
	case p.queueing:
		w.enqueue(c, r, out)
		result = finished
	default:
		w.call.onLoop = !mayWait && p.flags&OffLoop != 0
		result = w.execute(c, r, out)
		w.call.onLoop = false
	}
	w.unlock()
	return result
}

// consultCluster commits the feature level that a request needs, or puts its write in order after those of its slot's owner, or both.
func (w *Worker) consultCluster(c *Session, level, order bool) (err error) {
	if level {
		err = w.raiseLevel()
	}
	if err == nil && order {
		err = w.followOwnerFor(c)
	}
	return err
}

// admitRequest is the rule for a client's request.
func (w *Worker) admitRequest() (outcome, error) {
	if w.port.sentinel { // which uses no key, and answers whatever the node's state
		return admitted, nil
	}
	p := &w.plan
	// A mark comes before the routes, since a key that is missing now may be there once it has gone.
	if w.engine.Keyspace.Attempts.HasMarks() {
		if result, err := w.passMarks(); result != admitted {
			return result, err
		}
	}
	switch now, err := w.admit(); {
	case err != nil:
		return refused, err
	case now && w.full && p.flags&DenyOOM != 0:
		return refused, w.call.OutOfMemory()
	case p.queueing:
	case !now:
		return notAdmitted, nil
	case w.state.Replica && w.yieldsToQueue():
		return behindQueue, nil
	case p.writes() && !p.clearOfSnapshots(w.tx):
		return behindSnapshot, nil
	}
	return admitted, nil
}

func (w *Worker) commitFor(c *Session) {
	if end := w.commit(); end != 0 {
		c.LastWrite = end
	}
}

// execute runs an admitted request under its locks, and logs what it did.
func (w *Worker) execute(c *Session, r *Request, out *resp.Writer) outcome {
	asked := c.asking
	c.asking, w.call.Reply = false, out
	w.tx.NoTouch = c.NoTouch
	start := out.Mark()
	if w.plan.flags&Script != 0 {
		w.beginScript(asked)
	} else if len(w.plan.keys) > 2 { // Prepare has done the first
		w.tx.PrefetchKeys(w.plan.keys[1:])
	}
	result := finished
	if err := w.invoke(r); err != nil && errors.Is(err, errBlocked) {
		c.asking = asked
		result = w.suspend(c, r)
	} else if err == ErrLeaveLoop { //nolint:errorlint // it is never wrapped
		c.asking, result = asked, mustLeaveLoop
	} else if c.transaction != nil {
		c.asking = asked // ASKING before MULTI covers the transaction
	}
	if w.plan.flags&Script != 0 {
		w.endScript(c, r, out, start)
	}
	c.lowerFence(out, start)
	if w.effects.count > 0 && w.addToGroup(c, r) {
		return result
	}
	w.commitFor(c)
	if w.plan.flags&Roaming == 0 {
		c.after = max(c.after, w.tx.Written())
	} else if w.plan.usesData() {
		c.after = w.engine.Log.End()
	}
	if w.plan.flags&(WholeKeyspace|Write) == WholeKeyspace|Write {
		w.engine.blocked.Each((*Task).poke) // they wait for keys that it did not name
	}
	return result
}

// invoke calls one handler. It writes an error as the reply, and returns it too.
func (w *Worker) invoke(r *Request) error {
	call, stats := &w.call, &w.tx.Stats
	call.Args, call.Spec, call.logged = r.Args, r.spec, false
	start, changes := call.Reply.Mark(), stats.Changes
	stats.Hits, stats.Misses = 0, 0

	var err error
	if (call.inTransaction || w.replaying) && w.tx.Tiered() {
		err = w.fetchWithin(r)
	}
	switch sampled := !w.meter.Skip(); {
	case err != nil:
	case sampled || !r.spec.brief || w.meter.everything || r.large():
		if err = w.runTimed(r, sampled); err == ErrLeaveLoop { //nolint:errorlint // it is never wrapped
			return err
		}
	default:
		if err = r.spec.Run(call); call.Reply.Mark()-start > largeReply || w.lent != nil {
			w.timeLate(r, int(call.Reply.Mark()-start)+w.lentSize())
		}
	}
	if w.tx.Fault() != nil {
		err = diskError(w.tx.ClearFault())
	}

	if r.spec.Flags&ReadOnly != 0 {
		w.hits += stats.Hits
		w.misses += stats.Misses
		if w.engine.Tracking.Active() {
			w.track(r)
		}
	}
	if w.effects.wanted && !call.logged && stats.Changes != changes && r.spec.Flags&Immediate == 0 {
		w.effects.add(r)
	}
	if err != nil {
		if call.Reply.Rewind(start); errors.Is(err, errBlocked) {
			return err
		}
		if w.meter.Failed(r.spec.id); !call.inScript {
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
