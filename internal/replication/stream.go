package replication

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"shoal/internal/data/arena"
	"shoal/internal/replication/replog"
)

const (
	readSize = 256 << 10
	// maxRecord bounds one command or transaction from the master.
	maxRecord int64 = 4 << 30

	// A receiver is relieved once it has spent from one to two times slowBatch on
	// a batch, or heldBatch after it met a slot that another holds.
	slowBatch = 10 * time.Millisecond
	heldBatch = time.Millisecond
)

var (
	errCannotApply = errors.New("cannot apply the master's stream")
	errRelieved    = errors.New("the receiver's work has passed to another")
)

// stream takes in the master's log over one connection.
//
// With nothing queued, the receiver applies each batch that it reads, and logs and
// acknowledges it afterwards. Nobody knows in advance that a batch will be slow, so
// a timer watches. If one is, the timer queues what is left of it and starts a new
// receiver, and the old one stays behind to drain the queue.
type stream struct {
	*upstream
	acker *acker
	ctx   context.Context
	end   context.CancelCauseFunc

	// These belong to the receiver.
	// next is the master's id and the offset where it began, or zero once taken.
	next replog.Mark
	// scanner is nil unless the last bytes were offered to it, and inlined says
	// that they were offered to the replayer.
	scanner Scanner
	inlined bool
	intake  intake

	// These are guarded by queue.mu.
	// batch is being applied by the receiver, unless its buffer is nil.
	batch batch
	// batches counts those begun, and seen is what the timer last saw of that.
	batches, seen uint64
	timer         *time.Timer
	watching      bool
}

// batch is the first length bytes of buf, which belong in the log from start on.
type batch struct {
	buf    []byte
	length int
	start  replog.Position
	held   bool
}

// stream runs until the link fails. Nothing more is logged once it has returned.
func (u *upstream) stream(begins replog.Mark) error {
	repl, q := u.replicator, &u.replicator.queue
	repl.Log.KeepBacklog(true)
	s := &stream{upstream: u, next: begins}
	s.ctx, s.end = context.WithCancelCause(u.ctx)
	defer s.end(nil)
	s.timer = time.AfterFunc(slowBatch, s.watch)
	defer s.timer.Stop()

	q.mu.Lock()
	if q.diverged.Load() { // since it asked to resume
		q.mu.Unlock()
		return ErrDiverged
	}
	q.source, s.acker = s, newAcker(u)
	q.mu.Unlock()
	s.takeNextID()
	u.enter(Connected)
	repl.workers.Go(func() { u.stayWarm(s.ctx) })
	s.startReceiver(make([]byte, 0, readSize))
	defer context.AfterFunc(s.ctx, func() { _ = u.conn.Close() })()
	s.acker.run(s.ctx)

	q.mu.Lock()
	defer q.mu.Unlock()
	q.source = nil
	if s.batch.buf != nil {
		s.queueBatch()
	}
	return context.Cause(s.ctx)
}

func (s *stream) startReceiver(buf []byte) {
	s.replicator.workers.Go(func() {
		if err := s.receive(buf); !errors.Is(err, errRelieved) {
			s.end(err)
		}
	})
}

// receive takes in buf, and then what the master sends after it.
func (s *stream) receive(buf []byte) error {
	repl := s.replicator
	for first := true; ; first = false {
		s.takeNextID()
		length := len(buf)
		if s.next.ID != "" {
			length = int(min(int64(length), s.next.Offset-repl.Log.History().Current.Offset))
		}
		n, err := s.take(buf, length)
		if errors.Is(err, errRelieved) {
			return err
		}
		s.takeNextID()
		repl.Log.Flush()
		if err == nil && n < length && length < len(buf) {
			err = errors.New("its id begins inside a command")
		}
		if err != nil {
			return fmt.Errorf("%w at offset %d: %w", errCannotApply, repl.Log.History().Current.Offset, err)
		}
		if n > 0 || first {
			// A value that happens to hold the word costs only an acknowledgement.
			s.acker.logged(first || repl.shard != nil || bytes.Contains(buf[:n], []byte("GETACK")))
		}
		offeredAll := length == len(buf)
		if buf = keep(buf, n); !offeredAll {
			continue
		}
		if err := s.intake.await(s.ctx, repl.Log, n, repl.queueLimit()); err != nil {
			return err
		}
		if buf, err = s.readMore(buf); err != nil {
			return err
		}
	}
}

// grow makes room in buf for n more bytes.
func grow(buf []byte, n int) []byte {
	if cap(buf)-len(buf) >= n {
		return buf
	}
	grown := make([]byte, len(buf), max(2*len(buf), len(buf)+n))
	arena.Copy(grown, buf)
	return grown
}

