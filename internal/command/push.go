package command

import (
	"sync"
	"sync/atomic"

	"shoal/internal/resp"
)

// sparePushes lends buffers of up to maxSparePushes, so that an idle client has none.
var sparePushes = sync.Pool{New: func() any { return new([]byte) }}

const maxSparePushes = 1 << 20

// pushes are the messages that others have left for a client. They join its
// output only between whole replies.
type pushes struct {
	waiting atomic.Bool

	mu    sync.Mutex
	buf   *[]byte // nil while none waits
	resp3 bool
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
	c.pushes.wake = wake
}

// Push sends a message unasked, in the form that suits the client's protocol;
// a nil form is not sent. It follows the reply of any command that has run, and
// comes before that of any later one. It is safe on any goroutine, does not
// wait, and does not look at the gate.
func (c *Client) Push(resp2, resp3 []byte) {
	p := &c.pushes
	p.mu.Lock()
	defer p.mu.Unlock()
	message := resp2
	if p.resp3 {
		message = resp3
	}
	if p.wake == nil || message == nil {
		return
	}
	if p.buf == nil {
		p.buf = sparePushes.Get().(*[]byte) //nolint:forcetypeassert // the pool holds nothing else
		p.waiting.Store(true)
		p.wake()
	}
	// One request can push without end, while the client's loop does not look.
	if len(*p.buf) > maxSparePushes && !p.overflowed {
		hard := c.register.settings.Current().ClientOutputBufferLimit.PubSub.Hard
		p.overflowed = hard > 0 && int64(len(*p.buf)) >= hard
	}
	if !p.overflowed {
		*p.buf = append(*p.buf, message...)
	}
}

// HasPushes reports whether TakePushes has anything to give.
func (c *Client) HasPushes() bool { return c.pushes.waiting.Load() }

// Pushes returns the size of the pushes that wait. Once they have overflowed the
// hard limit they stay, and the connection must be closed.
func (c *Client) Pushes() (size int, overflowed bool) {
	c.pushes.mu.Lock()
	defer c.pushes.mu.Unlock()
	if c.pushes.buf == nil {
		return 0, false
	}
	return len(*c.pushes.buf), c.pushes.overflowed
}

// TakePushes moves the waiting pushes to out, and returns their size. While the
// client is parked they may have to stay.
func (c *Client) TakePushes(out *resp.Writer, parked bool) int {
	p := &c.pushes
	p.mu.Lock()
	defer p.mu.Unlock()
	if parked && p.behind {
		return 0
	}
	return p.moveTo(out)
}

func (p *pushes) moveTo(out *resp.Writer) int {
	if p.buf == nil || p.overflowed {
		return 0
	}
	size := len(*p.buf)
	if len(out.Buf) == 0 {
		out.Buf, *p.buf = *p.buf, out.Buf
	} else {
		out.Buf = append(out.Buf, *p.buf...)
	}
	if *p.buf = (*p.buf)[:0]; cap(*p.buf) <= maxSparePushes {
		sparePushes.Put(p.buf)
	}
	p.buf = nil
	p.waiting.Store(false)
	return size
}

func (p *pushes) setBehind(behind bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.behind = behind; !behind && p.buf != nil && p.wake != nil {
		p.wake()
	}
}

// FlushPushes puts the waiting pushes before this command's reply, unless that
// is part of a larger one. The handler must not fail afterwards.
func (c *Call) FlushPushes() { c.SetRESP3(c.Client.resp3) }

// SetRESP3 sets the protocol of this reply and those after it.
func (c *Call) SetRESP3(on bool) {
	p := &c.Client.pushes
	p.mu.Lock()
	defer p.mu.Unlock()
	if !c.inTransaction && !c.Client.muted() {
		p.moveTo(c.Reply)
	}
	p.resp3, c.Client.resp3, c.Reply.RESP3 = on, on, on
}
