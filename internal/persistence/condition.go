package persistence

import (
	"time"

	"shoal/internal/persistence/disk"
)

// Disk returns the Monitor of the node's disk.
func (f *Files) Disk() *disk.Monitor { return f.monitor }

// DiskIsBad reports whether the disk is slow, hung, full or failing. It takes no lock.
func (f *Files) DiskIsBad() bool { return f.monitor.Condition().Bad() }

// Await runs a step of stopping the node. After shutdown-timeout it gives up on
// that as soon as the disk is hung.
func (f *Files) Await(step func() error) error {
	return f.monitor.Await(f.Settings.Current().ShutdownTimeout, step)
}

func (f *Files) diskIsHung() bool { return f.monitor.Condition().State == disk.Hung }

// watchDisk keeps the verdict fresh, and logs its changes. Those are two workers,
// since the log may be on the disk that hangs.
func (f *Files) watchDisk() {
	f.every(nil, func() { f.monitor.Check() })
	var logged disk.Condition
	f.every(nil, func() {
		switch c := f.monitor.Condition(); {
		case c.State == logged.State:
		case c.Bad():
			f.Logger.Error("the disk is "+c.State.String(), "cause", c.Cause)
			logged = c
		default:
			f.Logger.Warn("the disk is sound again", "after", time.Since(logged.Since).Round(tick))
			logged = c
		}
	})
}
