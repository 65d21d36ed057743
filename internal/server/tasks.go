package server

// park takes a connection out of the rounds until its task has ended.
func (l *loop) park(c *conn) {
	if c.Ended {
		c.task.Cancel()
	}
	if c.dozing = c.task.Doze(func() { l.rouse(c) }); !c.dozing {
		l.startTask(c)
	}
}

// rouse is safe on any goroutine, and wakes the loop only if its round will not come to the connection anyway.
func (l *loop) rouse(c *conn) {
	l.pushing.Lock()
	defer l.pushing.Unlock()
	l.roused = append(l.roused, c)
	if !l.anyRoused.Swap(true) && !l.running.Load() {
		l.Wake()
	}
}

// endDozes picks up the replies of the blocked commands that have been served, and lets the
// other tasks go on that were roused. It reports whether that leaves requests to run.
func (l *loop) endDozes() (more bool) {
	if !l.anyRoused.Load() {
		return false
	}
	l.pushing.Lock()
	roused := l.roused
	l.roused, l.spareRoused = l.spareRoused[:0], roused
	l.anyRoused.Store(false)
	l.pushing.Unlock()
	for _, c := range roused {
		if !c.dozing { // it has been closed
			continue
		}
		if c.dozing = false; c.task.Done() {
			l.endTask(c, c.task.Run())
			more = more || l.runnable(c)
		} else {
			l.startTask(c)
		}
	}
	clear(roused)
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
