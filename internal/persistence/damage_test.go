package persistence

import (
	"bufio"
	"errors"
	"io"
	"sync"
	"syscall"
	"testing"

	"shoal/internal/base/ensure"
	"shoal/internal/persistence/disk"
	"shoal/internal/persistence/disk/crashfs"
	"shoal/internal/persistence/rdb"
	"shoal/storage"
)

func TestLackOfMemoryIsNoDamageAndIsForeseen(t *testing.T) {
	n := start(t, crashfs.New(), snapshotsOnly...)
	n.add(100)
	ensure.NoError(t, n.Save(t.Context()))
	check := func() error {
		file, err := n.FS.Open(n.snapshotPath())
		ensure.NoError(t, err)
		defer file.Close()
		_, err = rdb.Check(t.Context(), bufio.NewReader(io.NewSectionReader(file, 0, file.Size())), n.Keys, n.Settings.Current())
		return err
	}
	n.Keys.SetCapacity(storage.BaseMemory + 1000)
	ensure.NoError(t, check())
	n.Keys.SetCapacity(storage.BaseMemory + 100)
	if err := check(); !errors.Is(err, syscall.ENOMEM) {
		t.Errorf("the check gave %v", err)
	}
	n.Keys.SetCapacity(1)
	_, err := n.loadSnapshot(t.Context(), new(loading), rdb.LoadOptions{Settings: n.Settings.Current()})
	if _, damaged := errors.AsType[*disk.DamageError](err); damaged || !errors.Is(err, syscall.ENOMEM) {
		t.Errorf("the load gave %v; as damage: %t", err, damaged)
	}
}

func TestRebaseDoesNotTrustAFileThatIsBeingStopped(t *testing.T) {
	fsys := crashfs.New()
	n := start(t, fsys, "--cluster-node-timeout", "100")
	n.add(1)
	hang := make(chan struct{})
	answer := sync.OnceFunc(func() { close(hang) })
	defer answer()
	fsys.Before(func(_, _ string) error { <-hang; return nil })
	if err := n.Discard(); !errors.Is(err, disk.ErrHung) {
		t.Fatalf("got %v", err)
	}
	go answer()
	ensure.NoError(t, n.startFile(t.Context()))
	n.add(1)
	wantKeys(t, fsys.Killed(), 2)
}
