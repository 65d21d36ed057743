package proxy

import (
	"shoal/internal/engine"
	"shoal/internal/engine/tracking"
)

// modes are what a client's commands have said about its later ones.
type modes uint8

const (
	repliesOff modes = 1 << iota
	skipNextReply
	skipThisReply
	// cachingSaid means that CLIENT CACHING covers the present command or transaction.
	cachingSaid

	muted = repliesOff | skipThisReply
)

// begin is execute, in the client's modes.
func (c *client) begin(args [][]byte, raw []byte) bool {
	if c.modes&skipThisReply != 0 {
		if c.queue.size > 0 {
			return false
		}
		c.modes &^= skipThisReply
	}
	before := c.modes
	if before&skipNextReply != 0 {
		c.modes ^= skipNextReply | skipThisReply
	}
	if !c.execute(args, raw) {
		c.modes = before
		return false
	}
	c.last, c.traffic.Commands, c.traffic.In = c.loop.lastSpec, c.traffic.Commands+1, c.traffic.In+int64(len(raw))
	if c.tracker != nil {
		c.followCaching(args)
	}
	return true
}

// followCaching ends CLIENT CACHING after its command. Inside a transaction, it comes
// too late to cover only what follows it, so it does what tracks more.
func (c *client) followCaching(args [][]byte) {
	switch o := c.tracker.options; {
	case !engine.Is(args[0], "CLIENT"):
		if c.transaction == nil {
			c.modes &^= cachingSaid
		}
	case c.transaction != nil && o != nil && o.Mode == tracking.OptIn && c.last != nil && c.last.Name == "CACHING":
		c.modes |= cachingSaid
	}
}

func (c *client) setReplies(call call) error {
	switch word := call.args[2]; {
	case engine.Is(word, "ON"):
		c.modes &^= muted
		c.answer(replyOK)
	case engine.Is(word, "OFF"):
		c.modes |= repliesOff
	case engine.Is(word, "SKIP"):
		c.modes |= skipNextReply
	default:
		return engine.ErrSyntax
	}
	return nil
}
