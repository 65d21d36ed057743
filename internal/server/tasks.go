package server

// park takes a connection out of the rounds until its task has ended.
func (l *loop) park(c *conn) {
	if c.Ended {
		c.task.Cancel()
	}
	if c.dozing = c.task.Doze(func() { c.roused.Store(true); l.notePushes(c) }); !c.dozing {
		l.startTask(c)
	}
}

// endDoze picks up the reply of a blocked command that has been served, and otherwise lets its task go on.
func (l *loop) endDoze(c *conn) {
	if c.dozing = false; c.task.Done() {
		l.endTask(c, c.task.Run())
	} else {
		l.startTask(c)
	}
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
