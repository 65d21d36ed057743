package backup_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"shoal/e2e/internal/contents"
	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

const marker = "shoal:restore-in-progress"

// stall makes a master that does not have the marker refuse writes, starts a
// restore, and waits until that has sent the master something.
func stall(t *testing.T, c *rig.Cluster, dir string) (restore *run, paused *rig.Node) {
	t.Helper()
	holder, _ := c.MustShard(t, marker)
	paused = c.Without(holder)[0]
	paused.Must(t, "CONFIG", "SET", "min-replicas-to-write", "9")
	restore = start(t, "restore", dir, paused.Addr())
	proc.Eventually(t, "the restore is held up", func() error {
		// A few errors could come from the greetings of clients.
		if n, _ := strconv.Atoi(paused.Must(t, "INFO", "stats").Info()["total_error_replies"]); n < 100 {
			return errors.New("no batch has been refused")
		}
		return nil
	})
	return restore, paused
}

func TestRestore(t *testing.T) {
	t.Parallel()
	dir, want := saved(t)
	restored := fmt.Sprintf("Restored %d keys", len(want))
	scene := func(name string, masters, replicas int, act func(t *testing.T, c *rig.Cluster, address string)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := cluster(t, masters, replicas)
			act(t, c, c.Nodes[0].Addr())
			wantSame(t, want, held(t, c))
		})
	}

	scene("into two shards, after refusals that write nothing", 2, 0, func(t *testing.T, c *rig.Cluster, address string) {
		damaged := t.TempDir()
		rig.Check(t, os.CopyFS(damaged, os.DirFS(dir)))
		last := shardFiles(damaged)[2]
		file, err := os.ReadFile(last)
		rig.Check(t, err)
		file[len(file)-20] ^= 1
		rig.Check(t, os.WriteFile(last, file, 0o600))
		start(t, "restore", damaged, address).refuses(t, "damaged")
		start(t, "restore", dir, address, "--dry-run").succeeds(t, "Would restore")
		wantSame(t, map[string]string{}, held(t, c))
		start(t, "restore", dir, address).succeeds(t, restored)
	})
	scene("into four shards, and over their keys", 4, 0, func(t *testing.T, c *rig.Cluster, address string) {
		start(t, "restore", dir, address).succeeds(t, restored)
		send(t, c, [][]string{{"RPUSH", "list:3000", "more"}, {"SET", "hash:3", "another type"}, {"SET", "own", "1"}})
		start(t, "restore", dir, address).refuses(t, "already holds")
		start(t, "restore", dir, address, "--replace").succeeds(t, restored)
		owner, _ := c.MustShard(t, "own")
		if n, _ := owner.Must(t, "DEL", "own").Int(); n != 1 {
			t.Error("a key that the backup lacks was lost")
		}
	})
	scene("again after it is killed", 2, 0, func(t *testing.T, c *rig.Cluster, address string) {
		restore, paused := stall(t, c, dir)
		restore.Kill()
		paused.Must(t, "CONFIG", "SET", "min-replicas-to-write", "0")
		start(t, "restore", shardFiles(dir)[0], address).refuses(t, "part of another backup")
		start(t, "restore", dir, address).succeeds(t, "was interrupted")
	})
	scene("through a failover", 3, 1, func(t *testing.T, c *rig.Cluster, _ string) {
		restore, paused := stall(t, c, dir)
		paused.Kill()
		restore.succeeds(t, restored)
	})
	scene("through a slot that is moving", 2, 0, func(t *testing.T, c *rig.Cluster, address string) {
		var finishes []func()
		for _, key := range []string{"list:3000", "key:7"} {
			from, _ := c.MustShard(t, key)
			finishes = append(finishes, openMove(t, key, from, c.Without(from)[0]))
		}
		start(t, "restore", dir, address).succeeds(t, restored)
		for _, finish := range finishes {
			finish()
		}
		c.MustSettle(t)
	})
	scene("through a move of whole slots", 2, 0, func(t *testing.T, c *rig.Cluster, _ string) {
		restore, paused := stall(t, c, dir)
		rig.Check(t, restore.Freeze())
		paused.Must(t, "CONFIG", "SET", "min-replicas-to-write", "0")
		rig.Check(t, move.Move{Spelling: move.Valkey, Source: c.Nodes[0], Target: c.Nodes[1], Last: 6000}.Run())
		rig.Check(t, move.Move{Spelling: move.Valkey, Source: c.Nodes[1], Target: c.Nodes[0], First: 10000, Last: 16383}.Run())
		rig.Check(t, restore.Thaw())
		restore.succeeds(t, restored)
	})
	scene("again after a node refused a key", 1, 0, func(t *testing.T, c *rig.Cluster, address string) {
		c.Nodes[0].Must(t, "CONFIG", "SET", "proto-max-bulk-len", "1mb")
		start(t, "restore", dir, address).refuses(t, `refused the key "text:3000"`)
		c.Nodes[0].Must(t, "CONFIG", "SET", "proto-max-bulk-len", "512mb")
		start(t, "restore", dir, address).succeeds(t, restored)
	})
}

