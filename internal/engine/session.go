package engine

import (
	"strings"
	"time"

	"shoal/internal/engine/clients"
	"shoal/internal/engine/crossshard"
	"shoal/internal/engine/pubsub"
	"shoal/internal/engine/watch"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
)

// Session is a client, with what the engine remembers between its requests. All but
// the Client belongs to whoever runs its commands.
type Session struct {
	clients.Client
	asking      bool
	transaction *transaction
	watched     *watch.Set
	// watcher stands in for watched on a connection that spans shards.
	watcher   *crossshard.Watcher
	last      *Spec
	after     replog.Position // what the replies since the last Ticket depend on
	publisher pubsub.Publisher
}

// Publish brings the client's Status up to date.
func (c *Session) Publish(now time.Time, input, output int) {
	p := clients.Progress{LastActive: now, Queued: -1, Doomed: c.watched.Broken(), WatchedBytes: c.watchedSize(), Input: input, Output: output}
	if c.watched != nil {
		p.Watched = len(c.watched.Slots())
	}
	if c.last != nil {
		p.LastCommand = c.last.fullName
	}
	if t := c.transaction; t != nil {
		p.Queued, p.QueuedBytes = len(t.requests), t.size
	}
	c.Report(p)
}

// Retained returns the size of the transaction and the watches.
func (c *Session) Retained() int {
	if c.transaction == nil {
		return c.watchedSize()
	}
	return c.watchedSize() + c.transaction.size
}

// Close is called after the client's last command.
func (c *Session) Close() {
	c.endTransaction()
	c.Reset()
}

// muted reports whether the reply to the present request is dropped. The answers to
// SUBSCRIBE and its kin count as pushes, which never are.
func (c *Session) muted() bool {
	const subscribes = PubSub | NoScript
	return c.Muted() && (c.last == nil || c.last.Flags&subscribes != subscribes)
}

// runInModes is Run for a client that has some.
func (w *Worker) runInModes(c *Session, r *Request, out *resp.Writer) *Task {
	c.NextRequest()
	afterClient := c.last != nil && strings.HasPrefix(c.last.fullName, "client|")
	if !afterClient && c.transaction == nil && !c.asking {
		c.EndExceptions()
	}
	start := out.Mark()
	task := w.run(c, r, out)
	if task == nil && c.muted() {
		out.Rewind(start)
	}
	return task
}

// Ask lets the client's next command, or transaction, run in a slot that is being imported.
func (c *Call) Ask() { c.session.asking = true }

// Reset drops the client's transaction, watches, modes and subscriptions.
func (c *Call) Reset() { c.session.Close() }

// UpdateStatus makes the client's Status show this command.
func (c *Call) UpdateStatus() { c.session.updateStatus(time.Now()) }

func (c *Session) updateStatus(now time.Time) {
	own := c.Status()
	c.Publish(now, own.Input, own.Output)
}

// FlushPushes puts the waiting pushes before this command's reply, unless that
// is part of a larger one. The handler must not fail afterwards.
func (c *Call) FlushPushes() { c.SetRESP3(c.Client.RESP3()) }

// SetRESP3 sets the protocol of this reply and those after it.
func (c *Call) SetRESP3(on bool) {
	if c.Reply.RESP3 = on; c.inTransaction || c.session.muted() {
		c.Client.SetRESP3(on, nil)
	} else {
		c.Client.SetRESP3(on, c.Reply)
	}
}
