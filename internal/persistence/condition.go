package persistence

import (
	"time"

	"shoal/internal/persistence/disk"
)

// Disk returns the Monitor of the node's disk.
func (e *Files) Disk() *disk.Monitor { return e.monitor }

// DiskIsBad reports whether the disk is slow, hung, full or failing. It takes no lock.
func (e *Files) DiskIsBad() bool { return e.monitor.Condition().Bad() }

// Await runs a step of stopping the node. After shutdown-timeout it gives up on
// that as soon as the disk is hung.
func (e *Files) Await(step func() error) error {
	return e.monitor.Await(e.Settings.Current().ShutdownTimeout, step)
}

func (e *Files) diskIsHung() bool { return e.monitor.Condition().State == disk.Hung }

// watchDisk keeps the verdict fresh, and logs its changes. Those are two workers,
// since the log may be on the disk that hangs.
func (e *Files) watchDisk() {
	e.every(nil, func() { e.monitor.Check() })
	var logged disk.Condition
	e.every(nil, func() {
		switch c := e.monitor.Condition(); {
		case c.State == logged.State:
		case c.Bad():
			e.Logger.Error("the disk is "+c.State.String(), "cause", c.Cause)
			logged = c
		default:
			e.Logger.Warn("the disk is sound again", "after", time.Since(logged.Since).Round(tick))
			logged = c
		}
	})
}
