package persistence

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"shoal/internal/base/ensure"
	"shoal/internal/config"
	"shoal/internal/data/value"
	"shoal/internal/engine/admission"
	"shoal/internal/persistence/aof"
	"shoal/internal/persistence/disk/crashfs"
	"shoal/internal/replication/replog"
	"shoal/internal/wire/resp"
	"shoal/slots"
	"shoal/storage"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// node is a Files over data that only SET changes.
type node struct {
	*Files
	t       *testing.T
	changes atomic.Int64
}

func start(t *testing.T, fsys *crashfs.FS, args ...string) *node {
	t.Helper()
	settings, err := config.Load(args, nil)
	ensure.NoError(t, err)
	settings.Record(func(s *config.Settings) { s.Dir = "." })
	n := &node{t: t}
	n.Files = New(Options{
		FS: fsys, Settings: settings, Keys: storage.New(), Log: replog.NewLog(), Gate: &replog.Gate{}, Control: admission.New(),
		Logger: slog.New(slog.DiscardHandler), Changes: n.changes.Load,
		Replay: func() aof.Apply { return n.apply },
	})
	t.Cleanup(func() { _, _ = n.Close(), n.Keys.Close() })
	ensure.NoError(t, n.Load(t.Context()))
	return n
}

// add sets count new keys.
func (n *node) add(count int) {
	tx := n.Keys.NewTx()
	for range count {
		key := strconv.AppendInt(nil, n.Keys.Counts().Keys, 10)
		tx.Lock(slots.Of(key))
		tx.Put(key, value.Value{Bytes: key})
		if n.changes.Add(1); n.Log.Active() {
			n.Log.Append(resp.AppendCommand(nil, []byte("SET"), key, key))
		}
		tx.Unlock()
	}
	n.Log.Flush()
}

func (n *node) flush() {
	tx := n.Keys.NewTx()
	tx.LockAll()
	defer tx.Unlock()
	tx.Flush()
}

func (n *node) apply(commands []byte) (done int, err error) {
	for parser := (resp.Parser{MaxBulk: 100}); done < len(commands); {
		args, length, _ := parser.Parse(commands[done:], nil)
		n.Keys.Load([]storage.Record{{Key: args[1], Value: value.Value{Bytes: args[2]}}})
		done += length
	}
	return done, nil
}

type fields map[string]string

func (f fields) Text(name, text string)     { f[name] = text }
func (f fields) Int(name string, n int64)   { f[name] = fmt.Sprint(n) }
func (f fields) Flag(name string, yes bool) { f[name] = fmt.Sprint(yes) }

func (n *node) field(name string) string {
	all := fields{}
	n.Info(all)
	return all[name]
}

func (n *node) await(name, want string) {
	n.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); n.field(name) != want; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			n.t.Fatalf("%s is %s, want %s", name, n.field(name), want)
		}
	}
}

func (n *node) configure(name, text string) {
	n.t.Helper()
	ensure.NoError(n.t, n.Settings.Set(config.Pair{Name: name, Value: text}))
}

func wantKeys(t *testing.T, fsys *crashfs.FS, want int64, args ...string) {
	t.Helper()
	if got := start(t, fsys, args...).Keys.Counts().Keys; got != want {
		t.Errorf("a restart has %d keys, want %d", got, want)
	}
}

var snapshotsOnly = []string{"--appendonly", "no"}

func TestPowerCutDuringASaveLeavesOneWholeSnapshot(t *testing.T) {
	fsys, random := crashfs.New(), rand.New(rand.NewPCG(1, 1))
	n := start(t, fsys, snapshotsOnly...)
	n.add(10)
	ensure.NoError(t, n.Save(t.Context()))
	n.add(10)
	var images []*crashfs.FS
	fsys.Before(func(_, _ string) error {
		images = append(images, fsys.PowerCut(random), fsys.PowerCut(random), fsys.Killed())
		return nil
	})
	ensure.NoError(t, n.Save(t.Context()))
	fsys.Before(nil)
	for i, image := range images {
		if got := start(t, image, snapshotsOnly...).Keys.Counts().Keys; got != 10 && got != 20 {
			t.Errorf("image %d has %d keys", i, got)
		}
	}
	wantKeys(t, fsys.PowerCut(random), 20, snapshotsOnly...)
}

