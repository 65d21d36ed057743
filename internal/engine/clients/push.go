package clients

import (
	"sync"
	"sync/atomic"

	"shoal/internal/wire/resp"
	"shoal/internal/wire/spool"
)

// sparePushes lends buffers of up to maxSparePushes, so that an idle client has none.
var sparePushes = sync.Pool{New: func() any { return new([]byte) }}

const (
	maxSparePushes = 1 << 20
	// A client gets its own copy of messages while it keeps up and has fewer than that
	// many bytes waiting, which is quicker than sharing them.
	maxCopiedPushes = 64 << 10
)

// pushes are the messages that others have left for a client. They join its
// output only between whole replies.
type pushes struct {
	waiting atomic.Bool
	// lagging means that the client does not read as fast as it is sent to.
	lagging atomic.Bool

	mu  sync.Mutex
	buf *[]byte // nil while none waits
	// shared comes after buf.
	shared spool.Queue
	resp3  bool
	// behind means that a task's reply, which must go first, may be on its way.
	behind bool
	// overflowed means that some were dropped, so that the client must get no more.
	overflowed bool
	wake       func()
}

// OnPush names what to call when pushes start to wait. It must not wait itself.
// A client without one drops its pushes.
func (c *Client) OnPush(wake func()) {
	c.pushes.mu.Lock()
	defer c.pushes.mu.Unlock()
	if c.pushes.wake = wake; wake == nil {
		c.pushes.shared.Clear()
	}
}

// SetLagging says whether the client's output is piling up.
func (c *Client) SetLagging(lagging bool) { c.pushes.lagging.Store(lagging) }

// Push sends a message unasked, in the form that suits the client's protocol;
// a nil form is not sent. It follows the reply of any command that has run, and
// comes before that of any later one. It is safe on any goroutine, does not
// wait, and does not look at the gate.
func (c *Client) Push(resp2, resp3 []byte) {
	c.Share(&spool.Message{Bytes: resp2}, &spool.Message{Bytes: resp3})
}

// Share is Push for a message that goes to many clients.
func (c *Client) Share(resp2, resp3 *spool.Message) {
	p := &c.pushes
	p.mu.Lock()
	defer p.mu.Unlock()
	message := resp2
	if p.resp3 {
		message = resp3
	}
	if p.wake == nil || message.Bytes == nil {
		return
	}
	if p.buf == nil {
		p.buf = sparePushes.Get().(*[]byte) //nolint:forcetypeassert // the pool holds nothing else
		p.waiting.Store(true)
		p.wake()
	}
	if len(*p.buf)+len(message.Bytes) <= maxCopiedPushes && p.shared.Len() == 0 && !p.lagging.Load() {
		*p.buf = append(*p.buf, message.Bytes...)
		return
	}
	// One request can push without end, while the client's loop does not look.
	if size := int64(p.size()); size > maxSparePushes && !p.overflowed {
		hard := c.registry.settings.Current().ClientOutputBufferLimit.PubSub.Hard
		p.overflowed = hard > 0 && size >= hard
	}
	if !p.overflowed {
		p.shared.Share(message, &c.registry.memory.Clients)
	}
}

func (p *pushes) size() int {
	if p.buf == nil {
		return 0
	}
	return len(*p.buf) + p.shared.Len()
}

// HasPushes reports whether TakePushes has anything to give.
func (c *Client) HasPushes() bool { return c.pushes.waiting.Load() }

// Pushes returns the size of the pushes that wait. Once they have overflowed the
// hard limit they stay, and the connection must be closed.
func (c *Client) Pushes() (size int, overflowed bool) {
	c.pushes.mu.Lock()
	defer c.pushes.mu.Unlock()
	return c.pushes.size(), c.pushes.overflowed
}

// PushMemory returns what the waiting pushes take, as a spool.Queue does.
func (c *Client) PushMemory() (own, shared int) {
	p := &c.pushes
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.buf == nil {
		return 0, 0
	}
	return cap(*p.buf) + p.shared.Own(), p.shared.Shared()
}

// TakePushes moves the waiting pushes to out, and the later ones that are shared to
// rest, and returns their size. While the client is parked they may have to stay.
func (c *Client) TakePushes(out *resp.Writer, rest *spool.Queue, parked bool) int {
	p := &c.pushes
	p.mu.Lock()
	defer p.mu.Unlock()
	if parked && p.behind {
		return 0
	}
	return p.moveTo(out, rest)
}

func (p *pushes) moveTo(out *resp.Writer, rest *spool.Queue) int {
	if p.buf == nil || p.overflowed {
		return 0
	}
	size := p.size()
	if len(out.Buf) == 0 {
		out.Buf, *p.buf = *p.buf, out.Buf
	} else {
		out.Buf = append(out.Buf, *p.buf...)
	}
	if *p.buf = (*p.buf)[:0]; cap(*p.buf) <= maxSparePushes {
		sparePushes.Put(p.buf)
	}
	if p.buf = nil; p.shared.Len() > 0 {
		rest.Take(&p.shared)
	}
	p.waiting.Store(false)
	return size
}

// HoldPushes keeps pushes back while a task's reply, which must go first, may be on its way.
func (c *Client) HoldPushes(behind bool) {
	p := &c.pushes
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.behind = behind; !behind && p.buf != nil && p.wake != nil {
		p.wake()
	}
}

// RESP3 reports the client's protocol. Only whoever runs its commands may call it.
func (c *Client) RESP3() bool { return c.resp3 }

// SetRESP3 sets the protocol of later pushes. It moves those that wait to out, unless that is nil.
func (c *Client) SetRESP3(on bool, out *resp.Writer) {
	p := &c.pushes
	p.mu.Lock()
	defer p.mu.Unlock()
	if out != nil {
		var rest spool.Queue
		p.moveTo(out, &rest)
		out.Buf = rest.AppendTo(out.Buf)
		rest.Clear()
	}
	p.resp3, c.resp3 = on, on
}

// OnlyListens reports whether the client is in RESP2's subscribed mode, where
// a reply must look like a message.
func (c *Client) OnlyListens() bool { return c.Subscriber.Any() && !c.resp3 }
