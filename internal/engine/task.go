package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/engine/admission"
	"shoal/internal/engine/crossshard"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
	"shoal/storage"
)

// Task is a command that must wait, and so runs off its event loop.
type Task struct {
	// Earlier stands in for Worker.Ticket, for the replies before the task's.
	Earlier replog.Ticket
	// Once Run has returned true, Reply may be sent when Ticket passes the gate.
	Reply  resp.Writer
	Ticket replog.Ticket

	port    *Port
	client  *Session
	request Request
	ctx     context.Context //nolint:containedctx // it lasts as long as the task
	cancel  context.CancelCauseFunc
	// coroutine holds a command that is under way.
	coroutine *coroutine
	// poked makes Run attempt the command again, or see that another did.
	poked   broadcast.Wakeup
	created time.Time
	// waiter is set for a blocking command whose keys are on several shards.
	waiter *crossshard.Waiter
	// yielded says that it has let a replica's queue go first.
	yielded bool
	// blocked says that it waits for keys, or for the end of a pause.
	blocked atomic.Bool
	// wake is set while it is deferred, and alarm calls that at the deadline.
	wake  atomic.Pointer[func()]
	alarm *time.Timer
	// seenDone keeps the answer of Done, which may not get mu a second time.
	seenDone bool
	heading  heading

	// mu is held during an attempt, which the worker that changed an awaited key
	// makes on the task's behalf.
	mu       sync.Mutex
	done     bool
	state    *admission.State // at the last attempt
	era      replog.Era       // at the last attempt that blocked
	places   []*place         // in the queues of its keys, once it has blocked
	deadline time.Time        // of the block; zero for none
	retry    *time.Timer      // see Wait.Retry
	// fetch has the cold values that it has asked for, and parks counts its waits for those.
	fetch       *storage.Fetch
	fetchWrites bool
	parks       int
	// kept lets the values go to disk again that keepWarm has kept.
	kept []func()
}

func (w *Worker) newTask(c *Session, r *Request) *Task {
	t := &Task{port: w.port, client: c, era: w.era, created: time.Now(), request: r.detach(), poked: broadcast.NewWakeup()}
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	// The client is the task's from now on, so settle for its earlier replies.
	t.Earlier = w.Ticket(c)
	c.Publish(w.now, 0, 0)
	c.Park(t)
	c.HoldPushes(false)
	return t
}

// Cancel says that the client has gone. A command that is under way still finishes.
func (t *Task) Cancel() {
	t.cancel(nil)
	t.signal()
}

// Run finishes the command. It reports false if it was cancelled first.
func (t *Task) Run() (replied bool) {
	defer t.leaveQueues()
	defer t.client.Park(nil)
	defer t.Cancel()
	defer func() {
		if t.client.muted() {
			t.Reply.Rewind(0)
		}
	}()
	if t.coroutine != nil {
		t.finishCoroutine()
		return true
	}
	if t.wake.Store(nil); t.alarm != nil {
		t.alarm.Stop()
	}
	if t.Done() {
		return true
	}
	control := t.port.engine.Control
	t.awaitFetch()
	for poked := false; ; {
		changed, stateChanged := control.Changed(), control.StateChanged()
		result, retry, deadline := t.step(poked)
		switch result {
		case finished:
			return true
		case behindSnapshot:
			<-retry
			poked = true
			continue
		case behindDisk:
			t.awaitFetch()
			poked = true
			continue
		case behindQueue:
			if log := t.port.engine.Log; log.AwaitApplied(t.ctx, log.End()) != nil {
				return t.giveUp()
			}
			t.yielded = true
			continue
		case behindMark:
			changed = retry
		case blocked:
			changed = stateChanged
		default:
		}
		if poked = t.wait(changed, deadline); !poked {
			return t.giveUp()
		}
	}
}

// step attempts the command, unless it has just blocked and nothing has changed.
func (t *Task) step(poked bool) (result outcome, retry <-chan struct{}, deadline time.Time) {
	w := t.port.spareWorker()
	defer t.port.spare.Put(w)
	w.Begin()
	var heads []*place
	t.mu.Lock()
	switch {
	case t.done:
	case t.places != nil && !poked && t.state == t.port.engine.Control.State():
		result = blocked
	default:
		heads = t.heading.take(false)
		result = t.attempt(w, true)
	}
	retry, deadline = w.plan.retry, t.deadline
	t.mu.Unlock()
	w.serveBehind(heads)
	return result, retry, deadline
}

// attempt needs t.mu.
func (t *Task) attempt(w *Worker, mayWait bool) outcome {
	w.task = t
	t.client.HoldPushes(true)
	result := w.attempt(t.client, &t.request, &t.Reply, mayWait)
	if w.task, t.fetch = nil, nil; result == behindDisk {
		t.takeFetch(w)
	} else {
		t.parks = 0
	}
	t.blocked.Store(t.places != nil || result == blocked || result == notAdmitted && w.engine.Control.State().ClientPause != admission.NoPause)
	if result == finished {
		t.finish(w.Ticket(t.client))
	} else {
		t.client.HoldPushes(false)
	}
	return result
}

func (t *Task) finish(ticket replog.Ticket) {
	t.done, t.Ticket = true, ticket
	t.port.engine.blocked.Leave(t.places)
	if t.places = nil; t.waiter != nil {
		t.waiter.Leave()
	}
	for _, release := range t.kept {
		release()
	}
	t.kept = nil
	t.stopRetry()
	t.blocked.Store(false)
}

// wait reports false if the task is cancelled or its time is up.
func (t *Task) wait(changed <-chan struct{}, deadline time.Time) bool {
	var timeout <-chan time.Time
	if !deadline.IsZero() {
		timer := time.NewTimer(time.Until(deadline))
		defer timer.Stop()
		timeout = timer.C
	}
	select {
	case <-t.poked:
	case <-changed:
	case <-timeout:
		t.cancel(ErrTimedOut)
	case <-t.ctx.Done():
	}
	return t.ctx.Err() == nil
}

// giveUp ends a wait, unless the command was run for the task meanwhile.
func (t *Task) giveUp() (replied bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.done {
		return true
	}
	// A null says what the keys held at the last attempt, so it too passes the gate.
	t.finish(replog.Ticket{Era: t.era, After: t.client.after})
	t.client.asking, t.client.after = false, 0
	switch cause := context.Cause(t.ctx); {
	case errors.Is(cause, context.Canceled):
		return false
	case errors.Is(cause, ErrTimedOut):
		t.Reply.RESP3 = t.client.RESP3()
		t.Reply.NullArray()
		t.countGivenUp("")
	default:
		t.Reply.Error(ErrorText(cause))
		t.client.lowerFence(&t.Reply, 0)
		t.countGivenUp(ErrorText(cause))
	}
	return true
}

func (t *Task) poke() {
	t.poked.Send()
	t.signal()
}
