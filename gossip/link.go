package gossip

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/pulse"
	"shoal/internal/base/version"
)

const (
	// A link that keeps failing waits twice as long each time, within these.
	minBackoff = 5 * time.Millisecond
	maxBackoff = 200 * time.Millisecond
	// minPatience bounds the rate of beats.
	minPatience = 20 * time.Millisecond
	// idleLinkLife is how long a link lasts without a message. Were links kept, each
	// node would in time trade beats with every other.
	idleLinkLife = 30 * time.Second
)

var errIdle = errors.New("there has been nothing to send")

// link is the sending side of one channel to one node.
type link struct {
	channel *Channel
	id      string
	stop    context.CancelFunc
	state   atomic.Uint32    // a State
	queued  broadcast.Wakeup // the queue has grown
	retry   broadcast.Wakeup // cuts a backoff short

	// These belong to run.
	used time.Time     // when a message last left the queue
	life time.Duration // without one

	mu       sync.Mutex
	queue    []byte             // whole frames
	opened   time.Time          // of the latest connection
	protocol version.Protocol   // likewise
	hangUp   context.CancelFunc // ends the present attempt or connection
}

func startLink(c *Channel, id string) *link {
	ctx, stop := context.WithCancel(c.bus.ctx)
	l := &link{
		channel: c, id: id, stop: stop, hangUp: func() {},
		queued: broadcast.NewWakeup(), retry: broadcast.NewWakeup(),
	}
	c.bus.spawn(func() { l.run(ctx) })
	return l
}

func (l *link) enqueue(message []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) >= maxMessage {
		return false
	}
	l.queue = appendFrame(l.queue, messageFrame, message)
	l.queued.Send()
	return true
}

func (l *link) takeQueue() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	frames := l.queue
	l.queue = nil
	return frames
}

// redial starts over, because an address or this node's identity has changed.
func (l *link) redial() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hangUp()
	l.retry.Send()
}

func (l *link) run(ctx context.Context) {
	var backoff time.Duration
	for l.used = time.Now(); ; {
		began := time.Now()
		err := l.connect(ctx)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, errIdle) || l.isIdle() {
			l.rest(ctx)
			backoff = 0
			continue
		}
		wasUp := State(l.state.Load()) == linkUp
		l.report(stateAfter(err), err)
		if wasUp && time.Since(began) > maxBackoff {
			backoff = 0
		}
		_ = pulse.SleepUntil(ctx, backoff, l.retry)
		backoff = min(max(2*backoff, minBackoff), maxBackoff)
	}
}

func (l *link) isIdle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queue) == 0 && time.Since(l.used) >= l.life
}

// rest waits, without a connection, for the next message.
func (l *link) rest(ctx context.Context) {
	l.report(linkIdle, errIdle)
	for l.isIdle() && ctx.Err() == nil {
		select {
		case <-l.queued:
		case <-ctx.Done():
		}
	}
	l.used = time.Now()
}

// connect makes one attempt and uses the connection until it fails.
func (l *link) connect(ctx context.Context) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	l.mu.Lock()
	l.hangUp = hangUp
	waiting := len(l.queue)
	l.mu.Unlock()

	bus := l.channel.bus
	patience := l.channel.stretch(max(bus.timeout, minPatience))
	if l.life = l.channel.stretch(bus.idleLinkLife); waiting > 0 {
		l.used = time.Now()
	}
	s, err := bus.dialNode(ctx, hello{To: l.id, Channel: l.channel.name, PatienceMillis: uint32(patience.Milliseconds())})
	if err != nil {
		if !errors.Is(err, context.Canceled) {
			l.mu.Lock()
			l.queue = l.queue[waiting:]
			l.mu.Unlock()
		}
		return err
	}
	defer s.Close()
	s.becomeLink(patience)
	l.mu.Lock()
	l.opened, l.protocol = s.opened, s.protocol
	l.mu.Unlock()
	l.report(linkUp, nil)

	// The first cause wins: closing the socket makes the other side fail too.
	ctx, fail := context.WithCancelCause(ctx)
	closeWhenDone(ctx, s)
	var reader sync.WaitGroup
	reader.Go(func() { fail(readBeats(s)) })
	fail(l.writeQueue(ctx, s))
	reader.Wait()
	return context.Cause(ctx)
}

func readBeats(s *stream) error {
	for {
		if _, _, err := readFrame(s, 0); err != nil {
			return err
		}
	}
}

func (l *link) writeQueue(ctx context.Context, s *stream) error {
	beat := pulse.Next(s.patience / beatsPerTimeout)
	err := s.writeFrame(beatFrame, nil)
	for err == nil {
		if frames := l.takeQueue(); len(frames) > 0 {
			l.used = time.Now()
			_, err = s.Write(frames)
			continue
		}
		select {
		case <-l.queued:
		case <-beat:
			if l.isIdle() {
				return errIdle
			}
			beat, err = pulse.Next(s.patience/beatsPerTimeout), s.writeFrame(beatFrame, nil)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

func (l *link) report(state State, cause error) {
	if State(l.state.Swap(uint32(state))) == state {
		return
	}
	l.channel.bus.log.Debug("cluster link changed", "node", l.id, "channel", l.channel.name, "state", state, "cause", cause)
	if changed := l.channel.callbacks.Changed; changed != nil {
		changed(l.id, state)
	}
}
