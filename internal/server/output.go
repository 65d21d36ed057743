package server

import (
	"time"

	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
	"shoal/internal/wire/spool"
)

// output is the replies that have not been sent: those in queue, and then those in
// the Writer's buffer. Places in it count from the start of the connection.
type output struct {
	resp.Writer
	queue spool.Queue
	// base is the place of the buffer's first byte. Those before cleared have passed the gate.
	base, sent, cleared int
	held                []heldReplies
	// blocked means that the socket did not take all of the last write.
	blocked bool
}

// heldReplies are those up to end that follow the ones before.
type heldReplies struct {
	end    int
	ticket replog.Ticket
	// since is when the gate first held them, after epoch, or 0 if it has not.
	since time.Duration
}

const heldRepliesSize = 32

func (o *output) end() int    { return o.base + len(o.Buf) }
func (o *output) unsent() int { return o.end() - o.sent }

// backlog is unsent with the unused room in the queue.
func (o *output) backlog() int {
	return o.queue.Own() + o.queue.Shared() + o.end() - max(o.sent, o.base)
}

// size returns the memory that it takes, without the messages that it shares.
func (o *output) size() int { return cap(o.Buf) + o.queue.Own() + cap(o.held)*heldRepliesSize }

// roomy reports whether the buffer, which may have been lent, is far larger than its contents need.
func (o *output) roomy() bool { return cap(o.Buf) > max(readSize, 4*len(o.Buf), o.queue.Len()) }

// shelve moves the buffer's contents to the queue, between two replies. It may return a spare buffer.
func (o *output) shelve() (spare []byte) {
	spare = o.queue.Add(o.Buf, max(0, o.sent-o.base))
	o.base, o.Buf = o.end(), nil
	return spare
}

// add must follow shelve.
func (o *output) add(messages *spool.Queue) {
	o.base += messages.Len()
	o.queue.Take(messages)
}

// seal gives the replies written since the last call their ticket.
func (o *output) seal(ticket replog.Ticket) {
	switch n := len(o.held); {
	case ticket.After != 0:
		o.held = append(o.held, heldReplies{end: o.end(), ticket: ticket})
	case n > 0:
		o.held[n-1].end = o.end()
	default:
		o.cleared = o.end()
	}
}

// pass clears what the gate lets through. It reports false if the next reply is abandoned.
func (o *output) pass(gate *replog.Gate, now time.Time, waits *Waits) bool {
	passed, verdict := 0, replog.Passed
	for ; passed < len(o.held); passed++ {
		if verdict = gate.Check(o.held[passed].ticket); verdict != replog.Passed {
			break
		}
		o.cleared = o.held[passed].end
		if since := o.held[passed].since; since != 0 {
			waits.add(now.Sub(epoch) - since)
		}
	}
	if passed > 0 {
		o.held = o.held[:copy(o.held, o.held[passed:])]
	}
	return verdict != replog.Abandoned
}

// front returns the next bytes to send. Some must have passed the gate.
func (o *output) front(scratch *[]byte) []byte {
	if o.sent < o.base {
		return o.queue.Front(o.cleared-o.sent, scratch)
	}
	return o.Buf[o.sent-o.base : o.cleared-o.base]
}

// advance records that n bytes of front were sent. It may return a spare buffer.
func (o *output) advance(n int) (spare []byte) {
	queued := o.sent < o.base
	if o.sent += n; queued {
		return o.queue.Drop(n)
	}
	if done := o.sent - o.base; done >= o.unsent() {
		o.Buf, o.base = o.Buf[:copy(o.Buf, o.Buf[done:])], o.sent
	}
	return nil
}
