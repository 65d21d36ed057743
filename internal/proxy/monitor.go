package proxy

import (
	"errors"

	"shoal/internal/wire/resp"
)

// startMonitor shows the client what every master runs.
func (c *client) startMonitor(call) error {
	switch {
	case c.sequel != nil:
		return errors.New("MONITOR isn't allowed for DENY BLOCKING client")
	case len(c.loop.masters) == 0:
		return errNoSlots
	case c.monitor != nil:
		c.answer(replyOK)
		return nil
	}
	c.monitor = new(c.newFeed(c.monitored))
	command := []string{"MONITOR"}
	c.monitor.onMasters(command, func(failure resp.Frame) {
		if failure != nil {
			c.monitor.close()
			c.monitor = nil
			c.emit(failure)
			return
		}
		c.emit(replyOK)
		c.monitor.opening = command
		c.monitor.follow()
	})
	return nil
}

// monitored tells a line, which starts with its time, from a reply.
func (c *client) monitored(k *link, frame resp.Frame) (reply bool) {
	if !frame.Is('+') || frame[1] < '0' || frame[1] > '9' {
		return true
	}
	if k.relied && !c.cut {
		c.push(frame)
	}
	return false
}
