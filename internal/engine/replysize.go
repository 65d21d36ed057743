package engine

import "shoal/internal/wire/resp"

// A small request can name one large value many times. The limits on a client's
// output are checked between requests, which is too late for such a one.
const (
	// smallReply is not worth a look at the settings.
	smallReply = 1 << 20
	maxReply   = 2 << 30

	errLargeReply Error = "ERR The reply would be too large: ask for less at a time"
)

// CheckReply returns an error once what has been written since start is more than
// the client may hold. A handler that can repeat a value must call it before each.
func (c *Call) CheckReply(start resp.Mark) error {
	if c.Reply.Overflowed {
		return errLargeReply
	}
	return c.CheckSize(int(c.Reply.Mark() - start))
}

// CheckSize is CheckReply for a result that is gathered elsewhere.
func (c *Call) CheckSize(size int) error {
	if size <= smallReply {
		return nil
	}
	return c.checkLargeSize(size)
}

func (c *Call) checkLargeSize(size int) error {
	exceeds := func(limit int64) bool { return limit > 0 && int64(size) > limit }
	switch {
	case c.Replaying():
	case c.inScript:
		if exceeds(c.Budgets().Scripts) {
			return errLargeReply
		}
	case exceeds(maxReply), exceeds(int64(c.worker.replyLimit)), exceeds(c.Settings.ClientOutputBufferLimit.Normal.Hard),
		exceeds(c.Settings.ClientMemoryLimit()) && !c.Client.Status().NoEvict:
		return errLargeReply
	}
	return nil
}
