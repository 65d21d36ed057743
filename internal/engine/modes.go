package engine

import (
	"strings"

	"shoal/internal/wire/resp"
)

// modes are what a client's commands have said about its later ones.
type modes uint8

const (
	repliesOff modes = 1 << iota
	skipNextReply
	skipThisReply
	// cachingSaid means that CLIENT CACHING covers the present request.
	cachingSaid
)

// SetReplies turns the client's replies off or on, starting with this one.
func (c *Client) SetReplies(on bool) {
	if c.modes &^= repliesOff | skipThisReply; !on {
		c.modes |= repliesOff
	}
}

// SkipReply drops the reply to the client's next request.
func (c *Client) SkipReply() { c.modes |= skipNextReply }

// SayCaching makes an exception to the client's OPTIN or OPTOUT for its next
// command or transaction other than CLIENT and ASKING, or takes it back.
func (c *Client) SayCaching(said bool) {
	if c.modes &^= cachingSaid; said {
		c.modes |= cachingSaid
	}
}

// CachingSaid reports whether SayCaching covers the present command.
func (c *Client) CachingSaid() bool { return c.modes&cachingSaid != 0 }

// muted reports whether the reply to the client's present request is dropped. The
// answers to SUBSCRIBE and its kin count as pushes, which never are.
func (c *Client) muted() bool {
	const subscribes = PubSub | NoScript
	return c.modes&(repliesOff|skipThisReply) != 0 && (c.last == nil || c.last.Flags&subscribes != subscribes)
}

// runInModes is Run for a client that has some.
func (w *Worker) runInModes(c *Client, r *Request, out *resp.Writer) *Task {
	was := c.modes
	c.modes &^= skipNextReply | skipThisReply
	if was&skipNextReply != 0 {
		c.modes |= skipThisReply
	}
	afterClient := c.last != nil && strings.HasPrefix(c.last.fullName, "client|")
	if !afterClient && c.transaction == nil && !c.asking {
		c.modes &^= cachingSaid
	}
	start := out.Mark()
	task := w.run(c, r, out)
	if task == nil && c.muted() {
		out.Rewind(start)
	}
	return task
}
