package aof

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/database"
	"shoal/internal/config"
	"shoal/internal/persistence/disk"
	"shoal/internal/replication/replog"
)

const (
	// The appender keeps room reserved past the file's end. On a full disk it
	// refuses further writes while those under way still fit.
	reserveAhead = 1 << 20
	reserveLow   = reserveAhead / 2
	// Each reservation is a change to the file system's journal, so a large file reserves a share of its size if it can.
	reserveShare, maxReserved = 8, 8 << 20
	// writeSize is about the most that one write carries.
	writeSize = 128 << 10
)

// appender copies the log to increments, from one position on and without a
// gap. Event loops write, through Flush, unless the disk stalls: see watch. Its
// own goroutine syncs. The locks are taken in the order of their fields.
type appender struct {
	owner             *File
	removeSink        func()
	syncDue, writeDue broadcast.Wakeup
	cancel            context.CancelFunc
	running           sync.WaitGroup

	// inline writes for the event loops. It is nil while the disk stalls.
	inline atomic.Pointer[coroutine]
	// steps grows whenever writing gets on.
	steps atomic.Uint64
	// written counts the bytes written to all its files.
	written atomic.Int64
	// stored is how far replies may leave, as far as the file is concerned. Both
	// are positions.
	stored, synced atomic.Int64

	// syncMu is held around each fsync.
	syncMu   sync.Mutex
	lastSync time.Time

	// writeMu is held around each write.
	writeMu        sync.Mutex
	file           disk.File
	size, reserved int64
	dirty          bool
	// buf is written up to sent. sum and mark are what a load would make of the
	// file once it has the rest.
	buf  []byte
	sent int
	sum  checksum
	mark replog.Mark
	// opening has yet to go into buf, ahead of the log.
	opening []byte
	// The log is followed by a checksum up to gathered in buf, and up to sealed in
	// the file. No reply may leave for more than that.
	gathered, sealed replog.Position

	// mu is never held during I/O.
	mu     sync.Mutex
	reader *replog.Reader
	// next is the increment that takes the log from nextAt on, once nextDB
	// has the log's database there.
	next   disk.File
	nextAt replog.Position
	nextDB *database.ID
	// engaged is set once a manifest lists the file. Only then do replies and
	// writes depend on it.
	engaged bool
	hold    *replog.Hold
	faults  faults
	// recoveries counts the times that writing has worked again.
	recoveries   int
	resumeWrites func() // nil unless it has paused them
}

// startAppender takes over reader, and file with the checksum of what it holds.
func startAppender(owner *File, reader *replog.Reader, file disk.File, sum checksum, opening []byte) *appender {
	ctx, cancel := context.WithCancel(context.Background())
	at := reader.Position()
	a := &appender{
		owner: owner, reader: reader, file: file, size: sum.offset, sum: sum, dirty: true, gathered: at, sealed: at,
		opening: opening, cancel: cancel, syncDue: broadcast.NewWakeup(), writeDue: broadcast.NewWakeup(),
	}
	a.stored.Store(int64(at))
	a.inline.Store(newCoroutine(a.flush))
	for _, worker := range []func(context.Context){a.keepSynced, a.watch, a.writeAside} {
		a.running.Go(func() { worker(ctx) })
	}
	a.removeSink = owner.Log.AddSink(a.sink)
	return a
}

// close stops the appender, without a last write or sync.
func (a *appender) close() {
	a.removeSink()
	a.cancel()
	a.running.Wait()
	a.syncMu.Lock()
	defer a.syncMu.Unlock()
	a.writeMu.Lock()
	defer a.writeMu.Unlock()
	a.mu.Lock()
	a.reader.Close()
	a.faults.fatal = errClosed
	if a.pauseWrites(false); a.hold != nil {
		a.hold.Release()
	}
	next := a.next
	a.mu.Unlock()
	// Close reports nothing that Sync has not.
	if _ = a.file.Close(); next != nil {
		_ = next.Close()
	}
}

func (a *appender) sink() {
	if c := a.inline.Load(); c != nil {
		a.steps.Add(1)
		c.run()
		return
	}
	a.writeDue.Send()
	a.limitBacklog()
}

