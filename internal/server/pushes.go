package server

import (
	"shoal/internal/replication/replog"
	"shoal/internal/wire/spool"
)

// notePushes has the loop send a connection's pushes. It is safe on any
// goroutine, and wakes the loop only if its round will not come to them anyway.
func (l *loop) notePushes(c *conn) {
	l.pushing.Lock()
	defer l.pushing.Unlock()
	l.pushed = append(l.pushed, c)
	if !l.anyPushed.Swap(true) && !l.running.Load() {
		l.Wake()
	}
}

// collectPushes adds the connections that have pushes to the round.
func (l *loop) collectPushes() {
	if !l.anyPushed.Load() {
		return
	}
	l.pushing.Lock()
	pushed := l.pushed
	l.pushed, l.sparePushed = l.sparePushed[:0], pushed
	l.anyPushed.Store(false)
	l.pushing.Unlock()
	for _, c := range pushed {
		if !c.released && !c.leaving {
			l.takePushes(c)
			c.seal(replog.Ticket{})
			if l.enlist(c); c.client.HasPushes() {
				l.limitOutput(c)
			}
		}
	}
	clear(pushed)
}

// takePushes must come between whole replies, and be followed by a seal.
func (l *loop) takePushes(c *conn) {
	if !c.client.HasPushes() {
		return
	}
	var shared spool.Queue
	out := c.Borrow()
	c.pushed += c.client.TakePushes(&out.Writer, &shared, c.task != nil)
	if shared.Len() > 0 || len(out.Buf) >= spool.BlockSize {
		c.Shelve()
		out.Add(&shared)
	}
}
