package engine

import (
	"slices"

	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/engine/pubsub"
)

// Event is a keyspace notification. The zero Event is never raised.
type Event struct {
	Class config.Events
	Name  string
}

// The events that belong to no one family.
var (
	Deleted   = Event{config.GenericEvents, "del"}
	Expiring  = Event{config.GenericEvents, "expire"}
	Persisted = Event{config.GenericEvents, "persist"}
	created   = Event{config.NewKeyEvents, "new"}
	Evicted   = Event{config.EvictedEvents, "evicted"}
	expired   = Event{config.ExpiredEvents, "expired"}
	missed    = Event{config.KeyMissEvents, "keymiss"}
)

// Notify tells subscribers of an event, if its class is turned on, once the
// request has passed the gate. The keyspace itself raises "new" and "expired".
func (c *Call) Notify(e Event, key []byte) {
	if c.worker.events&e.Class != 0 {
		c.worker.notify(e, key)
	}
}

// Missed raises the event for a key that was to be read and is not there. Get does so itself.
func (c *Call) Missed(key []byte) { c.Notify(missed, key) }

// Delete deletes a key with its event, and reports whether it was there.
func (c *Call) Delete(key []byte) bool {
	found := c.Keys.Delete(key)
	if found {
		c.Notify(Deleted, key)
	} else {
		c.VoidLease(key)
	}
	return found
}

// DeleteEmptied deletes a collection that an event has left empty, if it was
// there, and raises both events. With the zero Event it raises neither.
func (c *Call) DeleteEmptied(e Event, key []byte) {
	if c.Keys.Delete(key) && c.worker.events != 0 && e.Class != 0 {
		c.Notify(e, key)
		c.Notify(Deleted, key)
	}
}

// Mute keeps events from being raised until unmute is called, which the handler must do.
func (c *Call) Mute() (unmute func()) {
	w := c.worker
	events := w.events
	w.events = 0
	return func() { w.events = events }
}

// chooseEvents sets the events that the worker raises.
func (w *Worker) chooseEvents(events config.Events) {
	if events&(config.KeyspaceChannels|config.KeyeventChannels) == 0 {
		events = 0
	}
	if events == w.events {
		return
	}
	if w.events, w.tx.Created = events, nil; events&config.NewKeyEvents != 0 {
		w.tx.Created = func(key []byte) { w.call.Notify(created, key) }
	}
}

func (w *Worker) notify(e Event, key []byte) {
	if w.spanning != nil { // The key is a copy.
		room := &w.engine.scratch
		room.raised = append(room.raised, raised{database.Key{DB: w.tx.DB, Name: string(key)}, e})
		return
	}
	if w.engine.PubSub.Subscribers() == 0 {
		return
	}
	if w.outbox.Full() {
		w.engine.PubSub.Dropped.Add(1)
		return
	}
	name, db := []byte(e.Name), w.tx.DB.String()
	if w.events&config.KeyspaceChannels != 0 {
		w.post(pubsub.Message{Channel: slices.Concat([]byte("__keyspace@"+db+"__:"), key), Payload: name, Local: true})
	}
	if w.events&config.KeyeventChannels != 0 {
		w.post(pubsub.Message{Channel: slices.Concat([]byte("__keyevent@"+db+"__:"), name), Payload: slices.Clone(key), Local: true})
	}
}
