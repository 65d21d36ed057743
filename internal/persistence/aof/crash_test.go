package aof

import (
	"errors"
	"math/rand/v2"
	"runtime"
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

// crash is what a failure at one moment leaves, and what it must still hold.
type crash struct {
	image  *crashfs.FS
	boot   string
	moment string
	// promised writes must be there; acknowledged ones if the lineage is the same.
	promised, acknowledged int
}

// TestCrashAtEveryStep kills the process, and cuts the power, before each
// change to the disk, through writes, rewrites and failed rewrites.
func TestCrashAtEveryStep(t *testing.T) {
	for _, policy := range []config.FsyncPolicy{config.FsyncAlways, config.FsyncEverySec} {
		t.Run(string(policy), func(t *testing.T) {
			for seed := range uint64(2) {
				lineage, crashes := collectCrashes(t, policy, seed)
				for _, c := range crashes {
					checkCrash(t, c, lineage)
				}
			}
		})
	}
}

func collectCrashes(t *testing.T, policy config.FsyncPolicy, seed uint64) (lineage string, crashes []crash) {
	fsys, random := crashfs.New(), rand.New(rand.NewPCG(seed, 0))
	var mu sync.Mutex
	var acknowledged, synced int
	var failing atomic.Bool
	steps := make(chan struct{}, 1)
	fsys.Before(func(op, path string) error {
		mu.Lock()
		defer mu.Unlock()
		if policy == config.FsyncAlways {
			synced = acknowledged
		}
		crashes = append(crashes,
			crash{fsys.Killed(), "first boot", "kill before " + op + " " + path, acknowledged, acknowledged},
			crash{fsys.PowerCut(random), "second boot", "power cut before " + op + " " + path, synced, acknowledged})
		if strings.HasSuffix(path, ".incr.aof") {
			return nil
		}
		// Each step of a rewrite lets a write run beside it.
		select {
		case steps <- struct{}{}:
		default:
		}
		mu.Unlock()
		runtime.Gosched()
		mu.Lock()
		if failing.Load() && random.IntN(8) == 0 {
			return syscall.EIO
		}
		return nil
	})
	n := start(t, fsys, "first boot", policy)
	write := func() {
		count, err := n.push()
		if err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		acknowledged = max(acknowledged, count)
	}
	var writer sync.WaitGroup
	done := make(chan struct{})
	writer.Go(func() {
		for {
			select {
			case <-steps:
				write()
			case <-done:
				return
			}
		}
	})
	for round := range 6 {
		write()
		count := len(n.data())
		ensure.NoError(t, n.Sync())
		mu.Lock()
		synced = max(synced, count)
		mu.Unlock()
		write()
		failing.Store(round%3 == 1)
		if err := n.Rewrite(t.Context()); err != nil && !failing.Load() {
			t.Error(err)
		}
		failing.Store(false)
	}
	close(done)
	writer.Wait()
	ensure.NoError(t, n.Close())
	if names, _ := fsys.List(testDir); len(names) != 4 {
		t.Errorf("left %q", names)
	}
	return n.Lineage(), crashes
}

func checkCrash(t *testing.T, c crash, lineage string) {
	n := newNode(c.image, c.boot, config.FsyncEverySec)
	defer n.kill()
	if _, err := n.load(true); err != nil {
		t.Fatalf("%s: %v", c.moment, err)
	}
	count := n.count(t)
	if count < c.promised || n.Lineage() == lineage && count < c.acknowledged {
		t.Fatalf("%s: %d writes of %d promised and %d acknowledged", c.moment, count, c.promised, c.acknowledged)
	}
	if c.boot == "first boot" && c.acknowledged > 0 && n.Lineage() != lineage {
		t.Fatalf("%s: the lineage changed", c.moment)
	}
	var offset int64
	for _, element := range n.data() {
		offset += int64(len(push(element)))
	}
	if got := n.Log.History().Current.Offset; got != offset {
		t.Fatalf("%s: the log is at offset %d, want %d", c.moment, got, offset)
	}
}

func TestLineage(t *testing.T) {
	powerCut := func(fsys *crashfs.FS) *crashfs.FS { return fsys.PowerCut(rand.New(rand.NewPCG(1, 1))) }
	for _, c := range []struct {
		name         string
		policy       config.FsyncPolicy
		end          func(*node) error
		reboot, kept bool
	}{
		{"kill", config.FsyncNo, (*node).Sync, false, true},
		{"reboot", config.FsyncEverySec, (*node).Sync, true, false},
		{"reboot with always", config.FsyncAlways, (*node).Sync, true, true},
		{"reboot after a clean stop", config.FsyncNo, (*node).Close, true, true},
		{"reboot after turning to always", config.FsyncNo, func(n *node) error { return n.SetFsync(config.FsyncAlways) }, true, true},
		{"reboot after leaving always", config.FsyncAlways, func(n *node) error { return n.SetFsync(config.FsyncNo) }, true, false},
		{"kill after appending stopped", config.FsyncAlways, (*node).Stop, false, false},
		{"kill after appending started again", config.FsyncNo, func(n *node) error { return errors.Join(n.Stop(), n.Rewrite(t.Context())) }, false, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			fsys := crashfs.New()
			n := start(t, fsys, "first", c.policy)
			n.mustPush(t, 3)
			ensure.NoError(t, c.end(n))
			image, boot := fsys.Killed(), "first"
			if c.reboot {
				image, boot = powerCut(fsys), "second"
			}
			again := start(t, image, boot, c.policy)
			if kept := again.Lineage() == n.Lineage(); kept != c.kept || again.count(t) != 3 {
				t.Errorf("lineage kept: %v; data %q", kept, again.data())
			}
		})
	}
}

func TestRestartKeepsThePlaceInHistory(t *testing.T) {
	fsys := crashfs.New()
	n := start(t, fsys, "boot", config.FsyncNo)
	n.mustPush(t, 2)
	n.Log.Branch(replog.NewID())
	n.mustPush(t, 2)
	n.Log.Branch(replog.NewID())
	want := n.Log.History()
	ensure.NoError(t, n.Close())
	got := start(t, fsys, "boot", config.FsyncNo).Log.History()
	if got.Current != want.Current || got.Previous != want.Previous {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
