package backup_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"shoal/e2e/internal/contents"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestAPartialBackupHasTheShardsThatAreUp(t *testing.T) {
	t.Parallel()
	c, target, whole, dir := cluster(t, 3, 0), cluster(t, 1, 0), t.TempDir(), t.TempDir()
	address, into := c.Nodes[0].Addr(), target.Nodes[0].Addr()
	send(t, c, sample(100))
	start(t, "backup", address, whole, "--partial").succeeds(t, "from 3 shards")
	start(t, "restore", whole, into, "--dry-run").succeeds(t, "Would restore")
	want := contents.Of(t, c.Nodes[0].Server, c.Nodes[1].Server)
	c.Nodes[2].Kill()
	backup := func(dir string, options ...string) *run {
		return start(t, append([]string{"backup", address, dir, "--wait", "0s"}, options...)...)
	}
	backup(dir).refuses(t, "pass --partial")
	backup(whole, "--partial", "--replace").refuses(t, "which a partial one would lack")
	backup(dir, "--partial").succeeds(t, "partial: it lacks the keys of slots 1092")
	start(t, "restore", dir, into).refuses(t, "pass --partial")
	start(t, "restore", dir, into, "--partial").succeeds(t, "The backup is partial")
	wantSame(t, want, held(t, target))
}

func TestABackupDuringAnImportHoldsOnlyTheData(t *testing.T) {
	t.Parallel()
	source, c, target := proc.Run(t, proc.Options{Args: append([]string{"--repl-diskless-sync-delay", "0"}, debug...)}), cluster(t, 2, 0), cluster(t, 1, 0)
	address, dir, live := c.Nodes[0].Addr(), t.TempDir(), t.TempDir()
	play(t, source, "SET a 1 PXAT "+year3000, "HSET b f 1 g 2", "HPEXPIREAT b "+year3000+" FIELDS 1 f")
	following := start(t, "backup", address, live, "--follow")
	following.reach(t, live)
	start(t, "import", source.Addr(), address)
	arrives := func(key string) {
		owner, _ := c.MustShard(t, key)
		proc.Eventually(t, key+" is imported", func() error {
			if n, _ := owner.Must(t, "EXISTS", key).Int(); n == 0 {
				return fmt.Errorf("%s lacks it", owner)
			}
			return nil
		})
	}
	arrives("a")
	play(t, source, "INCR a", "HPEXPIREAT b "+year3000+" FIELDS 1 g", "SET c 1 PXAT "+year3000)
	arrives("c")
	want := contents.Of(t, source)
	start(t, "backup", address, dir).succeeds(t, "Backed up 3 keys")
	var loaded []*proc.Server
	for _, file := range shardFiles(dir) {
		loaded = append(loaded, proc.Run(t, proc.Options{Program: proc.Redis, Dir: dir, Args: append([]string{"--dbfilename", filepath.Base(file)}, debug...)}))
	}
	wantSame(t, want, contents.Of(t, loaded...))
	wantMoment(t, live, target, following.reach(t, live), want)

	// A node's own file has it all, as a backup of 0.1.0 does.
	raw := t.TempDir()
	for i, n := range c.Nodes {
		n.Must(t, "SAVE")
		rig.Check(t, os.Rename(filepath.Join(n.Dir, "dump.rdb"), filepath.Join(raw, fmt.Sprint(i, ".rdb"))))
	}
	onMasters(t, target, "FLUSHALL")
	start(t, "restore", raw, target.Nodes[0].Addr()).succeeds(t, "Restored 3 keys")
	wantSame(t, want, held(t, target))
}
