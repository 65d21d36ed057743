package aof

import (
	"context"
	"time"

	"shoal/internal/config"
	"shoal/internal/pulse"
)

// tick is how often a failed write is tried again.
const tick = pulse.Period

func (a *appender) run(ctx context.Context) {
	for next := pulse.Next(tick); ; {
		select {
		case <-ctx.Done():
			return
		case <-next:
			next = pulse.Next(tick)
		case <-a.wake:
		}
		if a.sync(false) != nil {
			a.giveUpReplies()
		}
	}
}

// sync writes what is left of the log, and forces it to disk if that is due.
// With appendfsync always, all that loops wrote during one fsync shares the
// next. It returns the fault that keeps the log from the disk.
func (a *appender) sync(force bool) error {
	a.syncMu.Lock()
	defer a.syncMu.Unlock()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.faults.fatal != nil {
		return a.faults.fatal
	}
	a.drain()
	if a.faults.write != nil && a.reader.Lag() > maxUnwritten {
		a.breakDown(errBacklog)
		return errBacklog
	}
	upTo := a.reader.Position()
	switching := a.next != nil && upTo == a.nextAt && a.faults.write == nil
	if a.dirty && (force || switching || a.syncIsDue()) {
		a.dirty, a.lastSync = false, time.Now()
		a.mu.Unlock()
		err := a.file.Sync()
		a.mu.Lock()
		if err != nil {
			a.breakDown(err)
			return err
		}
	} else if a.dirty {
		return a.faults.write
	}
	if int64(upTo) > a.synced.Load() {
		a.synced.Store(int64(upTo))
		a.release(upTo)
		a.owner.changed.Fire()
	}
	if switching {
		a.switchFiles()
	}
	return a.faults.write
}

func (a *appender) syncIsDue() bool {
	policy := a.owner.Fsync()
	return policy == config.FsyncAlways || policy == config.FsyncEverySec && time.Since(a.lastSync) > time.Second-tick/2
}

// switchFiles follows the sync of a complete increment. Were the next one
// written to any earlier, a power cut could leave a gap between the two.
func (a *appender) switchFiles() {
	_ = a.file.Close() // It reports nothing that Sync has not.
	a.file, a.next, a.size, a.reserved = a.next, nil, 0, 0
	a.note = appendMark(a.note, a.mark)
	a.drain()
	a.nudge()
}
