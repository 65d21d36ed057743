package engine

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"shoal/internal/engine/admission"
	"shoal/internal/replication/logmark"
	"shoal/internal/topology"
	"shoal/slots"
)

// This file puts into the log what the change feed must know of a write. Nothing is added
// until the log's clock runs.

// ownerPatience bounds the wait for the time of a slot's owner.
const ownerPatience = time.Second

// logMark adds a mark to the request's effects.
func (w *Worker) logMark(m logmark.Mark) {
	if !w.engine.Keyspace.Clock.Running() {
		return
	}
	if out := w.effects.start(2); out != nil {
		out.BulkString("PING")
		out.Bulk(m.AppendText(nil))
	}
}

// Moving says that what the handler logs only carries keys between shards, until done is called.
func (c *Call) Moving() (done func()) {
	c.worker.logMark(logmark.Mark{Kind: logmark.Moving})
	return func() {
		if c.inTransaction {
			c.worker.logMark(logmark.Mark{Kind: logmark.Moved})
		}
	}
}

// Imports reports whether a key's slot is moving to this node, key by key.
func (c *Call) Imports(key []byte) bool { return imports(c.worker.state, slots.Of(key)) }

func imports(state *admission.State, slot slots.Slot) bool {
	return state.Routes != nil && state.Routes.Slots[slot].Status == admission.Importing
}

// asMoving returns a record of an importer's as it is to be logged.
func (e *Engine) asMoving(record []byte) []byte {
	if !e.Keyspace.Clock.Running() {
		return record
	}
	inner, whole := bytes.CutPrefix(record, []byte(multiRecord))
	marked := append(make([]byte, 0, len(record)+80), multiRecord...)
	marked = append((&logmark.Mark{Kind: logmark.Moving}).Append(marked), inner...)
	if !whole {
		marked = append(marked, execRecord...)
	}
	return marked
}

// markScope comes before a write to all that this node has of some slots. That gets a
// time of its own, so that there is a moment just before it to go back to.
func (c *Call) markScope(set topology.SlotSet) {
	w := c.worker
	clock := &w.engine.Keyspace.Clock
	if !w.effects.wanted || !clock.Running() {
		return
	}
	clock.Observe(clock.Now())
	m := logmark.Mark{Kind: logmark.Scope, Slots: set}
	// Thousands of slots may be flushed one by one, so one that is served takes no pass over the routes.
	if routes := w.state.Routes; routes != nil && (set.Len() > 1 || !routes.IsServed(set[0].First)) {
		m.Slots = set.Intersect(routes.Having(admission.Served))
		m.Split = set.Intersect(routes.Having(admission.Migrating, admission.Importing, admission.Held))
	}
	w.logMark(m)
}

// writesToImported reports whether the plan may write a key that a client has just been
// told is gone from its owner. Only that one's log says how it went.
func (w *Worker) writesToImported(state *admission.State) bool {
	p := &w.plan
	return w.engine.Keyspace.Clock.Running() && p.writes() && !p.queueing && len(p.slots) == 1 && imports(state, p.slots[0])
}

// mayCreate needs the plan's slot. A key that is here already has been put after its owner's changes.
func (w *Worker) mayCreate(c *Session) bool {
	defer w.arm()
	return len(w.plan.keys) == 0 || w.missingKeys(c) > 0
}

// followOwnerFor comes before such a request is admitted, off the loop.
func (w *Worker) followOwnerFor(c *Session) error {
	creates := false
	w.call.setSession(c)
	w.tx.DB = c.DB
	_, err := w.enter(waitUnlessBusy, func(*Worker) (outcome, error) {
		creates = w.mayCreate(c)
		return finished, nil
	})
	if err != nil || !creates {
		return err
	}
	return w.followOwner()
}

func (w *Worker) followOwner() error {
	ctx, cancel := context.WithTimeout(w.call.Context(), ownerPatience)
	defer cancel()
	if w.engine.FollowOwner(ctx, w.plan.slots[0]) != nil {
		return Error("TRYAGAIN The slot is moving here, and its owner does not answer")
	}
	w.now = time.Now() // by which the lease is judged
	return nil
}

// timeMark returns the mark that a record of a log is, if that has a time.
func timeMark(requests []Request) (*logmark.Mark, error) {
	if len(requests) != 1 || requests[0].spec != nil || len(requests[0].Args) != 2 || !logmark.Is(requests[0].Args[1]) {
		return nil, nil //nolint:nilnil // most records are none
	}
	m, err := logmark.Parse(requests[0].Args[1])
	if err != nil {
		return nil, fmt.Errorf("a mark of the change feed: %w", err)
	}
	return &m, nil
}
