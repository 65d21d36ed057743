package aof

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"shoal/internal/config"
	"shoal/internal/disk"
	"shoal/internal/replog"
)

// The appender keeps room reserved past the file's end. On a full disk it
// refuses further writes while those under way still fit.
const (
	reserveAhead = 1 << 20
	reserveLow   = reserveAhead / 2
)

// appender copies the log to increments, from one position on and without a
// gap. Event loops write, through Flush; its own goroutine syncs.
type appender struct {
	owner      *File
	reader     *replog.Reader
	removeSink func()
	wake       chan struct{}
	cancel     context.CancelFunc
	running    sync.WaitGroup

	// syncMu is held around each fsync, and taken before mu.
	syncMu   sync.Mutex
	lastSync time.Time

	mu             sync.Mutex
	file           disk.File
	size, reserved int64
	// written counts the bytes written to all its files.
	written int64
	dirty   bool
	// mark is what a load would make of the file's end, once note is written.
	mark replog.Mark
	note []byte
	// next is the increment that takes the log from nextAt on.
	next   disk.File
	nextAt replog.Position
	// stored is how far replies may leave, as far as the file is concerned.
	// Both are positions, and may be read without mu.
	stored, synced atomic.Int64
	// engaged is set once a manifest lists the file. Only then do replies and
	// writes depend on it.
	engaged bool
	hold    *replog.Hold
	faults  faults
	// recoveries counts the times that writing has worked again.
	recoveries int
}

// startAppender takes over reader, and file with its size.
func startAppender(owner *File, reader *replog.Reader, file disk.File, size int64) *appender {
	ctx, cancel := context.WithCancel(context.Background())
	a := &appender{owner: owner, reader: reader, file: file, size: size, dirty: true, cancel: cancel, wake: make(chan struct{}, 1)}
	a.stored.Store(int64(reader.Position()))
	a.removeSink = owner.Log.AddSink(a.sink)
	a.running.Go(func() { a.run(ctx) })
	return a
}

// close stops the appender, without a last write or sync.
func (a *appender) close() {
	a.removeSink()
	a.cancel()
	a.running.Wait()
	a.syncMu.Lock()
	defer a.syncMu.Unlock()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reader.Close()
	a.faults.fatal = errClosed
	if a.hold != nil {
		a.hold.Release()
	}
	// Close reports nothing that Sync has not.
	_ = a.file.Close()
	if a.next != nil {
		_ = a.next.Close()
	}
}

func (a *appender) sink() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.faults.blocked() {
		return
	}
	a.drain()
	if a.owner.Fsync() == config.FsyncAlways {
		a.nudge()
	}
}

func (a *appender) nudge() {
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

// drain writes the log up to its end, or to where the next increment starts.
// After an error it goes on from the very byte, so the file is never cut back.
func (a *appender) drain() {
	before := a.faults
	a.faults.write = nil
	for a.faults.write == nil {
		p := a.reader.Peek()
		if a.next != nil {
			p = p[:min(len(p), int(a.nextAt-a.reader.Position()))]
		}
		if mark := a.reader.Mark(); mark != a.mark {
			a.note, a.mark = appendMark(a.note, mark), mark
		}
		if a.note = a.note[a.write(a.note):]; len(p) == 0 {
			break
		}
		n := a.write(p)
		a.reader.Advance(n)
		if a.mark.Offset += int64(n); a.reader.Lag() == 0 {
			break
		}
	}
	if a.reserved-a.size < reserveLow {
		if a.faults.room = a.file.Reserve(a.size, reserveAhead); a.faults.room == nil {
			a.reserved = a.size + reserveAhead
		}
	}
	if a.owner.Fsync() != config.FsyncAlways {
		a.release(a.reader.Position())
	}
	if before.blocked() && !a.faults.blocked() {
		a.recoveries++
	}
	if (before.first() == nil) != (a.faults.first() == nil) || before.blocked() != a.faults.blocked() {
		a.report()
	}
}

func (a *appender) write(p []byte) (n int) {
	if len(p) > 0 && a.faults.write == nil {
		n, a.faults.write = a.file.Write(p)
		a.size, a.written, a.dirty = a.size+int64(n), a.written+int64(n), true
	}
	return n
}

func (a *appender) release(p replog.Position) {
	if int64(p) <= a.stored.Load() {
		return
	}
	if a.stored.Store(int64(p)); a.hold != nil {
		a.hold.Advance(p)
	}
	a.owner.changed.Fire()
}

// switchAt sends the log from p on to next. p must be the log's end.
func (a *appender) switchAt(p replog.Position, next disk.File) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.next, a.nextAt = next, p
}

// engage makes replies wait for the file.
func (a *appender) engage() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.engaged = true
	a.report()
}
