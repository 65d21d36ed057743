package server

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"shoal/internal/wire/transport"
)

// A loop lends output buffers to its connections, so that an idle one has none.
const (
	maxSpareOutputs = 256
	maxSpareOutput  = 4 << 20
)

func (l *loop) outputOf(c *conn) *output {
	if n := len(l.spareOutputs); c.output.Buf == nil && n > 0 {
		c.output.Buf, l.spareOutputs = l.spareOutputs[n-1], l.spareOutputs[:n-1]
		l.spareOutputs[:n][n-1], l.spareBytes = nil, l.spareBytes-cap(c.output.Buf)
	}
	return &c.output
}

// keep takes an empty buffer back, if it is worth lending again.
func (l *loop) keep(buf []byte) {
	if size := cap(buf); size > 0 && size <= maxSpareOutput && len(l.spareOutputs) < maxSpareOutputs && l.spareBytes+size <= l.maxSpareBytes {
		l.spareOutputs, l.spareBytes = append(l.spareOutputs, buf[:0]), l.spareBytes+size
	}
}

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

	stats := &l.server.engine.Stats
	l.noteTraffic(l.bytesIn + l.bytesOut)
	stats.BytesIn.Add(int64(l.bytesIn))
	stats.BytesOut.Add(int64(l.bytesOut))
	l.bytesIn, l.bytesOut = 0, 0
	if l.waits.Sum != 0 {
		l.server.waits.take(&l.waits)
	}
}

func (l *loop) send(c *conn) {
	out := &c.output
	replying := out.unsent() > 0
	sound := out.pass(l.server.engine.Gate, l.now, &l.waits)
	if !l.write(c) || !sound {
		l.close(c)
		return
	}
	if len(out.held) > 0 {
		l.awaitGate(c)
	}
	if !c.trickling(replying) {
		c.active = l.now
	}
	if c.task == nil {
		c.client.Publish(l.now, len(c.input.Pending), out.unsent())
	}
	switch {
	case out.unsent() > 0:
		if out.roomy() {
			l.keep(out.shelve())
		}
		l.limitOutput(c)
	case c.task == nil && c.leaving && c.client.Successor != nil:
		l.handOver(c)
	case c.task == nil && (c.leaving || c.ended && c.starved):
		l.close(c)
	case out.Buf != nil || c.pushed > 0:
		l.takeBackOutput(c)
	}
	l.watch(c)
	l.charge(c)
}

func (l *loop) takeBackOutput(c *conn) {
	l.keep(c.output.Buf)
	c.output.Buf, c.pushed = nil, 0
}

// awaitGate has a connection looked at again when the gate changes.
func (l *loop) awaitGate(c *conn) {
	c.output.stamp(l.now)
	if !c.inHeld {
		c.inHeld, l.held = true, append(l.held, c)
	}
	// A new hold has lowered the gate, so its return to seen must count as a change.
	if c.output.held[0].ticket.After <= l.seen.After {
		l.seen.After = -1
	}
}

// maxWrite is about how much of one connection's output leaves in a round.
const maxWrite = 4 << 20

// write sends what has passed the gate, and reports false if the connection is broken.
func (l *loop) write(c *conn) bool {
	out := &c.output
	was := out.blocked
	out.blocked = false
	for stop := out.sent + maxWrite; out.sent < min(out.cleared, stop) && !out.blocked; {
		front := out.front(&l.gathered)
		n, err := c.session.Send(c.fd, front, &l.encrypted)
		if err != nil && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			return false
		}
		n = max(n, 0)
		l.bytesOut, out.blocked = l.bytesOut+n, n < len(front)
		l.keep(out.advance(n))
	}
	if out.blocked != was {
		c.client.SetLagging(out.blocked)
	}
	return true
}

func (l *loop) watch(c *conn) {
	var want transport.Interest
	// Bytes after a takeover are the successor's, so they stay in the socket.
	if !c.ended && (!c.leaving || c.client.Successor == nil) {
		want |= transport.Reading
	}
	if c.output.sent < c.output.cleared {
		want |= transport.Writing
	}
	if want != c.watching && !c.released {
		if c.watching = want; l.poller.Change(c.fd, want) != nil {
			l.close(c)
		}
	}
}

func (l *loop) limitOutput(c *conn) {
	limit, unsent := l.settings.ClientOutputBufferLimit.Normal, int64(c.output.unsent())
	overflowed := false
	if c.pushed > 0 || c.client.HasPushes() {
		var waiting int
		waiting, overflowed = c.client.Pushes()
		// A client did not ask for these, so only a limit keeps them from piling up.
		limit, unsent = l.settings.ClientOutputBufferLimit.PubSub, min(unsent, int64(c.pushed))+int64(waiting)
	}
	switch {
	case limit.Soft == 0 || unsent < limit.Soft:
		c.overSince = time.Time{}
	case c.overSince.IsZero():
		c.overSince = l.now
	}
	if overflowed || limit.Hard > 0 && unsent >= limit.Hard || !c.overSince.IsZero() && l.now.Sub(c.overSince) > limit.SoftFor {
		l.server.engine.Stats.OutputCutoff.Add(1)
		l.server.logger.Warn("closing a client whose output passed client-output-buffer-limit", "client", c.client.Remote, "bytes", unsent)
		l.close(c)
	}
}

// cutOff closes a connection whose last reply could not be built whole.
func (l *loop) cutOff(c *conn) {
	l.server.engine.Stats.EvictedClients.Add(1)
	l.server.logger.Warn("closing a client whose reply is larger than the memory for all clients; ask for less at a time", "client", c.client.Remote, "limit", l.clientLimit)
	l.close(c)
}

// release ends the loop's use of a connection.
func (l *loop) release(c *conn) {
	l.poller.Remove(c.fd)
	c.released, l.conns[c.fd] = true, nil
	c.output.queue.Clear()
	if c.arenaBuffer != nil {
		l.detachArenaBuffer(c).Release()
	}
	c.input, c.output = transport.Input{}, output{}
	c.client.OnPush(nil)
	l.charge(c)
	if l.server.main().budget.remove(c); c.task == nil {
		c.client.Close()
	}
}

// close may be called more than once, but not while a batch is being gathered.
func (l *loop) close(c *conn) {
	if c.evict != nil {
		c.evict()
	}
	if c.released {
		return
	}
	if c.task != nil {
		c.task.Cancel()
	}
	l.release(c)
	l.server.forget(c)
	c.session.Close(c.fd)
}

// handOver gives a connection to the goroutine that a command named.
func (l *loop) handOver(c *conn) {
	s, unread := l.server, slices.Clone(c.input.Pending)
	l.release(c)
	ctx, evict := context.WithCancel(s.closing)
	c.evict = evict
	s.offLoop.Go(func() {
		defer s.forget(c)
		defer evict()
		file := os.NewFile(uintptr(c.fd), "")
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
		if c.session != nil {
			c.client.Successor(c.session.Resume(taken), unread)
		} else {
			c.client.Successor(taken, unread)
		}
	})
}
