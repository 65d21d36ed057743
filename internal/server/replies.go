package server

import (
	"context"
	"net"
	"os"
	"slices"

	"shoal/internal/engine/clients"
)

// sendReplies ends a round. Connections with more to run stay for the next.
func (l *loop) sendReplies() {
	if state := l.gateState(); state != l.seen {
		l.seen = state
		for _, c := range l.held {
			c.inHeld = false
			l.enlist(c)
		}
		l.held = l.held[:0]
	}
	remaining := l.round[:0]
	for _, c := range l.round {
		if !c.released {
			l.send(c)
		}
		if c.inRound = l.runnable(c); c.inRound {
			remaining = append(remaining, c)
		}
	}
	l.round = remaining

	stats := &l.server.port.Stats
	l.noteTraffic(l.bytesIn + l.bytesOut)
	stats.BytesIn.Add(int64(l.bytesIn))
	stats.BytesOut.Add(int64(l.bytesOut))
	l.bytesIn, l.bytesOut = 0, 0
	if l.waits.Sum != 0 {
		l.server.waits.take(&l.waits)
	}
}

func (l *loop) send(c *conn) {
	out := &c.Out
	replying := out.Unsent() > 0
	sound := l.pass(c)
	// Before the write, so that whoever has seen a reply finds its effect in CLIENT LIST.
	keepsUp := !c.Full && len(c.held) == 0
	if keepsUp {
		l.publish(c, 0)
	}
	if !l.write(c) || !sound {
		c.Close()
		return
	}
	if len(c.held) > 0 {
		l.awaitGate(c)
	}
	if !c.trickling(replying) {
		c.Active = l.Now
	}
	if !keepsUp || out.Unsent() > 0 {
		l.publish(c, out.Unsent())
	}
	switch {
	case out.Unsent() > 0:
		if out.Roomy(readSize) {
			c.Shelve()
		}
		l.limitOutput(c)
	case c.task == nil && c.leaving && c.client.Successor != nil:
		l.handOver(c)
	case c.task == nil && (c.leaving || c.Ended && c.starved):
		c.Close()
	case out.Buf != nil || c.pushed > 0:
		c.GiveBack()
		c.pushed = 0
	}
	// Bytes after a takeover are the successor's, so they stay in the socket.
	if c.Watch(!c.leaving || c.client.Successor == nil, out.Sent() < c.cleared) != nil {
		c.Close()
	}
	l.charge(c)
}

// publish shows others where a client stands once no more than unsent of its output is left.
func (l *loop) publish(c *conn, unsent int) {
	input := len(c.In.Pending)
	if input > 0 || unsent > 0 {
		l.server.port.Activity.Loops.Waiting(input, unsent)
	}
	if c.task == nil {
		c.client.Traffic.Out = c.sent + int64(c.Out.Unsent()-unsent)
		c.client.Publish(l.began, input, unsent)
	}
}

// maxWrite is about how much of one connection's output leaves in a round.
const maxWrite = 4 << 20

// write sends what has passed the gate, and reports false if the connection is broken.
func (l *loop) write(c *conn) bool {
	was := c.Full
	n, err := c.Send(c.cleared, maxWrite)
	if l.countSent(c, n); c.Full != was {
		c.client.SetLagging(c.Full)
	}
	return err == nil
}

func (l *loop) countSent(c *conn, n int) {
	l.writes, l.bytesOut, c.sent = l.writes+min(1, n), l.bytesOut+n, c.sent+int64(n)
}

func (l *loop) limitOutput(c *conn) {
	limit, unsent := l.settings.ClientOutputBufferLimit.Normal, int64(c.Out.Unsent())
	overflowed := false
	if c.pushed > 0 || c.client.HasPushes() {
		var waiting int
		waiting, overflowed = c.client.Pushes()
		// A client did not ask for these, so only a limit keeps them from piling up.
		limit, unsent = l.settings.ClientOutputBufferLimit.PubSub, min(unsent, int64(c.pushed))+int64(waiting)
	}
	if c.Exceeds(limit, unsent) || overflowed {
		l.server.port.Stats.OutputCutoff.Add(1)
		l.server.logger.Warn("closing a client whose output passed client-output-buffer-limit", "client", c.client.Remote, "bytes", unsent)
		c.Close()
	}
}

// cutOff closes a connection whose last reply could not be built whole.
func (l *loop) cutOff(c *conn) {
	l.server.port.Stats.EvictedClients.Add(1)
	l.server.logger.Warn("closing a client whose reply is larger than the memory for all clients; ask for less at a time", "client", c.client.Remote, "limit", l.clientLimit)
	c.Close()
}

// release ends the loop's use of a connection.
func (l *loop) release(c *conn) {
	if c.arenaBuffer != nil {
		l.detachArenaBuffer(c).Release()
	}
	c.Detach()
	c.released, c.cleared, c.held = true, 0, nil
	if c.client.OnPush(nil); c.task == nil {
		c.client.Close()
	}
}

// handOver gives a connection to the goroutine that a command named.
func (l *loop) handOver(c *conn) {
	s, unread := l.server, slices.Clone(c.In.Pending)
	l.release(c)
	ctx, cancel := context.WithCancel(s.closing)
	c.endSuccessor = cancel
	c.client.Label(func(labels *clients.Labels) { labels.FD = 0 })
	s.offLoop.Go(func() {
		defer s.forget(c)
		defer cancel()
		file := os.NewFile(uintptr(c.FD), "")
		taken, err := net.FileConn(file)
		if _ = file.Close(); err != nil {
			s.logger.Warn("cannot hand a connection over", "client", c.client.Remote, "error", err)
			return
		}
		if _, tcp := taken.(*net.TCPConn); tcp && (taken.RemoteAddr() == nil || taken.LocalAddr() == nil) {
			_ = taken.Close() // the peer has reset it
			return
		}
		context.AfterFunc(ctx, func() { _ = taken.Close() })
		if c.Session != nil {
			c.client.Successor(c.Session.Resume(taken), unread)
		} else {
			c.client.Successor(taken, unread)
		}
	})
}
