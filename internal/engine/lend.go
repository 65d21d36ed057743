package engine

import (
	"shoal/internal/engine/clients"
	"shoal/storage"
)

// LendValues lets commands leave a large string out of their reply, so that it can be
// sent from where it lies. The caller must then call TakeLent after each Run.
func (w *Worker) LendValues() { w.lends = true }

// TakeLent returns nil, or the string that ends the last reply. That has only announced it: the
// bytes and their CRLF are for the caller to send, who must release the pin without waiting.
func (w *Worker) TakeLent() *storage.Pin {
	pin := w.lent
	if pin != nil {
		w.lent = nil
	}
	return pin
}

// ReplyWithValue makes text, which is all that a key holds, the whole reply of a command that changes nothing.
func (c *Call) ReplyWithValue(key, text []byte) {
	if len(text) < largeReply || !c.lend(key, len(text)) {
		c.Reply.Bulk(text)
	}
}

func (c *Call) lend(key []byte, size int) bool {
	w := c.worker
	if !w.lends || w.task != nil || c.inTransaction || c.session.HasModes() || c.session.Spanning != clients.Local || !c.Reply.Fits(size) {
		return false
	}
	pin := c.Keys.Pin(key, 0)
	if pin == nil {
		return false
	} else if len(pin.Value.Bytes) != size { // the keyspace holds it in another form
		pin.Release()
		return false
	}
	w.lent = pin
	c.Reply.AnnounceBulk(size)
	return true
}

// lentSize is what the present reply has beyond its buffer.
func (w *Worker) lentSize() int {
	if w.lent == nil {
		return 0
	}
	return len(w.lent.Value.Bytes) + len("\r\n")
}
