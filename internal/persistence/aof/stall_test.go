package aof

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"shoal/internal/base/ensure"
	"shoal/internal/config"
	"shoal/internal/persistence/disk"
	"shoal/internal/persistence/disk/crashfs"
)

// hang makes one kind of call on the increments wait until release.
func hang(t *testing.T, fsys *crashfs.FS, hanging string) (release func()) {
	released := make(chan struct{})
	fsys.Before(func(op, path string) error {
		if op == hanging && strings.HasSuffix(path, incrementSuffix) {
			<-released
		}
		return nil
	})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return release
}

func (n *node) awaitHung(t *testing.T) {
	t.Helper()
	ensure.Eventually(t, "the disk counts as hung", func() bool { return n.Monitor.Check().State == disk.Hung })
}

// log writes as an event loop does, which does not wait for the gate.
func (n *node) log(element string) {
	n.mu.Lock()
	n.pushed = append(n.pushed, element)
	n.Log.Append([]byte(push(element)))
	n.mu.Unlock()
	n.Log.Flush()
}

func TestHungWriteHoldsOnlyItsReplies(t *testing.T) {
	fsys := crashfs.New()
	n := start(t, fsys, "boot", config.FsyncEverySec)
	var offered atomic.Int64
	defer n.Log.AddSink(func() { offered.Store(int64(n.Log.End())) })()
	release := hang(t, fsys, "write")
	n.log("1")
	n.log("2")
	n.awaitHung(t)
	if stored, _, _ := n.Progress(); stored != 0 || n.readsPass() || n.refuses() || n.Status().Err != nil || offered.Load() != int64(n.Log.End()) {
		t.Fatalf("stored %d and offered %d of %d; %+v", stored, offered.Load(), n.Log.End(), n.Status())
	}
	release()
	ensure.Eventually(t, "the replies leave", n.readsPass)
	n.mustPush(t, 1)
	if again := start(t, fsys.Killed(), "boot", config.FsyncNo); again.count(t) != 3 || again.Lineage() != n.Lineage() {
		t.Errorf("the file has %q", again.data())
	}
}

func TestLoopsWriteAgainAfterAStall(t *testing.T) {
	fsys := crashfs.New()
	n := start(t, fsys, "boot", config.FsyncNo)
	for _, element := range []string{"1", "2"} {
		release := hang(t, fsys, "write")
		n.log(element)
		release()
		ensure.Eventually(t, "the loops write", func() bool { n.Monitor.Check(); return n.current.Load().inline.Load() != nil })
	}
	n.mustPush(t, 1)
	if got := start(t, fsys.Killed(), "boot", config.FsyncNo).count(t); got != 3 {
		t.Errorf("the file has %d writes", got)
	}
}

func TestHungSyncOfEverySecHoldsNoReply(t *testing.T) {
	fsys := crashfs.New()
	n := start(t, fsys, "boot", config.FsyncEverySec)
	hang(t, fsys, "sync")
	n.mustPush(t, 1)
	n.awaitHung(t)
	n.mustPush(t, 3)
}

func TestLogThatWaitsForAHungFileIsBounded(t *testing.T) {
	megabyte := []byte(push(strings.Repeat("x", 1<<20)))
	fsys := crashfs.New()
	n := start(t, fsys, "boot", config.FsyncNo)
	release := hang(t, fsys, "write")
	fill := func(limit int64, done func() bool) {
		for !done() {
			if n.Log.Append(megabyte); n.Log.Memory() > limit+4<<20 {
				t.Fatalf("the log takes %d bytes", n.Log.Memory())
			}
			n.Log.Flush()
		}
	}
	fill(pauseAbove, func() bool { return n.Control.State().WritesPaused() })

	n.Control.SetRole(true, false)
	n.awaitHung(t)
	ensure.Eventually(t, "a replica lets reads through", func() bool { return n.readsPass() && !n.Control.State().WritesPaused() })
	fill(maxUnwritten, func() bool { return !n.Status().Appending })
	if stored, _, _ := n.Progress(); stored != 0 || !n.refuses() || n.Log.Memory() > 4<<20 {
		t.Fatalf("it claims %d bytes, and keeps %d", stored, n.Log.Memory())
	}

	release()
	ensure.NoError(t, n.Rewrite(t.Context()))
	n.mustPush(t, 1)
	if got := start(t, fsys.Killed(), "boot", config.FsyncNo).count(t); got != 1 {
		t.Errorf("the file has %d writes", got)
	}
}

// BenchmarkRound is what an event loop pays for the file in a round of one write.
func BenchmarkRound(b *testing.B) {
	b.Chdir(b.TempDir())
	n, record := newNode(disk.OS{}, "boot", config.FsyncNo), []byte(push(strings.Repeat("x", 64)))
	defer n.kill()
	if err := n.Rewrite(b.Context()); err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for b.Loop() {
		n.Log.Append(record)
		n.Log.Flush()
	}
}
