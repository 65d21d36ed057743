package gossip

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"shoal/internal/base/pulse"
)

// beatsPerTimeout is how often each side of a link shows that it is running.
const beatsPerTimeout = 4

// Callbacks are how a Channel reports. They may call the Channel and the Bus,
// except for Close, and must return once their owner is stopping.
type Callbacks struct {
	// Receive takes a message, which it may keep. Calls for one sender come in
	// order and one at a time; blocking delays only that sender on this channel.
	// From is what the sender announced when it connected.
	Receive func(from Peer, message []byte)
	// Changed, if set, hears each change in the state of the link to a node, in
	// order. A killed process is Gone at once; a frozen one only times
	// out. The link waits while it runs.
	Changed func(id string, state State)
}

// Channel carries one kind of message between the admitted nodes of a cluster.
// It has its own connection to each node that it sends to, so that channels do
// not delay each other. Messages arrive in order and at most once; some may be
// lost when a link breaks.
type Channel struct {
	bus       *Bus
	name      string
	callbacks Callbacks

	mu      sync.Mutex
	links   map[string]*link
	senders map[string]*sender
}

// sender is the one connection on which a node's messages are being received.
type sender struct {
	stream *stream
	done   chan struct{}
}

// Open starts receiving on a channel. Each name, which is not empty, is opened
// once. The channel lasts as long as the bus.
func (b *Bus) Open(name string, callbacks Callbacks) *Channel {
	c := &Channel{bus: b, name: name, callbacks: callbacks, links: map[string]*link{}, senders: map[string]*sender{}}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.channels[name] = c
	return c
}

func (b *Bus) openChannels() []*Channel {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.channels))
}

// Send copies a message into the queue for a node, and keeps a link to it until
// there has been none for 30 seconds. It never blocks. It returns false if the
// message is over 16 MiB, or the queue already holds that much. A message that has
// waited through one failed attempt to connect is dropped.
func (c *Channel) Send(id string, message []byte) bool {
	queued := len(message) <= maxMessage && c.linkTo(id).enqueue(message)
	if queued {
		c.bus.sent.add(message)
	}
	return queued
}

// stretch lengthens a time of the channel's links. Sealed packets go to every
// node in turn, so those links slow down as the cluster grows.
func (c *Channel) stretch(d time.Duration) time.Duration {
	const peersAtFullRate = 8
	if c.name != packetChannel {
		return d
	}
	return d * time.Duration(max(1, c.bus.book.size()/peersAtFullRate))
}

// drop closes the link to a node and discards its queue.
func (c *Channel) drop(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.links[id]; l != nil {
		l.stop()
		delete(c.links, id)
	}
}

func (c *Channel) find(id string) *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.links[id]
}

func (c *Channel) linkTo(id string) *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.links[id]
	if l == nil {
		l = startLink(c, id)
		c.links[id] = l
	}
	return l
}

func (c *Channel) redial(id string) {
	if l := c.find(id); l != nil {
		l.redial()
	}
}

func (c *Channel) redialAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.links {
		l.redial()
	}
}

// serve receives from a node that has shaken hands, until the connection ends.
func (c *Channel) serve(s *stream, h hello) error {
	if l := c.find(h.From.ID); l != nil {
		l.retry.Send() // The node is back, and may expect an answer.
	}
	s.becomeLink(max(time.Duration(h.PatienceMillis)*time.Millisecond, minPatience))
	_ = s.SetWriteDeadline(time.Time{})
	ctx, cancel := context.WithCancel(c.bus.ctx)
	defer cancel()
	c.bus.spawn(func() { beat(ctx, s) })

	// The dialler's first beat shows that this is not an attempt that it gave up.
	if _, _, err := readFrame(s, 0); err != nil {
		return err
	}
	defer c.claim(h.From.ID, s)()
	for {
		kind, message, err := readFrame(s, maxMessage)
		if err != nil {
			return err
		}
		if err := c.bus.refusal(h); err != nil {
			return err
		}
		if kind == messageFrame && c.callbacks.Receive != nil {
			c.bus.received.add(message)
			c.callbacks.Receive(h.From, message)
		}
	}
}

// claim ends the node's previous connection and waits for its last message to
// be delivered, which keeps the order across a redial.
func (c *Channel) claim(id string, s *stream) (release func()) {
	current := &sender{stream: s, done: make(chan struct{})}
	c.mu.Lock()
	previous := c.senders[id]
	c.senders[id] = current
	c.mu.Unlock()
	if previous != nil {
		_ = previous.stream.Close()
		<-previous.done
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.senders[id] == current {
			delete(c.senders, id)
		}
		close(current.done)
	}
}

func beat(ctx context.Context, s *stream) {
	for ctx.Err() == nil && s.writeFrame(beatFrame, nil) == nil {
		_ = pulse.SleepUntil(ctx, pulse.Until(s.patience/beatsPerTimeout), nil)
	}
}
