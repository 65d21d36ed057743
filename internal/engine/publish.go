package engine

import (
	"slices"

	"shoal/internal/engine/pubsub"
	"shoal/internal/replication/replog"
)

const errHeldFull Error = "TRYAGAIN Too many messages are waiting for writes to be confirmed"

// Publish sends a message, and returns how many subscriptions on this node it is
// for. One that is part of a transaction or a script waits for that at the gate.
func (c *Call) Publish(m pubsub.Message) (int, error) {
	hub := c.worker.port.PubSub
	if hub.CatchUp(); !c.inTransaction && !c.Replaying() && !c.session.publisher.Waiting() {
		return hub.Send(&m), nil
	}
	if (hub.Full() || c.worker.outbox.Full()) && !c.Replaying() {
		return 0, errHeldFull
	}
	m.Channel, m.Payload = slices.Clone(m.Channel), slices.Clone(m.Payload)
	c.worker.post(m)
	return hub.Reach(&m), nil
}

// post takes over a message, to be sent after the present request's effects.
func (w *Worker) post(m pubsub.Message) {
	if first := w.outbox.Add(m); first {
		w.afterLog = append(w.afterLog, w.postOutbox)
	}
}

func (w *Worker) postOutbox(ticket replog.Ticket) {
	from := &w.engine.publisher
	if c := w.call.session; c != nil {
		from = &c.publisher
	}
	w.engine.PubSub.Post(from, ticket, w.outbox)
	w.outbox = pubsub.Outbox{}
}

// listenerRefusal returns the error for a command that subscribed mode does not allow.
func (c *Session) listenerRefusal(spec *Spec) error {
	if !c.OnlyListens() {
		return nil
	}
	switch spec.fullName {
	case "subscribe", "psubscribe", "ssubscribe", "unsubscribe", "punsubscribe", "sunsubscribe", "ping", "quit", "reset":
		return nil
	}
	return Error("ERR Can't execute '" + spec.fullName +
		"': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context")
}
