package proxy

import (
	"bytes"
	"errors"
	"fmt"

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
	traits  traits
	doomed  bool
	selects []selection
}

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
	watchingOrSelecting := func(c *client, _ [][]byte) bool {
		return c.watch != nil || c.transaction != nil && len(c.transaction.selects) > 0
	}
	return map[string]verb{
		"multi":   {run: (*client).multi},
		"exec":    {run: (*client).exec, immediate: true, aloneIf: watchingOrSelecting},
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

// doom makes EXEC fail, if there is a transaction.
func (t *transaction) doom() {
	if t != nil {
		t.doomed, t.data = true, nil
	}
}

func (c *client) enqueue(call call) error {
	t := c.transaction
	if call.spec.Name == "MULTI" || call.spec.Name == "WATCH" {
		return fmt.Errorf("Command '%s' not allowed inside a transaction", call.spec.FullName())
	}
	if !call.queued {
		return fmt.Errorf("'%s' cannot be part of a transaction through the proxy", call.spec.FullName())
	}
	slot, keyed, err := c.slotOf(call)
	if call.spec.Name == "SPUBLISH" {
		slot, keyed = slots.Of(call.args[1]), true
	}
	switch {
	case err != nil:
		return err
	case keyed && t.traits&keyless == 0 && slot != t.slot:
		return engine.ErrCrossSlot
	case len(t.data)+len(call.raw) > c.loop.proxy.settings.ClientQueryBufferLimit:
		return errors.New("the transaction is larger than client-query-buffer-limit")
	case keyed:
		t.slot, t.traits = slot, t.traits&^keyless
	}
	if !t.doomed {
		if call.spec.Flags&engine.Selects != 0 {
			t.noteSelect(call.args[1])
		}
		t.data, t.commands, t.traits = append(t.data, call.raw...), t.commands+1, t.traits|call.traits&writes
	}
	c.answer(replyQueued)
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
	case t.traits&keyless != 0:
		t.slot, t.traits = c.anySlot(), t.traits|anyMaster
	}
	r := c.newRequest(t.slot, t.traits)
	r.data, r.leading = append(append(r.data, t.data...), execCommand...), 1+t.commands
	if c.watch == nil && len(t.selects) == 0 {
		c.submit(r)
		return nil
	}
	finish := func(outcome resp.Frame) {
		c.followSelects(t.selects, outcome)
		c.emit(outcome)
	}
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
	code, _, _ := bytes.Cut(r.refusal.Text(), []byte(" "))
	switch {
	case !exec.Failed():
		return exec
	case isSetback(string(code)) || !bytes.HasPrefix(exec, []byte("-EXECABORT")):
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
	slot, _, err := c.slotOf(call)
	if err != nil {
		return err
	}
	r := c.request(call.raw, slot, patient|watches)
	switch w := c.watch; {
	case w == nil:
		c.watch = &watch{slot: slot}
		c.ask(r, func(outcome resp.Frame) {
			if outcome.Failed() {
				c.watch = nil
			}
			c.emit(outcome)
		})
	case w.slot != slot:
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
