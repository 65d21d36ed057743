package proxy

import (
	"slices"
	"time"

	"shoal/internal/wire/resp"
	"shoal/slots"
)

// request is one exchange with one node, or a reply of the proxy's own that waits its turn.
type request struct {
	client *client
	// data is one command, after as many as leading whose replies are not passed on.
	data    []byte
	leading int
	// reply is set only if it could not go straight to the client.
	reply  resp.Frame
	slot   slots.Slot
	traits traits
	lane   lane
	state  state
	began  time.Duration
	// join, if set, takes the reply in the client's place.
	join *join
	// as, if set, replaces the client's identity.
	as *identity
	// lease is the link of a request that has one to itself.
	lease *link
	// home is where a request on several slots has a permit, or waits for one.
	home      *home
	permitted bool
	// ordered means that it counts among the client's inTurn.
	ordered bool
	// ifLost, if set, ties the request to its lease, and is its reply if it cannot run there.
	ifLost resp.Frame
	// feed, if set, has its link, and node, if set, is the only one that will do.
	feed *feed
	node string
	// prefix, if set, is the command that names the client's tracker before it.
	prefix []byte
	// stamp is the count of writes when a read for the cache was sent.
	stamp uint32

	// Of the latest time that it was sent: how many replies are still to be
	// skipped, the first error among those, and where it ends in the link's stream.
	skip    int
	refusal resp.Frame
	end     int64
	// served is the address that answered. It is kept only for a join.
	served string

	// setback is nil until the request has been held.
	setback *setback
}

type state uint8

const (
	waiting state = iota
	held
	sent
	done
	// lost means that its outcome is unknown, so it gets no reply.
	lost
)

// traits say how a request may be treated.
type traits uint16

const (
	// writes may not be repeated unless a node has refused them.
	writes traits = 1 << iota
	// keyless requests use their slot only to find a node.
	keyless
	// anyMaster marks a keyless request that any slot will do for.
	anyMaster
	// patient requests may take any time, so each has a link to itself.
	patient
	// blocks marks a patient request that ends only when something happens.
	blocks
	// replicable requests may go to a replica.
	replicable
	// cacheable requests have one key, the first argument, and a reply that changes only with that.
	cacheable
	// publishes marks a write that changes no key.
	publishes
	// watches leaves its lease with the client, and subscribes uses a link of its feed.
	watches
	subscribes
	// spans marks a request on several slots. Its own slot only chooses its home.
	spans
	// roams marks one of those that may use keys that it does not name.
	roams
)

// join makes one reply out of those of neighbouring requests.
type join struct {
	// replies has room for one of each part. They lie in copies, or in its earlier arrays.
	replies []resp.Frame
	copies  []byte
	size    int
	// partial means that the parts are writes, of which some may run and others fail.
	partial bool
	// served is the address that answered the last part.
	served string
	// finish runs when all earlier replies have been written. It writes the
	// client's reply, or submits more requests if the client waits for this one.
	finish func(*join)
}

// add takes the next part's reply, and reports whether that was the last.
func (j *join) add(r *request) bool {
	if size := len(r.reply); size > cap(j.copies)-len(j.copies) {
		j.copies = make([]byte, 0, max(size, min(maxSpareBuffer, size*(cap(j.replies)-len(j.replies)))))
	}
	j.copies, j.size = append(j.copies, r.reply...), j.size+len(r.reply)
	j.replies, j.served = append(j.replies, j.copies[len(j.copies)-len(r.reply):]), r.served
	return len(j.replies) == cap(j.replies)
}

// failure returns the first error among the replies, or nothing.
func (j *join) failure() resp.Frame {
	if failed := slices.IndexFunc(j.replies, resp.Frame.Failed); failed >= 0 {
		return j.replies[failed]
	}
	return nil
}

const (
	maxSpareRequests = 16 << 10
	maxSpareBuffer   = 2 << 10
)

func (c *client) newRequest(slot slots.Slot, t traits) *request {
	var r *request
	if l := c.loop; len(l.spare) > 0 {
		r, l.spare = l.spare[len(l.spare)-1], l.spare[:len(l.spare)-1]
	} else {
		r = new(request)
	}
	r.client, r.slot, r.traits, r.began = c, slot, t, c.loop.Now
	return r
}

// request copies a command.
func (c *client) request(data []byte, slot slots.Slot, t traits) *request {
	r := c.newRequest(slot, t)
	r.data = append(r.data, data...)
	return r
}

func (l *loop) recycle(r *request) {
	if len(l.spare) < maxSpareRequests && cap(r.data)+cap(r.reply) <= maxSpareBuffer {
		*r = request{data: r.data[:0], reply: r.reply[:0]}
		l.spare = append(l.spare, r)
	}
}

// queue holds requests in their order, in a ring whose size is a power of two.
type queue struct {
	ring       []*request
	head, size int
}

func (q *queue) at(i int) *request { return q.ring[(q.head+i)&(len(q.ring)-1)] }

func (q *queue) push(r *request) {
	if q.size == len(q.ring) {
		grown := make([]*request, max(4, 2*q.size))
		copy(grown[copy(grown, q.ring[q.head:]):], q.ring[:q.head])
		q.ring, q.head = grown, 0
	}
	q.ring[(q.head+q.size)&(len(q.ring)-1)] = r
	q.size++
}

func (q *queue) pop() *request {
	r := q.ring[q.head]
	q.ring[q.head], q.head, q.size = nil, (q.head+1)&(len(q.ring)-1), q.size-1
	return r
}
