package aof

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"shoal/internal/base/ensure"
	"shoal/internal/config"
	"shoal/internal/persistence/disk/crashfs"
	"shoal/internal/replication/replog"
)

func (n *node) refuses() bool { return n.Control.State().WriteRefusal() != "" }

func (n *node) readsPass() bool {
	return n.Gate.Check(replog.Ticket{Era: n.Gate.Era(), After: n.Log.End()}) == replog.Passed
}

func failOn(fsys *crashfs.FS, failing string, err error) {
	fsys.Before(func(op, path string) error {
		if op == failing && strings.HasSuffix(path, ".incr.aof") {
			return err
		}
		return nil
	})
}

func TestFullDiskRefusesWritesBeforeAnyIsInDoubt(t *testing.T) {
	fsys := crashfs.New()
	n := start(t, fsys, "boot", config.FsyncEverySec)
	fsys.SetFull(true)
	_, err := n.push()
	for err == nil {
		_, err = n.push()
	}
	if want := "MISCONF Errors writing to the AOF file: no space left on device"; err.Error() != want || !n.readsPass() {
		t.Fatalf("got %v", err)
	}
	fsys.SetFull(false)
	ensure.Eventually(t, "writes resume", func() bool { return !n.refuses() })
	n.mustPush(t, 1)
	if got := start(t, fsys.Killed(), "boot", config.FsyncNo).count(t); got != n.count(t) {
		t.Errorf("the file has %d writes of %d", got, n.count(t))
	}
}

func TestFailedWriteIsNeverAcknowledged(t *testing.T) {
	fsys := crashfs.New()
	n := start(t, fsys, "boot", config.FsyncEverySec)
	failOn(fsys, "write", syscall.EIO)
	if _, err := n.push(); !errors.Is(err, replog.ErrAbandoned) || !n.refuses() {
		t.Fatalf("got %v", err)
	}
	ensure.Eventually(t, "reads pass", n.readsPass)
	if stored, _, _ := n.Progress(); stored != 0 {
		t.Errorf("claims to have stored %d bytes", stored)
	}
	fsys.Before(nil)
	ensure.Eventually(t, "writes resume", func() bool { return !n.refuses() })
	n.mustPush(t, 1)
	if got := start(t, fsys.Killed(), "boot", config.FsyncNo).count(t); got != 2 {
		t.Errorf("the file has %d writes", got)
	}
}

func TestFailedSyncNeedsANewBase(t *testing.T) {
	fsys := crashfs.New()
	n := start(t, fsys, "boot", config.FsyncAlways)
	n.mustPush(t, 1)
	failOn(fsys, "sync", syscall.EIO)
	if _, err := n.push(); !errors.Is(err, replog.ErrAbandoned) {
		t.Fatalf("got %v", err)
	}
	fsys.Before(nil)
	if n.Sync() == nil || n.Status().Appending || !n.refuses() {
		t.Fatal("a second fsync was trusted")
	}
	if start(t, fsys.Killed(), "boot", config.FsyncNo).Lineage() == n.Lineage() {
		t.Error("the file still claims to be complete")
	}
	ensure.NoError(t, n.Rewrite(t.Context()))
	n.mustPush(t, 1)
	if again := start(t, fsys.Killed(), "boot", config.FsyncNo); again.count(t) != 3 || again.Lineage() != n.Lineage() {
		t.Errorf("after the rewrite the file has %q", again.data())
	}
}

func TestWritesShareOneSync(t *testing.T) {
	const writers = 20
	fsys := crashfs.New()
	n := start(t, fsys, "boot", config.FsyncAlways)
	var syncs atomic.Int32
	slowDisk := make(chan struct{})
	fsys.Before(func(op, _ string) error {
		if op == "sync" {
			syncs.Add(1)
			<-slowDisk
		}
		return nil
	})
	var all sync.WaitGroup
	for range writers {
		all.Go(func() { _, _ = n.push() })
	}
	ensure.Eventually(t, "all are written", func() bool { return len(n.data()) == writers && n.Status().Unwritten == 0 })
	if n.Gate.Released() != 0 {
		t.Error("a reply left before the sync")
	}
	close(slowDisk)
	if all.Wait(); syncs.Load() > 2 {
		t.Errorf("%d syncs", syncs.Load())
	}
}

func TestEverySecSyncsUnasked(t *testing.T) {
	n := start(t, crashfs.New(), "boot", config.FsyncEverySec)
	n.mustPush(t, 1)
	for {
		changed := n.Changed()
		if _, synced, _ := n.Progress(); synced == n.Log.End() {
			return
		}
		<-changed
	}
}
