package engine

import (
	"iter"

	"shoal/internal/wire/resp"
)

// maxKeptRequest bounds the buffers that a coroutine keeps between commands.
const maxKeptRequest = 256 << 10

// coroutine runs a loop's Script commands, on a worker of its own.
// Most end at once. One that calls LeaveLoop is suspended with its locks held,
// and a task takes the whole coroutine over.
type coroutine struct {
	worker *Worker
	// resume reports whether the command has asked to leave the loop.
	resume func() (leaving, alive bool)
	stop   func()

	client  *Session
	request Request
	bytes   []byte // of the request, which may outlive the read buffer
	reply   resp.Writer
	result  outcome
	used    bool // in this round
}

func (e *Engine) newCoroutine() *coroutine {
	n := &coroutine{worker: e.NewWorker()}
	n.resume, n.stop = iter.Pull(func(yield func(bool) bool) {
		n.worker.leaveLoop = func() { yield(true) }
		for alive := true; alive; alive = yield(false) {
			n.result = n.worker.attempt(n.client, &n.request, &n.reply, false)
		}
	})
	return n
}

// locateDeclared has the first keys of a Script command prefetched, since it is likely to use them.
func (w *Worker) locateDeclared(r *Request) {
	const most = 4
	keys := r.spec.AppendKeys(w.members[:0], r.Args)
	for _, key := range keys[:min(len(keys), most)] {
		w.places = append(w.places, w.engine.Keyspace.Locate(r.DB, key))
	}
	w.members = keys
}

// runScript is Run for a plan with the Script flag.
func (w *Worker) runScript(c *Session, r *Request, out *resp.Writer) *Task {
	if w.coroutine == nil {
		w.coroutine = w.engine.newCoroutine()
	}
	n := w.coroutine
	n.used = true
	n.client, n.worker.now, n.worker.era, n.worker.tx.Now = c, w.now, w.era, w.tx.Now
	n.worker.screened, n.worker.replyLimit = w.screened, w.replyLimit
	n.worker.meter.join(&w.meter)
	n.worker.chooseEvents(w.events)
	n.request, n.bytes = r.copyTo(n.request.Args[:0], n.bytes[:0])
	n.reply = resp.Writer{Buf: n.reply.Buf[:0]}
	if leaving, _ := n.resume(); leaving {
		n.worker.broadcasts.Send() // those of the round's earlier commands cannot wait for this one
		t := w.newTask(c, r)
		t.coroutine, w.coroutine = n, nil
		c.HoldPushes(true)
		return t
	}
	n.worker.serveWaiters()
	out.Buf, out.Overflowed, n.client = append(out.Buf, n.reply.Buf...), n.reply.Overflowed, nil
	if cap(n.bytes)+cap(n.reply.Buf) > maxKeptRequest {
		n.request, n.bytes, n.reply = Request{}, nil, resp.Writer{}
	}
	if n.result != finished {
		return w.newTask(c, r)
	}
	return nil
}

// finishCoroutine runs the rest of a command that has left its loop.
func (t *Task) finishCoroutine() {
	n, w := t.coroutine, t.coroutine.worker
	defer n.stop()
	w.task, w.leaveLoop = t, nil
	n.resume()
	w.task, t.Reply = nil, n.reply
	t.finish(w.Ticket(t.client))
	w.serveWaiters()
	w.Finish()
}

// LeaveLoop moves the rest of a Script command off its event loop, with its locks
// held, so that it may wait or take long. It does nothing the second time.
func (c *Call) LeaveLoop() {
	if leave := c.worker.leaveLoop; leave != nil {
		leave()
	}
}

// Close frees what the worker keeps for Script commands.
func (w *Worker) Close() {
	if w.coroutine != nil {
		w.coroutine.stop()
		w.coroutine = nil
	}
}
