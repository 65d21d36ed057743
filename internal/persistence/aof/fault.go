package aof

import (
	"cmp"
	"errors"
	"io/fs"

	"shoal/internal/engine/admission"
	"shoal/internal/persistence/disk"
	"shoal/internal/replication/replog"
)

var errClosed = errors.New("the append-only file is closed")

// faults are the reasons for refusing writes, from the mildest.
type faults struct {
	// room: the disk is full, but what was accepted is still being written.
	room error
	// hung: the log waits for a call that does not return. It is set only on a
	// replica, to let reads through; a master's replies may yet come true.
	hung error
	// write: the log waits for the disk.
	write error
	// fatal: the file has a gap, so only a new base can mend it. A failed fsync
	// is one, since the kernel drops the pages and a second fsync succeeds.
	fatal error
}

// failure leaves out hung, which the Monitor knows of.
func (f faults) failure() error { return cmp.Or(f.fatal, f.write, f.room) }
func (f faults) first() error   { return cmp.Or(f.failure(), f.hung) }
func (f faults) blocked() bool  { return f.fatal != nil || f.write != nil || f.hung != nil }

// setFaults needs a.mu, as do report and breakDown.
func (a *appender) setFaults(next faults) {
	before := a.faults
	if before == (faults{}) && next == (faults{}) {
		return
	}
	if a.faults = next; before.blocked() && !next.blocked() {
		a.recoveries++
	}
	if (before.failure() == nil) != (next.failure() == nil) || before.blocked() != next.blocked() {
		a.report()
	}
}

func (a *appender) fatal() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.faults.fatal
}

func (a *appender) broken() bool { return a.fatal() != nil }

// report brings the gate and the refusal of writes in line with the faults.
func (a *appender) report() {
	if !a.engaged {
		return
	}
	if a.faults.blocked() && a.hold != nil {
		a.syncDue.Send()
	} else if !a.faults.blocked() && a.hold == nil {
		a.hold = a.owner.Gate.Hold(replog.Position(a.stored.Load()))
	}
	a.owner.Monitor.Report(disk.Appending, a.faults.failure())
	a.owner.refuseWrites(a.faults.first())
}

func (a *appender) breakDown(err error) {
	a.faults.fatal = err
	a.reader.Close()
	a.report()
}

// giveUpReplies lets reads through while the disk fails. The replies to the
// writes that it did not take can never be true, so their connections close.
func (a *appender) giveUpReplies() {
	a.mu.Lock()
	stuck, recoveries := a.hold != nil && a.faults.blocked(), a.recoveries
	a.mu.Unlock()
	if !stuck {
		return
	}
	a.owner.Barrier()
	a.mu.Lock()
	defer a.mu.Unlock()
	// The barrier proves that no write is running only if all were refused since.
	if a.hold != nil && a.recoveries == recoveries {
		a.owner.Gate.Abandon()
		a.hold.Release()
		a.hold = nil
	}
}

// refuseWrites makes writes fail with err, or lets them through if it is nil.
func (f *File) refuseWrites(err error) {
	if wasFailing := f.failing.Swap(err != nil); wasFailing == (err != nil) {
		return
	}
	if err == nil {
		f.Control.RefuseWrites(admission.AppendFailed, "")
		f.Logger.Warn("the append-only file no longer refuses writes")
		return
	}
	f.Logger.Error("cannot write the append-only file; writes are refused until that mends", "error", err)
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	f.Control.RefuseWrites(admission.AppendFailed, "MISCONF Errors writing to the AOF file: "+err.Error())
}