func TestFailedSnapshotRefusesWritesUntilOneSucceeds(t *testing.T) {
	fsys := crashfs.New()
	n := start(t, fsys, "--appendonly", "no", "--save", "1 3")
	fsys.SetFull(true)
	n.add(3)
	n.await("rdb_last_bgsave_status", "err")
	refused := func() bool { return strings.HasPrefix(n.Control.State().WriteRefusal(), "MISCONF") }
	for _, setting := range []string{"no", "yes"} {
		if n.configure("stop-writes-on-bgsave-error", setting); refused() != (setting == "yes") {
			t.Errorf("stop-writes-on-bgsave-error %s: refused is %v", setting, refused())
		}
	}
	if n.PrepareShutdown(t.Context(), SaveIfRules, false) == nil || n.Control.State().WritesPaused() {
		t.Error("a shutdown went ahead without its snapshot, or left writes paused")
	}
	fsys.SetFull(false)
	if n.await("rdb_changes_since_last_save", "0"); refused() {
		t.Error("writes are still refused")
	}
	wantKeys(t, fsys.Killed(), 3, snapshotsOnly...)
}

func TestFlushDuringASaveIsNoFailure(t *testing.T) {
	fsys := crashfs.New()
	n := start(t, fsys, snapshotsOnly...)
	n.add(10)
	fsys.Before(func(_, _ string) error {
		fsys.Before(nil)
		n.flush()
		n.add(1)
		return nil
	})
	ensure.NoError(t, n.Save(t.Context()))
	wantKeys(t, fsys.Killed(), 1, snapshotsOnly...)
}

func TestSnapshotSeedsTheAppendOnlyFile(t *testing.T) {
	fsys := crashfs.New()
	n := start(t, fsys, snapshotsOnly...)
	n.add(5)
	ensure.NoError(t, n.Close())
	start(t, fsys).add(1)
	ensure.NoError(t, fsys.Remove("dump.rdb"))
	wantKeys(t, fsys.Killed(), 6)
}

func TestTurningTheFileOnAndOff(t *testing.T) {
	fsys := crashfs.New()
	n := start(t, fsys, snapshotsOnly...)
	n.add(5)
	n.configure("appendonly", "yes")
	n.await("aof_rewrite_in_progress", "false")
	n.add(5)
	wantKeys(t, fsys.Killed(), 10)

	changed := n.Changed()
	n.configure("appendonly", "no")
	for _, _, on := n.Progress(); on; _, _, on = n.Progress() {
		<-changed
		changed = n.Changed()
	}
	n.add(5)
	wantKeys(t, fsys.Killed(), 10)

	// Stopping at once must not leave the stale file to be loaded.
	n.configure("appendonly", "yes")
	ensure.NoError(t, n.Close())
	wantKeys(t, fsys, 15)
}

func TestGrowthStartsARewrite(t *testing.T) {
	fsys := crashfs.New()
	n := start(t, fsys, "--auto-aof-rewrite-min-size", "1kb")
	n.add(100)
	n.await("aof_rewrites", "2")
	n.await("aof_rewrite_in_progress", "false")
	if _, err := fsys.Open(filepath.Join("appendonlydir", "appendonly.aof.1.incr.aof")); err == nil {
		t.Error("the old increment is still there")
	}
	wantKeys(t, fsys.Killed(), 100)
}

func TestFullSyncNeverLeavesPartOfTheData(t *testing.T) {
	fsys := crashfs.New()
	n := start(t, fsys)
	n.add(10)
	ensure.NoError(t, n.Discard())
	n.flush()
	n.add(2)
	if err := n.Save(t.Context()); !errors.Is(err, ErrIncomplete) {
		t.Errorf("a save in mid-sync returned %v", err)
	}
	wantKeys(t, fsys.Killed(), 10)

	n.Log.Adopt(replog.Mark{ID: replog.NewID(), Offset: 1000})
	ensure.NoError(t, n.Rebase(t.Context()))
	n.add(1)
	again := start(t, fsys.Killed())
	if again.Keys.Counts().Keys != 3 || again.Log.History().Current != n.Log.History().Current {
		t.Errorf("a restart has %d keys at %v", again.Keys.Counts().Keys, again.Log.History().Current)
	}
}

func TestLock(t *testing.T) {
	dir := t.TempDir()
	first, err := Lock(dir)
	ensure.NoError(t, err)
	if _, err := Lock(dir); err == nil || !strings.Contains(err.Error(), dir) {
		t.Errorf("got %v", err)
	}
	ensure.NoError(t, first.Close())
	second, err := Lock(dir)
	ensure.NoError(t, err)
	ensure.NoError(t, second.Close())
}
