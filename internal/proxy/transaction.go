package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"shoal/internal/engine"
	"shoal/internal/wire/resp"
	"shoal/slots"
)

// transaction is what a client has queued since MULTI. It reaches a node only at
// EXEC, in one piece, so that it can share a link and be redirected as a whole.
type transaction struct {
	data     []byte
	commands int
	slot     slots.Slot
	// traits has keyless until a command names a key.
	traits traits
	// publishes means that it must run where the subscribers are.
	doomed, publishes bool
	selects           []selection
	sequel            sequel
}

func (t *transaction) size() int { return cap(t.data) + cap(t.sequel.commands) }

// watch is a client's WATCH, which lives on a connection to the node.
type watch struct {
	slot slots.Slot
	// link is nil or closed once the keys are no longer watched, and EXEC must then fail.
	link *link
}

func (w *watch) spoiled() bool { return w.link == nil || w.link.closed }

func (w *watch) spoil() {
	if w.link != nil {
		w.link.Close()
	}
}

func (c *client) forgetWatch() {
	if c.watch != nil {
		c.watch.spoil()
		c.watch = nil
	}
}

func transactionVerbs() map[string]verb {
	watching := func(c *client, _ [][]byte) bool { return c.watch != nil }
	changesClient := func(c *client, _ [][]byte) bool {
		return c.watch != nil || c.transaction != nil && !c.transaction.plain()
	}
	return map[string]verb{
		"multi":   {run: (*client).multi},
		"exec":    {run: (*client).exec, immediate: true, aloneIf: changesClient},
		"discard": {run: (*client).discard, immediate: true, aloneIf: watching},
		"watch":   {run: (*client).startWatching, alone: true},
		"unwatch": {run: func(c *client, _ call) error { c.unwatch(replyOK); return nil }, queued: true, aloneIf: watching},
	}
}

var (
	multiCommand   = resp.AppendCommand(nil, "MULTI")
	execCommand    = resp.AppendCommand(nil, "EXEC")
	unwatchCommand = resp.AppendCommand(nil, "UNWATCH")
	replyDoomed    = errorReply("EXECABORT Transaction discarded because of previous errors.")
)

func (c *client) multi(call) error {
	c.transaction = &transaction{data: append(make([]byte, 0, 256), multiCommand...), traits: keyless}
	if c.watch != nil {
		c.transaction.slot, c.transaction.traits = c.watch.slot, 0
	}
	c.answer(replyOK)
	return nil
}

// plain reports whether the node's reply is all that there is to it.
func (t *transaction) plain() bool { return len(t.selects) == 0 && len(t.sequel.places) == 0 }

// doom makes EXEC fail, if there is a transaction.
func (t *transaction) doom() {
	if t != nil {
		t.doomed, t.data, t.sequel = true, nil, sequel{}
	}
}

func (c *client) enqueue(call call) error {
	t, m := c.transaction, c.loop.routes
	publishes := call.spec.Name == "PUBLISH" && m.Spans
	switch {
	case call.spec.Name == "MULTI" || call.spec.Name == "WATCH" || call.spec.Flags&engine.NoMulti != 0:
		return fmt.Errorf("Command '%s' not allowed inside a transaction", call.spec.FullName())
	case call.traits&spans != 0 && !m.Spans:
		return fmt.Errorf("'%s' can be part of a transaction once every node of the cluster is upgraded", call.spec.FullName())
	case len(t.data)+len(t.sequel.commands)+len(call.raw) > c.loop.proxy.settings().ClientQueryBufferLimit:
		return errors.New("the transaction is larger than client-query-buffer-limit")
	case t.doomed:
	case !call.queued, publishes && c.watch != nil && !c.watch.spoiled() && c.watch.link.address != m.Master(pubsubSlot):
		// A watch ties its transaction to a node, which may not be the one that has the subscribers.
		t.postpone(call)
	default:
		if err := c.include(call); err != nil {
			return err
		}
		t.publishes = t.publishes || publishes
	}
	c.answer(replyQueued)
	return nil
}

// include adds a call to what the node is sent of the transaction.
func (c *client) include(call call) error {
	t := c.transaction
	slot, more, err := c.route(call)
	if call.spec.Name == "SPUBLISH" {
		slot, more = slots.Of(call.args[1]), more&^keyless
	}
	switch {
	case err != nil:
		return err
	case more&keyless != 0:
	case t.traits&keyless != 0:
		t.slot, t.traits = slot, t.traits&^keyless
	case slot == t.slot:
	case c.loop.routes.Spans:
		more |= spans
	default:
		return engine.ErrCrossSlot
	}
	if more&blocks != 0 {
		more &^= patient // nothing blocks in a transaction
	}
	if call.spec.Flags&engine.Selects != 0 {
		t.noteSelect(call.args[1])
	}
	t.data, t.commands, t.traits = append(t.data, call.raw...), t.commands+1, t.traits|more&(writes|patient|spans|roams)
	return nil
}

