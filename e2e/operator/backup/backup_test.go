package backup_test

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"shoal/e2e/internal/contents"
	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// saved returns a backup of the sample on three shards, and its keys.
func saved(t *testing.T) (dir string, want map[string]string) {
	t.Helper()
	c, dir := cluster(t, 3, 0), filepath.Join(t.TempDir(), "new", "backup")
	defer c.Close()
	send(t, c, sample(1000))
	want = held(t, c)
	start(t, "backup", c.Nodes[0].Addr(), dir, "--dry-run").succeeds(t, fmt.Sprintf("Would back up %d keys", len(want)))
	if _, err := os.Stat(dir); err == nil {
		t.Fatal("a dry run made the directory")
	}
	start(t, "backup", c.Nodes[1].Addr(), dir).succeeds(t, fmt.Sprintf("Backed up %d keys from 3 shards", len(want)))
	return dir, want
}

func TestPeersCheckAndLoadTheFiles(t *testing.T) {
	t.Parallel()
	checkers := []string{proc.Tool(t, "valkey-check-rdb"), proc.Tool(t, "redis-check-rdb")}
	dir, want := saved(t)
	got := map[string]string{}
	for _, file := range shardFiles(dir) {
		for _, checker := range checkers {
			if out, err := exec.CommandContext(t.Context(), checker, file).CombinedOutput(); err != nil {
				t.Errorf("%s: %v\n%s", checker, err, out)
			}
		}
		peer := proc.Run(t, proc.Options{Program: proc.Valkey, Dir: dir, Args: append([]string{"--dbfilename", filepath.Base(file)}, debug...)})
		maps.Copy(got, contents.Of(t, peer))
	}
	wantSame(t, want, got)
}

func TestInterruptedBackupNeverLooksWholeAndSparesTheEarlierOne(t *testing.T) {
	t.Parallel()
	c, dir := cluster(t, 2, 0), t.TempDir()
	address := c.Nodes[0].Addr()
	send(t, c, sample(10000))
	restorable := func() *run { return start(t, "restore", dir, address, "--replace", "--dry-run") }

	start(t, "backup", address, dir).succeeds(t, "Backed up")
	start(t, "backup", address, dir).refuses(t, "--replace")
	second := freezeInSnapshot(t, address, dir)
	start(t, "backup", address, dir, "--replace").refuses(t, "another backup is writing")
	second.Kill()
	restorable().succeeds(t, "from 2 files")

	rig.Check(t, os.Remove(filepath.Join(dir, "manifest.json")))
	restorable().refuses(t, "interrupted")
	start(t, "backup", address, dir).succeeds(t, "Backed up")
	names := namesIn(t, dir)
	if len(names) != 4 {
		t.Errorf("the directory holds %q", names)
	}

	c.Nodes[1].Kill()
	start(t, "backup", address, dir, "--replace", "--wait", "0s").refuses(t, "does not answer")
	start(t, "backup", c.Nodes[1].Addr(), dir).refuses(t, "nothing listens")
	if after := namesIn(t, dir); !slices.Equal(names, after) {
		t.Errorf("a refused backup changed %q to %q", names, after)
	}
}

// openMove marks a key's slot as moving from one master to another.
func openMove(t *testing.T, key string, from, to *rig.Node) (finish func()) {
	t.Helper()
	slot := strconv.Itoa(rig.Slot(key))
	to.Must(t, "CLUSTER", "SETSLOT", slot, "IMPORTING", from.ID)
	from.Must(t, "CLUSTER", "SETSLOT", slot, "MIGRATING", to.ID)
	return func() {
		if keys := from.Must(t, "CLUSTER", "GETKEYSINSLOT", slot, "1000").Strings(); len(keys) > 0 {
			from.Must(t, append([]string{"MIGRATE", to.Host, strconv.Itoa(to.Port), "", "0", "5000", "KEYS"}, keys...)...)
		}
		to.Must(t, "CLUSTER", "SETSLOT", slot, "NODE", to.ID)
		from.Must(t, "CLUSTER", "SETSLOT", slot, "NODE", to.ID)
	}
}

func TestBackupWaitsForMovesAndStartsAgainAfterOne(t *testing.T) {
	t.Parallel()
	c, dir := cluster(t, 2, 0), t.TempDir()
	send(t, c, append(sample(10000), []string{"SET", "b", "moves"}))
	first, second := c.Nodes[0], c.Nodes[1]

	finish := openMove(t, "b", first, second)
	start(t, "backup", first.Addr(), dir, "--wait", "0s").refuses(t, "slot 3300 is being moved")
	finish()
	c.MustSettle(t)

	// The slot goes there and back, so the map is the same before and after.
	backup := freezeInSnapshot(t, first.Addr(), dir)
	openMove(t, "b", second, first)()
	c.MustSettle(t)
	openMove(t, "b", first, second)()
	rig.Check(t, backup.Thaw())
	backup.succeeds(t, "Starting again")

	backup = freezeInSnapshot(t, first.Addr(), dir)
	rig.Check(t, move.Move{Spelling: move.Valkey, Source: first, Target: second, Last: 2000}.Run())
	rig.Check(t, backup.Thaw())
	backup.succeeds(t, "Starting again")

	target := cluster(t, 1, 0)
	start(t, "restore", dir, target.Nodes[0].Addr()).succeeds(t, "Restored")
	wantSame(t, held(t, c), held(t, target))
}

func TestBackupStartsAgainAfterAFailover(t *testing.T) {
	t.Parallel()
	c, dir := cluster(t, 3, 1), t.TempDir()
	send(t, c, sample(10000))
	want := held(t, c)
	master, _ := c.MustShard(t, "b")
	backup := freezeInSnapshot(t, master.Addr(), dir)
	master.Kill()
	rig.Check(t, backup.Thaw())
	backup.succeeds(t, "Starting again")

	target := cluster(t, 1, 0)
	start(t, "restore", dir, target.Nodes[0].Addr()).succeeds(t, "Restored")
	wantSame(t, want, held(t, target))
}
