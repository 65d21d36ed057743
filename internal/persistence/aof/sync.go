package aof

import (
	"context"
	"sync"
	"time"

	"shoal/internal/base/pulse"
	"shoal/internal/config"
	"shoal/internal/persistence/disk"
	"shoal/internal/replication/replog"
)

const (
	// tick is how often a failed write is tried again.
	tick = pulse.Period
	// syncDelay is the unit of aof_delayed_fsync: how long Redis waits for an fsync
	// before it counts one.
	syncDelay = 2 * time.Second
)

func (a *appender) keepSynced(ctx context.Context) {
	for next := pulse.Next(tick); ; {
		select {
		case <-ctx.Done():
			return
		case <-next:
			next = pulse.Next(tick)
		case <-a.syncDue:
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
	if err := a.fatal(); err != nil {
		return err
	}
	a.writeMu.Lock()
	failed := a.drain()
	upTo, next := a.sealed, disk.File(nil)
	if failed == nil {
		next = a.nextFrom(upTo)
	}
	dirty, due := a.dirty, force || next != nil || a.syncIsDue()
	a.dirty = dirty && !due
	a.writeMu.Unlock()
	if dirty && !due {
		return failed
	}
	if dirty {
		if err := a.fsync(); err != nil {
			return err
		}
	}
	if int64(upTo) > a.synced.Load() {
		a.mu.Lock()
		a.synced.Store(int64(upTo))
		a.release(upTo)
		a.mu.Unlock()
		a.owner.changed.Fire()
	}
	if next != nil {
		return a.switchTo(next)
	}
	return failed
}

func (a *appender) syncIsDue() bool {
	policy := a.owner.Fsync()
	return policy == config.FsyncAlways || policy == config.FsyncEverySec && time.Since(a.lastSync) > time.Second-tick/2
}

func (a *appender) fsync() error {
	a.lastSync = time.Now()
	a.owner.delays.begin(a.lastSync)
	err := a.file.Sync()
	if a.owner.delays.end(); err == nil {
		return nil
	}
	a.mu.Lock()
	a.breakDown(err)
	engaged := a.engaged
	a.mu.Unlock()
	if engaged {
		if err := a.owner.lineage.revoke(); err != nil {
			a.owner.Logger.Error("cannot record that the append-only file is incomplete", "error", err)
		}
	}
	return err
}

// nextFrom returns the increment that starts at p, if one does.
func (a *appender) nextFrom(p replog.Position) disk.File {
	a.mu.Lock()
	defer a.mu.Unlock()
	if p != a.nextAt || a.nextDB == nil {
		return nil
	}
	return a.next
}

// switchTo follows the sync of a complete increment. Were the next one written to
// any earlier, a power cut could leave a gap between the two.
func (a *appender) switchTo(next disk.File) error {
	a.writeMu.Lock()
	defer a.writeMu.Unlock()
	_ = a.file.Close() // It reports nothing that Sync has not.
	a.file, a.size, a.reserved = next, 0, 0
	a.buf, a.sent, a.sum, a.mark = a.buf[:0], 0, checksum{}, replog.Mark{}
	a.mu.Lock()
	a.next, a.opening = nil, opening(0, *a.nextDB)
	a.mu.Unlock()
	defer a.syncDue.Send()
	return a.drain()
}

// delays counts how many times syncDelay has passed within an fsync.
type delays struct {
	mu    sync.Mutex
	past  int64
	began time.Time // zero between fsyncs
}

func (d *delays) begin(now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.began = now
}

func (d *delays) end() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.past, d.began = d.past+d.present(), time.Time{}
}

func (d *delays) count() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.past + d.present()
}

func (d *delays) present() int64 {
	if d.began.IsZero() {
		return 0
	}
	return int64(time.Since(d.began) / syncDelay)
}