func TestBrokenLinkRepeatsNoElement(t *testing.T) {
	t.Parallel()
	c, dir := cluster(t, 1, 0), t.TempDir()
	node := c.Nodes[0]
	for i := range 200 {
		node.Must(t, "RPUSH", "long", strconv.Itoa(i), strings.Repeat("x", 50_000))
	}
	want := held(t, c)
	start(t, "backup", node.Addr(), dir).succeeds(t, "Backed up")
	watcher := node.Connect(t)
	proc.Eventually(t, "a link is cut inside the list", func() error {
		_, err := watcher.Call("FLUSHALL")
		rig.Check(t, err)
		restore, cut := start(t, "restore", dir, node.Addr()), false
		for restore.Running() && !cut {
			length, err := watcher.Call("LLEN", "long")
			rig.Check(t, err)
			if n, _ := length.Int(); n > 0 && n < 200 {
				_, err = watcher.Call("CLIENT", "KILL", "TYPE", "normal")
				rig.Check(t, err)
				cut = true
			}
		}
		if restore.succeeds(t, "Restored 1 key"); !cut {
			return errors.New("the restore was too quick")
		}
		return nil
	})
	wantSame(t, want, held(t, c))
}

func TestRestoreFromThePeersFiles(t *testing.T) {
	t.Parallel()
	dir, want := t.TempDir(), map[string]string{}
	for i, program := range []proc.Program{proc.Valkey, proc.Redis} {
		peer := proc.Run(t, proc.Options{Program: program, Dir: dir, Args: append([]string{"--dbfilename", string(program) + ".rdb"}, debug...)})
		commands := sample(100)
		if program == proc.Redis {
			// Its digests of collections are its own.
			commands = nil
			for n := range 1000 {
				commands = append(commands, []string{"SET", "redis:" + strconv.Itoa(n), "v"})
			}
		}
		_, err := peer.Connect(t).Pipeline(commands)
		rig.Check(t, err)
		maps.Copy(want, contents.Of(t, peer))
		peer.Must(t, "DEBUG", "SET-ACTIVE-EXPIRE", "0")
		peer.Must(t, "SET", "brief:"+strconv.Itoa(i), "1", "PX", "1")
		peer.Must(t, "HSETEX", "fields:"+strconv.Itoa(i), "PX", "1", "FIELDS", "1", "brief", "1")
		peer.Must(t, "SAVE")
	}
	c := cluster(t, 3, 0)
	start(t, "restore", dir, c.Nodes[0].Addr()).succeeds(t, "4 keys that expired")
	wantSame(t, want, held(t, c))
}

func TestRestoreNamesTheModulesWhoseRecordsItLeavesOut(t *testing.T) {
	t.Parallel()
	// A module's id, when its record is to be read, the record's end, a key, and no checksum.
	const file = "REDIS0011\xf7\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03\x02\x02\x00" + "\x00\x01k\x01v" + "\xff\x00\x00\x00\x00\x00\x00\x00\x00"
	path := filepath.Join(t.TempDir(), "dump.rdb")
	rig.Check(t, os.WriteFile(path, []byte(file), 0o600))
	start(t, "restore", path, cluster(t, 1, 0).Nodes[0].Addr()).succeeds(t, "records of the modules ReJSON-RL")
}
