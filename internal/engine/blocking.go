package engine

import (
	"errors"
	"slices"
	"time"

	"shoal/internal/base/database"
)

var (
	errBlocked = errors.New("blocked")
	// ErrTimedOut makes Unblock end a wait as if its time were up.
	ErrTimedOut = errors.New("timed out")
)

const errNowReplica Error = "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"

// Wait says when a blocked command is run again, beside each change that leaves one of its keys there.
type Wait struct {
	// Timeout ends the wait, unless it is 0. Only the first attempt's counts.
	Timeout time.Duration
	// Retry, unless it is 0, is how soon the command may have something to give with no change at all.
	Retry time.Duration
	// NeedsKeys says that the loss of a key ends the wait.
	NeedsKeys bool
}

// blockRequest is what a handler gave to Block.
type blockRequest struct {
	Wait
	keys [][]byte
	task *Task
	// served is the key whose waiters are being served, and servedGone says
	// that the last one to block again found it missing, which is news to no other.
	served     database.Key
	servedGone bool
}

// CanBlock reports whether Block would wait. Inside a transaction it would not.
func (c *Call) CanBlock() bool { return !c.inTransaction && !c.Replaying() }

// Woken reports whether the command has blocked and is being run again.
func (c *Call) Woken() bool {
	t := c.worker.task
	return t != nil && (t.places != nil || t.waiter != nil && t.blocked.Load())
}

// Block is returned by a handler that has nothing to give yet. The handler is run
// again, with c.Args as they are now, after each change to one of the keys, which
// must be among those declared; waiters go in the order of their arrival. After
// the timeout, unless that is 0, the reply is a null array.
func (c *Call) Block(timeout time.Duration, keys ...[]byte) error {
	return c.BlockFor(Wait{Timeout: timeout}, keys...)
}

// BlockFor is Block for a command that waits for more than an element.
func (c *Call) BlockFor(wait Wait, keys ...[]byte) error {
	if !c.CanBlock() {
		c.Reply.NullArray()
		return nil
	}
	c.worker.block.keys, c.worker.block.Wait = append(c.worker.block.keys[:0], keys...), wait
	return errBlocked
}

// Unblock ends the wait of a Blocking command with a reason: ErrTimedOut, or the
// error to reply with. An OffLoop one finds it as the cause of its context.
func (t *Task) Unblock(reason error) bool {
	if t.request.spec.Flags&Blocking == 0 || t.ctx.Err() != nil {
		return false
	}
	t.cancel(reason)
	t.signal()
	return true
}

// Blocked is part of clients.Task. A command that waits for keys counts once it
// is in their queues, and not while it waits for their slot.
func (t *Task) Blocked() bool {
	const waitsByItself = Blocking | OffLoop
	return t.blocked.Load() || t.request.spec.Flags&waitsByItself == waitsByItself
}

// suspend queues a command that has blocked. Its slots are still locked, so it
// can miss no change.
func (w *Worker) suspend(c *Session, r *Request) outcome {
	b, t := &w.block, w.task
	if t == nil {
		t = w.newTask(c, r)
		t.mu.Lock()
		defer t.mu.Unlock()
	}
	b.task, t.state, t.era = t, w.engine.Control.State(), w.era
	if t.places == nil {
		if b.Timeout > 0 {
			t.deadline = w.now.Add(b.Timeout)
		}
		t.places = w.engine.blocked.Join(t, c.DB, b.keys, b.NeedsKeys)
		if t.blocked.Store(true); w.tx.Tiered() {
			w.keepWarm(t)
		}
	} else if i := slices.IndexFunc(b.keys, func(key []byte) bool { return database.Key{DB: c.DB, Name: string(key)} == b.served }); i >= 0 {
		_, found := w.tx.Stat(b.keys[i])
		b.servedGone = !found && !w.engine.blocked.Needed(b.served)
	}
	t.retryAfter(b.Retry)
	return blocked
}

// retryAfter is as Wait.Retry says.
func (t *Task) retryAfter(delay time.Duration) {
	if t.stopRetry(); delay > 0 {
		t.retry = time.AfterFunc(delay, t.poke)
	}
}

func (t *Task) stopRetry() {
	if t.retry != nil {
		t.retry.Stop()
	}
}