// flush writes what is new in the log. After an error only sync tries again.
func (a *appender) flush() {
	a.writeMu.Lock()
	defer a.writeMu.Unlock()
	if a.sent < len(a.buf) {
		return
	}
	_ = a.drain() // It has reported the error.
	if a.owner.Fsync() == config.FsyncAlways {
		a.syncDue.Send()
	}
}

// drain writes the log up to its end, or to where the next increment starts.
// After an error it goes on from the very byte, so the file is never cut back.
// It needs a.writeMu.
func (a *appender) drain() error {
	end := a.owner.Log.End()
	err := a.write()
	for more := true; more && err == nil; {
		more = a.gather(end)
		err = a.write()
	}
	room := a.reserve()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.faults.fatal != nil {
		return a.faults.fatal
	}
	if a.owner.Fsync() != config.FsyncAlways {
		a.release(a.sealed)
	}
	a.setFaults(faults{room: room, write: err, hung: a.faults.hung})
	return err
}

// reserve needs a.writeMu.
func (a *appender) reserve() (err error) {
	if a.reserved-a.size >= reserveLow {
		return nil
	}
	length := min(max(reserveAhead, a.size/reserveShare), maxReserved)
	if err = a.file.Reserve(a.size, length); err != nil && length > reserveAhead {
		length, err = reserveAhead, a.file.Reserve(a.size, reserveAhead)
	}
	if err == nil {
		a.reserved = a.size + length
	}
	return err
}

// gather fills the empty buffer from the log, and reports whether more is left
// before end. It copies, so that one write carries the checksum too, and one that
// hangs holds nothing of the log.
func (a *appender) gather(end replog.Position) (more bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.faults.fatal != nil {
		return false
	}
	if a.next != nil {
		end = min(end, a.nextAt)
	}
	a.buf, a.opening = append(a.buf, a.opening...), nil
	for more = true; more && len(a.buf) < writeSize; more = a.reader.Position() < end {
		a.buf = appendLog(a.buf, &a.mark, a.reader, a.gathered, end)
	}
	if a.sum.add(a.buf); !more && len(a.buf) > 0 {
		commands := len(a.buf)
		a.buf, a.gathered = a.sum.appendTo(a.buf), end
		a.sum.add(a.buf[commands:])
	}
	return more
}

// appendLog appends the reader's next piece before end, after a mark unless a load
// would arrive there from last. It moves both on. The log can be renamed behind a
// reader that is inside a record, so a mark waits for a place that is known to lie
// between two: start, or where an id begins.
func appendLog(dst []byte, last *replog.Mark, reader *replog.Reader, start, end replog.Position) []byte {
	p := reader.Peek()
	p = p[:min(len(p), int(end-reader.Position()))]
	if mark := reader.Mark(); mark != *last && (reader.Position() == start || reader.BeginsID()) {
		dst, *last = appendMark(dst, mark), mark
	}
	dst = append(dst, p...)
	last.Offset += int64(len(p))
	reader.Advance(len(p))
	return dst
}

func (a *appender) write() error {
	if a.sent == len(a.buf) {
		return nil
	}
	n, err := a.file.Write(a.buf[a.sent:])
	a.steps.Add(1)
	a.written.Add(int64(n))
	a.sent, a.size, a.dirty = a.sent+n, a.size+int64(n), true
	if a.sent == len(a.buf) {
		a.buf, a.sent, a.sealed = a.buf[:0], 0, a.gathered
	}
	return err
}

// release needs a.mu.
func (a *appender) release(p replog.Position) {
	if int64(p) <= a.stored.Load() {
		return
	}
	if a.stored.Store(int64(p)); a.hold != nil {
		a.hold.Advance(p)
	}
	a.owner.changed.Fire()
}

// switchAtEnd sends the log from its present end on to next, and returns that end.
// Nothing after it is written until continueIn.
func (a *appender) switchAtEnd(next disk.File) replog.Position {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.next, a.nextAt, a.nextDB = next, a.owner.Log.End(), nil
	return a.nextAt
}

// continueIn gives the log's database at the switch.
func (a *appender) continueIn(db database.ID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.nextDB = &db
}

// engage makes replies wait for the file.
func (a *appender) engage() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.engaged = true
	a.report()
}