func (c *client) discard(call) error {
	if c.transaction == nil {
		return errors.New("DISCARD without MULTI")
	}
	c.transaction = nil
	c.unwatch(replyOK)
	return nil
}

// refuseExec ends a transaction as Redis does for a faulty EXEC. It reports false as execute does.
func (c *client) refuseExec(why error) bool {
	if c.watch != nil && c.queue.size > 0 {
		return false
	}
	c.transaction, c.barrier = nil, c.barrier || c.watch != nil
	c.unwatch(errorReply("EXECABORT Transaction discarded because of: " + strings.TrimPrefix(engine.ErrorText(why), "ERR ")))
	return true
}

func (c *client) exec(call) error {
	t, w := c.transaction, c.compose()
	c.transaction = nil
	w.NullArray()
	switch {
	case t == nil:
		return errors.New("EXEC without MULTI")
	case t.doomed:
		c.unwatch(replyDoomed)
		return nil
	case c.watch != nil && c.watch.spoiled():
		c.unwatch(w.Buf)
		return nil
	case t.publishes && c.watch == nil:
		t.slot, t.traits = pubsubSlot, t.traits&^keyless|spans
	case t.traits&keyless != 0:
		t.slot, t.traits = c.anySlot(), t.traits|anyMaster
	}
	r := c.newRequest(t.slot, t.traits)
	r.data, r.leading = append(append(r.data, t.data...), execCommand...), 1+t.commands
	if c.watch == nil && t.plain() {
		c.submit(r)
		return nil
	}
	finish := func(outcome resp.Frame) { c.conclude(t, outcome) }
	if c.watch == nil {
		c.ask(r, finish)
	} else {
		c.endWatch(r, bytes.Clone(w.Buf), finish)
	}
	return nil
}

// failedTransaction returns the reply to an EXEC after a node has refused one of the commands.
// The client has been told QUEUED, so it hears the reason now. A redirection is left as it is.
func (r *request) failedTransaction(exec resp.Frame) resp.Frame {
	switch {
	case !exec.Failed():
		return exec
	case engine.IsSetback(string(r.refusal.Text())) || !bytes.HasPrefix(exec, []byte("-EXECABORT")):
		return r.refusal
	}
	return errorReply("EXECABORT Transaction discarded because of: " + string(bytes.TrimPrefix(r.refusal.Text(), []byte("ERR "))))
}

// unwatch ends the client's watch, if it has one, and answers.
func (c *client) unwatch(answer []byte) {
	if c.watch == nil || c.watch.spoiled() {
		c.watch = nil
		c.answer(answer)
		return
	}
	c.endWatch(c.request(unwatchCommand, c.watch.slot, keyless), replyDoomed, func(resp.Frame) { c.emit(answer) })
}

// endWatch sends the last request on the watch's link, which others may then use.
func (c *client) endWatch(r *request, ifLost []byte, then func(resp.Frame)) {
	k := c.watch.link
	r.lease, r.ifLost, r.traits = k, ifLost, r.traits|patient
	c.ask(r, func(outcome resp.Frame) {
		if c.watch = nil; outcome.Failed() || r.setback != nil {
			k.Close() // it may still be watching
		} else {
			k.giveBack()
		}
		then(outcome)
	})
}

func (c *client) startWatching(call call) error {
	slot, _, err := c.route(call)
	if err != nil {
		return err
	}
	r, anyKeys := c.request(call.raw, slot, patient|watches), c.loop.routes.Spans
	if anyKeys {
		r.traits |= spans // the transaction may use any keys
	}
	switch w := c.watch; {
	case w == nil:
		c.watch = &watch{slot: slot}
		c.ask(r, func(outcome resp.Frame) {
			if outcome.Failed() {
				c.watch = nil
			}
			c.emit(outcome)
		})
	case w.slot != slot && !anyKeys:
		return engine.ErrCrossSlot
	case w.spoiled():
		c.answer(replyOK)
	default:
		r.lease, r.ifLost = w.link, replyOK
		c.ask(r, func(outcome resp.Frame) {
			if r.setback != nil {
				w.spoil()
			}
			c.emit(outcome)
		})
	}
	return nil
}
