package proxy

import (
	"bytes"

	"shoal/internal/wire/resp"
)

// sequel is the commands of a transaction that no one node can run: those about the client's
// connection or the whole cluster. They use no key, so the proxy runs them, one by one, once the
// rest has committed, and puts their replies in their places.
type sequel struct {
	commands []byte
	// places has the index of each in the transaction.
	places []int

	// others are the node's replies that are not yet in reply, which has those before the index next.
	others resp.Frames
	reply  []byte
	next   int
	// messages must follow reply, which may confirm their subscriptions. They count among the client's early bytes.
	messages []byte
}

// postpone makes a call the next command of a transaction, for its sequel.
func (t *transaction) postpone(call call) {
	s := &t.sequel
	s.commands, s.places = append(s.commands, call.raw...), append(s.places, t.commands+len(s.places))
}

// conclude answers EXEC, or leaves that to the transaction's sequel.
func (c *client) conclude(t *transaction, outcome resp.Frame) {
	c.followSelects(t.selects, outcome)
	s := &t.sequel
	if len(s.places) == 0 || !outcome.Is('*') || outcome.Null() {
		c.emit(outcome)
		return
	}
	count, others := outcome.Members()
	var w resp.Writer
	w.Array(count + len(s.places))
	s.others, s.reply, c.sequel = bytes.Clone(others), w.Buf, s
}

// runSequel goes on until a command must wait for a node. Meanwhile emit adds to the sequel's reply.
func (c *client) runSequel() {
	for s := c.sequel; c.sequel != nil && c.queue.size == 0 && !c.cut; s.next++ {
		switch {
		case len(s.places) > 0 && s.places[0] == s.next:
			spec, args, size := c.firstCommand(s.commands)
			v, raw := c.loop.proxy.table.verbs[spec], s.commands[:size]
			s.commands, s.places = s.commands[size:], s.places[1:]
			if err := v.run(c, call{v, args, raw}); err != nil {
				c.refuse(err)
			}
		case len(s.others) > 0:
			s.reply = append(s.reply, s.others.Next()...)
		default:
			c.sequel = nil
			c.emit(s.reply)
			// In RESP2, a client that has unsubscribed again would take them for replies.
			if c.early -= len(s.messages); c.identity.resp3 || c.subscriber != nil {
				c.Put(s.messages)
			}
		}
	}
}

// passOn gives a subscriber its messages, after the reply to EXEC if that is being put together.
func (c *client) passOn(messages []byte) {
	if s := c.sequel; s != nil {
		s.messages, c.early = append(s.messages, messages...), c.early+len(messages)
		c.activate()
	} else {
		c.push(messages)
	}
}
