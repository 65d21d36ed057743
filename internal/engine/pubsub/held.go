package pubsub

import (
	"context"
	"sync"
	"sync/atomic"

	"shoal/internal/base/broadcast"
	"shoal/internal/replication/replog"
)

const (
	// maxHeld bounds the bytes that wait at the gate, but for the last request's, and those of one request.
	maxHeld = 64 << 20
	// messageOverhead is about what a held message takes besides its bytes.
	messageOverhead = 128
)

// Publisher keeps one client's messages in order. The zero value is ready.
type Publisher struct{ held atomic.Int32 }

// Waiting reports whether some of the publisher's messages are held. Its next
// must then go through Post.
func (p *Publisher) Waiting() bool { return p.held.Load() > 0 }

// Outbox gathers the messages of one request. The zero value is empty.
type Outbox struct {
	messages []Message
	size     int64
}

// Add takes a message over, and reports whether it is the first.
func (o *Outbox) Add(m Message) (first bool) {
	o.messages, o.size = append(o.messages, m), o.size+int64(messageOverhead+m.Size())
	return len(o.messages) == 1
}

// Full reports whether the request should add no more. A script could go on for ever.
func (o *Outbox) Full() bool { return o.size >= maxHeld }

// posting is the messages of one request.
type posting struct {
	from   *Publisher
	ticket replog.Ticket
	Outbox
}

// held is the postings that wait for the gate, or behind one that does.
type held struct {
	gate    *replog.Gate
	arrived broadcast.Wakeup
	// size includes the posting that is being sent.
	size    atomic.Int64
	sending sync.Mutex

	mu    sync.Mutex
	queue []posting
}

// Full reports whether Post would drop messages that have to wait.
func (h *Hub) Full() bool { return h.held.size.Load() >= maxHeld }

// Post sends messages once the ticket passes the gate, and never if it is
// abandoned. It takes them over, and does not wait. Those of one publisher stay
// in order, as do all whose tickets are not zero.
func (h *Hub) Post(from *Publisher, ticket replog.Ticket, o Outbox) {
	h.CatchUp()
	q, p := &h.held, posting{from: from, ticket: ticket, Outbox: o}
	if ticket.After == 0 && !from.Waiting() || q.size.Load() == 0 && q.gate.Check(ticket) == replog.Passed {
		h.sendAll(o.messages)
		return
	}
	if h.Full() {
		h.Dropped.Add(int64(len(o.messages)))
		return
	}
	from.held.Add(1)
	q.mu.Lock()
	q.size.Add(p.size)
	q.queue = append(q.queue, p)
	first := len(q.queue) == 1
	q.mu.Unlock()
	if first {
		q.arrived.Send()
	}
}

func (h *Hub) sendAll(messages []Message) {
	for i := range messages {
		h.Send(&messages[i])
	}
}

// CatchUp sends the held messages that have passed the gate. Their publishers may
// have had their replies, so call it before doing what could follow from those.
func (h *Hub) CatchUp() {
	q := &h.held
	if q.size.Load() == 0 {
		return
	}
	q.sending.Lock()
	defer q.sending.Unlock()
	for p, verdict := q.take(); verdict != replog.Held; p, verdict = q.take() {
		if verdict == replog.Passed {
			h.sendAll(p.messages)
		}
		p.from.held.Add(-1)
		q.size.Add(-p.size)
	}
}

// take removes the first posting, unless there is none or it is Held.
func (q *held) take() (p posting, verdict replog.Verdict) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.queue) == 0 {
		return p, replog.Held
	}
	if verdict = q.gate.Check(q.queue[0].ticket); verdict != replog.Held {
		p, q.queue[0] = q.queue[0], posting{}
		q.queue = q.queue[1:]
	}
	return p, verdict
}

// Run sends the held messages as the gate lets them through, until ctx ends.
func (h *Hub) Run(ctx context.Context) {
	for q := &h.held; ; {
		changed := q.gate.Changed()
		if h.CatchUp(); q.size.Load() == 0 {
			changed = nil
		}
		select {
		case <-q.arrived:
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
