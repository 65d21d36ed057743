package eventloop

import (
	"slices"

	"shoal/internal/wire/resp"
	"shoal/internal/wire/spool"
)

// Output is the bytes that have not been sent: those in a queue, and then those in
// the Writer's buffer. Places in it count from the start of the connection.
type Output struct {
	resp.Writer
	queue spool.Queue
	// base is the place of the buffer's first byte.
	base, sent int
}

// Sent returns the place of the next byte to send.
func (o *Output) Sent() int { return o.sent }

// End returns the place after the last byte.
func (o *Output) End() int { return o.base + len(o.Buf) }

// Unsent returns the number of bytes.
func (o *Output) Unsent() int { return o.End() - o.sent }

// Backlog is Unsent with the unused room in the queue.
func (o *Output) Backlog() int {
	return o.queue.Own() + o.queue.Shared() + o.End() - max(o.sent, o.base)
}

// Roomy reports whether the buffer is larger than keep, and far larger than its contents need.
func (o *Output) Roomy(keep int) bool { return cap(o.Buf) > max(keep, 4*len(o.Buf), o.queue.Len()) }

// Add moves messages to the end. The buffer must have been shelved.
func (o *Output) Add(messages *spool.Queue) {
	o.base += messages.Len()
	o.queue.Take(messages)
}

// front returns the next bytes to send, of which there must be some before end.
func (o *Output) front(end int, scratch *[]byte) []byte {
	if o.sent < o.base {
		return o.queue.Front(end-o.sent, scratch)
	}
	return o.Buf[o.sent-o.base : end-o.base]
}

// advance records that n bytes of front were sent.
func (o *Output) advance(n int) (spare []byte) {
	queued := o.sent < o.base
	if o.sent += n; queued {
		return o.queue.Drop(n)
	}
	if done := o.sent - o.base; done >= o.Unsent() {
		o.Buf, o.base = o.Buf[:copy(o.Buf, o.Buf[done:])], o.sent
	}
	return nil
}

// A loop lends output buffers to its sockets, so that an idle one has none.
const (
	maxSpares    = 256
	maxSpareSize = 4 << 20
)

// Borrow returns the output, with a buffer of the loop's if it had none.
func (s *Socket) Borrow() *Output {
	if s.Out.Buf == nil {
		s.Out.Buf = s.loop.takeSpare(0)
	}
	return &s.Out
}

// GiveBack leaves the output's buffer, which must be empty, to the loop.
func (s *Socket) GiveBack() {
	s.loop.keep(s.Out.Buf)
	s.Out.Buf = nil
}

// Shelve moves the contents of the output's buffer to its queue. It must come between two replies.
func (s *Socket) Shelve() {
	o := &s.Out
	s.loop.keep(o.queue.Add(o.Buf, max(0, o.sent-o.base)))
	o.base, o.Buf = o.End(), nil
}

// Expect readies the output for more bytes. It shelves a large buffer that lacks the room, since growing it would copy it.
func (s *Socket) Expect(more int) {
	if o := &s.Out; len(o.Buf) >= spool.BlockSize/2 && cap(o.Buf)-len(o.Buf) < more {
		if s.Shelve(); more < spool.BlockSize/4 {
			if o.Buf = s.loop.takeSpare(spool.BlockSize); o.Buf == nil {
				o.Buf = make([]byte, 0, spool.BlockSize)
			}
		}
	}
}

// Put adds a copy of data to the output.
func (s *Socket) Put(data []byte) {
	s.Expect(len(data))
	s.Out.Buf = append(s.Out.Buf, data...)
}

// takeSpare returns the last buffer to be kept that has at least that size, or nil.
func (l *Loop) takeSpare(size int) []byte {
	for i, buf := range slices.Backward(l.spares) {
		if last := len(l.spares) - 1; cap(buf) >= size {
			l.spares[i], l.spares[last] = l.spares[last], nil
			l.spares, l.spareBytes = l.spares[:last], l.spareBytes-cap(buf)
			return buf
		}
	}
	return nil
}

func (l *Loop) keep(buf []byte) {
	if size := cap(buf); size > 0 && size <= maxSpareSize && len(l.spares) < maxSpares && l.spareBytes+size <= l.MaxSpareBytes {
		l.spares, l.spareBytes = append(l.spares, buf[:0]), l.spareBytes+size
	}
}
