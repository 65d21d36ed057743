package server

// A round of large values does not fit the processor's cache. So each is dealt
// with at once, and all pass through the same buffer.
const (
	largeReply = 256 << 10
	// maxLargeRequest bounds that buffer. A larger request gathers in its connection's.
	maxLargeRequest = 4 << 20
)

// runLarge reads the rest of a large request that has just begun, and runs it if
// it has all arrived. None of the connection's requests may be in the batch.
// It returns how much it has read.
func (l *loop) runLarge(c *conn) int {
	in, b := &c.input, &l.batch
	begun, lacking := len(in.Pending), c.parser.Lacking(in.Pending)
	if lacking < readSize || begun > readSize || begun+lacking > maxLargeRequest || c.session != nil {
		return 0
	}
	if l.runBatch(); c.released {
		return 0
	}
	size := begun + lacking + leastRead // options may follow the value
	if len(b.large) < size {
		b.large = make([]byte, size)
	}
	l.worker.Finish()
	n := l.read(c, b.large[begun:size])
	l.now = l.worker.Begin() // which must follow the read
	if n == 0 {
		return 0
	}
	copy(b.large, in.Pending)
	in.Pending, in.Shared = b.large[:begun+n], true
	// The caller parses whatever follows, and reports an error.
	if length, err := l.parse(c, 0); length > 0 {
		l.runBatch()
		c.starved = len(in.Pending) == 0
	} else if c.starved = err == nil; err != nil {
		c.reparse()
	}
	in.Keep()
	return n
}

// sendLarge sends sealed replies before the round's end, if the gate lets them
// through. A failure is left for that end to find.
func (l *loop) sendLarge(c *conn) {
	l.server.engine.Log.Flush()
	if out := &c.output; out.pass(l.server.engine.Gate, l.now, &l.waits) && l.write(c) && out.unsent() == 0 && len(out.held) == 0 {
		l.takeBackOutput(c)
	}
}