// keep drops the first n bytes of buf, and the room that a large record took.
func keep(buf []byte, n int) []byte {
	if n == 0 {
		return buf
	}
	rest := buf[n:]
	if cap(buf) > readSize && len(rest) < readSize {
		buf = make([]byte, 0, readSize)
	}
	return append(buf[:0], rest...)
}

// readMore adds to buf, which holds no whole record.
func (s *stream) readMore(buf []byte) (_ []byte, err error) {
	if len(buf) >= readSize {
		s.acker.arriving(len(buf))
	}
	if len(buf) == cap(buf) {
		if int64(len(buf)) >= maxRecord {
			return nil, fmt.Errorf("%w: a command or transaction is over %d bytes", errCannotApply, maxRecord)
		}
		buf = grow(buf, 1)
	}
	var n int
	// This goes around the buffer once that is empty, to save a copy.
	if room := buf[len(buf):cap(buf)]; s.client.In.Buffered() > 0 {
		n, err = s.client.In.Read(room)
	} else {
		n, err = s.Read(room)
	}
	return buf[:len(buf)+n], err
}

// take logs the whole records among the first length bytes of buf, and returns
// their length. After errRelieved, the caller is no longer the receiver.
func (s *stream) take(buf []byte, length int) (int, error) {
	repl, q := s.replicator, &s.replicator.queue
	q.mu.Lock()
	switch {
	case q.source != s:
		q.mu.Unlock()
		return 0, errRelieved
	case q.applying && !repl.Data.HasRoom(repl.Log.Unapplied()+int64(length)):
		// What is queued cannot be refused any more. With no queue, the replayer decides.
		q.mu.Unlock()
		if err := repl.catchUp(s.ctx); err != nil {
			return 0, errRelieved // the stream has ended
		}
		return s.take(buf, length)
	case q.applying:
		defer q.mu.Unlock()
		return s.enqueue(repl.Log.End(), buf[:length])
	}
	q.applying, s.batch = true, batch{buf: buf, length: length, start: repl.Log.End()}
	if s.batches++; !s.watching {
		s.watchFor(slowBatch)
	}
	inlined := s.inlined
	s.scanner, s.inlined = nil, true
	q.mu.Unlock()

	if !inlined {
		q.replayer.Reset()
	}
	n, err := q.replayer.Apply(buf[:length])

	q.mu.Lock()
	// No other batch begins while this goroutine has the replayer.
	done := s.batch.buf != nil && !errors.Is(err, ErrDiverged)
	q.applying, s.batch = !done, batch{}
	q.mu.Unlock()
	if done {
		return n, err
	}
	repl.drain(err)
	return 0, errRelieved
}

// enqueue needs queue.mu, and another goroutine that has the replayer.
func (s *stream) enqueue(start replog.Position, p []byte) (n int, err error) {
	if s.scanner == nil {
		s.scanner, s.inlined = s.replicator.NewScanner(), false
	}
	for length := -1; length != 0 && err == nil; n += length {
		length, err = s.scanner.Next(p[n:])
	}
	s.replicator.Log.Enqueue(start, p[:n])
	return n, err
}

// queueBatch logs what the receiver has yet to apply of its batch, and returns
// what it had read beyond that. It needs queue.mu.
func (s *stream) queueBatch() (rest []byte) {
	b := s.batch
	n, _ := s.enqueue(b.start, b.buf[:b.length]) // the next receiver meets the same fault
	s.batch, s.scanner = batch{}, nil
	return b.buf[n:]
}

// watchFor needs queue.mu.
func (s *stream) watchFor(patience time.Duration) {
	s.watching, s.seen = true, s.batches
	s.timer.Reset(patience)
}

// watch relieves a receiver that is still at the batch that was last seen.
func (s *stream) watch() {
	q := &s.replicator.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	s.watching = false
	switch {
	case q.source != s:
	case s.batches != s.seen:
		s.watchFor(slowBatch)
	case s.batch.buf != nil:
		s.startReceiver(append(make([]byte, 0, readSize), s.queueBatch()...))
	}
}

// held hears that the replayer is about to wait.
func (q *queue) held() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if s := q.source; s != nil && s.batch.buf != nil && !s.batch.held {
		s.batch.held = true
		s.watchFor(heldBatch)
	}
}

// takeNextID takes the master's id, once the log has reached the offset where that began.
func (s *stream) takeNextID() {
	if s.next.ID == "" {
		return
	}
	repl := s.replicator
	repl.queue.mu.Lock()
	defer repl.queue.mu.Unlock()
	repl.mu.Lock()
	defer repl.mu.Unlock()
	current := repl.Log.History().Current
	if current.Offset < s.next.Offset {
		return
	}
	if current.ID != s.next.ID && repl.queue.source == s {
		repl.dropReplicas(errHistoryChanged) // they resume, and so learn the id
		repl.Log.Branch(s.next.ID)
	}
	s.next = replog.Mark{}
}
