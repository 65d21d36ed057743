package server

import (
	"slices"

	"shoal/internal/data/arena"
	"shoal/storage"
)

const (
	// largeOutput is sent before the round's end, and twice that even within a pipeline. So
	// the next replies get the same buffer, while it is in the processor's cache.
	largeOutput = 64 << 10
	// maxArenaBuffers bounds the bytes of a loop's arena buffers. Other requests gather in
	// their connection's buffer, and their values are copied out of it.
	maxArenaBuffers = 64 << 20
	// A request that is larger by itself gets one too, once it has shown that it is no mere
	// announcement: when one part in hugeProof has arrived.
	hugeProof = 32
	// optionsRoom is for the arguments that may follow a value.
	optionsRoom = 256
)

// beginArenaBuffer moves a large request that has just begun to where its value can stay.
// It must be all of the connection's input.
func (l *loop) beginArenaBuffer(c *conn) {
	in := &c.In
	begun, lacking := len(in.Pending), c.parser.Lacking(in.Pending)
	size := begun + lacking + optionsRoom
	if lacking < max(readSize, begun) || c.Session != nil {
		return
	}
	allowed := begun <= readSize && int64(l.arenaBufferBytes+size) <= min(maxArenaBuffers, l.clientLimit)
	if size > maxArenaBuffers {
		allowed = begun >= size/hugeProof && size <= arena.MaxBlock && l.governor.Clients.Load()+int64(size) <= l.scarceAt
	}
	if !allowed || l.server.engine.Keyspace.Fits(size, 0) != nil {
		return
	}
	c.arenaBuffer, l.arenaBufferBytes = l.server.engine.Keyspace.NewArenaBuffer(size), l.arenaBufferBytes+size
	if in.Pending, in.Shared = append(c.arenaBuffer.Bytes()[:0], in.Pending...), false; begun > readSize {
		in.Own = nil
	}
}

// runArenaBuffer runs the request in a connection's arena buffer, if it has all arrived.
// The caller parses whatever follows, and reports an error.
func (l *loop) runArenaBuffer(c *conn) {
	if l.runBatch(); c.released {
		return
	}
	length, err := l.parse(c, 0)
	if c.starved = length == 0 && err == nil; c.starved {
		return
	}
	arenaBuffer := l.detachArenaBuffer(c) // since the command may close the connection
	l.worker.Offer(arenaBuffer)
	l.runBatch()
	l.worker.Offer(nil)
	l.worker.Finish() // the last that may read the request
	l.began = l.worker.Begin()
	c.reparse()
	c.In.Keep()
	arenaBuffer.Release()
}

// dropArenaBuffer moves a connection's input back to its own buffer.
func (l *loop) dropArenaBuffer(c *conn) {
	arenaBuffer := l.detachArenaBuffer(c)
	c.In.Keep()
	arenaBuffer.Release()
}

func (l *loop) detachArenaBuffer(c *conn) *storage.ArenaBuffer {
	arenaBuffer := c.arenaBuffer
	c.arenaBuffer, c.In.Shared, l.arenaBufferBytes = nil, true, l.arenaBufferBytes-len(arenaBuffer.Bytes())
	return arenaBuffer
}

// afterLarge follows a command whose reply, of that size, has left a connection's
// output large. send has that sent now, if it can be.
func (l *loop) afterLarge(c *conn, reply int, send bool) {
	out := &c.Out
	if l.worker.LogGroup(); out.Overflowed {
		l.cutOff(c)
		return
	}
	// Whether its next request runs is not known until it has been charged.
	c.seal(l.worker.Ticket(c.client))
	if c.Active = l.Now; send && !c.Full { // The round's end may find no reply left to count as activity.
		l.sendLarge(c)
	}
	c.Expect(reply)
	l.charge(c)
}

// sendLent ends a reply with a value of the keyspace. It copies only what the socket does not take at once.
func (l *loop) sendLent(c *conn, lent *storage.Pin) {
	rest := [][]byte{lent.Value.Bytes, []byte("\r\n")}
	if c.seal(l.worker.Ticket(c.client)); !c.Full {
		if l.worker.FlushLog(); l.pass(c) && len(c.held) == 0 {
			l.countSent(c, c.SendWith(rest))
		}
	}
	c.Out.Buf = append(append(slices.Grow(c.Out.Buf, len(rest[0])+len(rest[1])), rest[0]...), rest[1]...)
	lent.Release()
	l.afterLarge(c, len(rest[0]), false)
}

// sendLarge sends sealed replies before the round's end, if the gate lets them
// through. A failure is left for that end to find.
func (l *loop) sendLarge(c *conn) {
	l.worker.FlushLog()
	if l.pass(c) && l.write(c) && c.Out.Unsent() == 0 && len(c.held) == 0 {
		c.GiveBack()
		c.pushed = 0
	}
}
