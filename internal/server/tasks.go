package server

// park takes a connection out of the rounds until its task has ended.
func (l *loop) park(c *conn) {
	if c.Ended {
		c.task.Cancel()
	}
	if c.deferred = c.task.Defer(func() { l.signal(c) }); !c.deferred {
		l.startTask(c)
	}
}

// signal is safe on any goroutine, and wakes the loop only if its round will not come to the connection anyway.
func (l *loop) signal(c *conn) {
	l.pushing.Lock()
	defer l.pushing.Unlock()
	l.signalled = append(l.signalled, c)
	if !l.anySignalled.Swap(true) && !l.running.Load() {
		l.Wake()
	}
}

// resumeDeferred picks up the replies of the blocked commands that have been served, and lets the
// other tasks go on that were signalled. It reports whether that leaves requests to run.
func (l *loop) resumeDeferred() (more bool) {
	if !l.anySignalled.Load() {
		return false
	}
	l.pushing.Lock()
	signalled := l.signalled
	l.signalled, l.spareSignalled = l.spareSignalled[:0], signalled
	l.anySignalled.Store(false)
	l.pushing.Unlock()
	for _, c := range signalled {
		if !c.deferred { // it has been closed
			continue
		}
		if c.deferred = false; c.task.Done() {
			l.endTask(c, c.task.Run())
			more = more || l.runnable(c)
		} else {
			l.startTask(c)
		}
	}
	clear(signalled)
	return more
}

func (l *loop) startTask(c *conn) {
	task := c.task
	l.server.offLoop.Go(func() {
		replied := task.Run()
		l.Post(func() { l.endTask(c, replied) })
	})
}

func (l *loop) endTask(c *conn, replied bool) {
	task := c.task
	if c.task, c.parked = nil, 0; c.released {
		c.client.Close()
		return
	}
	if task.Reply.Overflowed {
		l.cutOff(c)
		return
	}
	if out := c.Borrow(); len(task.Reply.Buf) > max(readSize, cap(out.Buf)-len(out.Buf)) {
		c.Shelve()
		out.Buf = task.Reply.Buf
	} else {
		out.Buf = append(out.Buf, task.Reply.Buf...)
	}
	l.takePushes(c)
	c.seal(task.Ticket)
	c.leaving = c.client.Leaving || !replied
	l.enlist(c)
}
