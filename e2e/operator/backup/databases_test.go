package backup_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shoal/e2e/internal/contents"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// play runs commands, whose words are apart by spaces, on one connection.
func play(t *testing.T, s *proc.Server, lines ...string) {
	t.Helper()
	conn := s.Connect(t)
	for _, line := range lines {
		_, err := conn.Call(strings.Fields(line)...)
		rig.Check(t, err)
	}
}

func TestEveryDatabaseIsSavedAndRestored(t *testing.T) {
	t.Parallel()
	source, dir := cluster(t, 1, 0), t.TempDir()
	node := source.Nodes[0]
	send(t, source, sample(10))
	play(t, node.Server, "SWAPDB 0 9", "SET b zero", "SELECT 3", "SET b three", "SET own three")
	want := held(t, source)
	start(t, "backup", node.Addr(), dir).succeeds(t, fmt.Sprintf("Backed up %d keys", len(want)))

	few := rig.Run(t, rig.Options{Masters: 1, Args: append([]string{"--cluster-databases", "4"}, debug...)})
	start(t, "restore", dir, few.Nodes[0].Addr(), "--dry-run").refuses(t, "has no database 9")
	start(t, "restore", dir, few.Nodes[0].Addr()).refuses(t, "has no database 9")
	wantSame(t, map[string]string{}, held(t, few))
	start(t, "restore", dir, few.Nodes[0].Addr(), "--match", "b").succeeds(t, "Restored 2 keys")

	c := cluster(t, 2, 0)
	address := c.Nodes[0].Addr()
	owner, _ := c.MustShard(t, "b")
	play(t, owner.Server, "SELECT 3", "SET b mine")
	start(t, "restore", dir, address).refuses(t, "already holds 1 key")
	start(t, "restore", dir, address, "--merge", "--dry-run").succeeds(t, fmt.Sprintf("Would add %d keys", len(want)-1))
	start(t, "restore", dir, address, "--merge").succeeds(t, `Differs: "b" in database 3`)
	start(t, "restore", dir, address, "--replace", "--match", "b").succeeds(t, "Restored 2 keys")
	wantSame(t, want, held(t, c))
	for _, n := range c.Nodes {
		n.Must(t, "FLUSHALL")
	}
	start(t, "restore", dir, address).succeeds(t, fmt.Sprintf("Restored %d keys", len(want)))
	wantSame(t, want, held(t, c))
}

func TestOneNameInTwoDatabasesIsNoDuplicate(t *testing.T) {
	t.Parallel()
	dir, c := t.TempDir(), cluster(t, 1, 0)
	s := proc.Run(t, proc.Options{Dir: dir})
	saveIn := func(db, name string) {
		play(t, s, "FLUSHALL", "SELECT "+db, "SET k v", "SAVE")
		rig.Check(t, os.Rename(filepath.Join(dir, "dump.rdb"), filepath.Join(dir, name)))
	}
	saveIn("1", "a.rdb")
	saveIn("2", "b.rdb")
	start(t, "restore", dir, c.Nodes[0].Addr(), "--dry-run").succeeds(t, "Would restore 2 keys")
	saveIn("2", "c.rdb")
	start(t, "restore", dir, c.Nodes[0].Addr()).refuses(t, `"k" in database 2 is in both`)
}

func TestExpiringFieldsGoToEitherPeerAndComeBack(t *testing.T) {
	t.Parallel()
	c := cluster(t, 1, 0)
	node := c.Nodes[0]
	node.Must(t, "EVAL", `for i = 1, 3000 do
		redis.call('HSET', KEYS[1], i, string.rep('v', 50))
		if i % 3 > 0 then redis.call('HEXPIRE', KEYS[1], 5000 + i, 'FIELDS', 1, i) end
	end`, "1", "large")
	play(t, node.Server, "SELECT 2", "HSET small a 1 b 2", "HEXPIRE small 5000 FIELDS 1 a")
	want := held(t, c)
	start(t, "backup", node.Addr(), t.TempDir(), "--rdb-format", "other").refuses(t, "redis or valkey")
	var dir string
	for peer, options := range map[proc.Program][]string{proc.Redis: nil, proc.Valkey: {"--rdb-format", "valkey"}} {
		dir = t.TempDir()
		start(t, append([]string{"backup", node.Addr(), dir}, options...)...).succeeds(t, "Backed up 2 keys")
		s := proc.Run(t, proc.Options{Program: peer, Dir: dir, Args: append([]string{"--dbfilename", filepath.Base(shardFiles(dir)[0])}, debug...)})
		wantSame(t, want, contents.Of(t, s))
		node.Must(t, "FLUSHALL")
		start(t, "restore", dir, node.Addr()).succeeds(t, "Restored 2 keys")
		wantSame(t, want, held(t, c))
	}
	play(t, node.Server, "SELECT 2", "HEXPIRE small 9000 FIELDS 1 a")
	start(t, "restore", dir, node.Addr(), "--merge").succeeds(t, "2 with the same value")
}
