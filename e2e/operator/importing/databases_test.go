package importing_test

import (
	"strconv"
	"strings"
	"testing"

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

func TestFollowsTheDatabasesOfASourceCluster(t *testing.T) {
	t.Parallel()
	source := rig.Run(t, rig.Options{Program: proc.Valkey, Args: append([]string{"--cluster-databases", "4"}, settings...)})
	target, address := cluster(t, 0)
	a, _ := source.MustShard(t, "a")
	b, _ := source.MustShard(t, "b")
	play(t, a.Server, "SELECT 2", "SET a flushed")
	play(t, b.Server, "SELECT 2", "SET b kept")
	r := start(t, a.Addr(), address).says(t, following)
	play(t, a.Server, "SET a moved", "MOVE a 3", "SELECT 2", "FLUSHDB")
	r.stop(t)
	wantSame(t, target, servers(source.Nodes)...)
}

func TestRefusesADatabaseThatTheTargetLacks(t *testing.T) {
	t.Parallel()
	source := standalone(t, proc.Redis, "--databases", "64")
	target, address := cluster(t, 0)
	play(t, target.Nodes[0].Server, "SELECT 9", "SET b mine")
	start(t, source.Addr(), address).ends(t, false, "already holds 1 keys")

	play(t, source, "SET k v", "SELECT 16", "SET k v")
	start(t, source.Addr(), address, "--replace").ends(t, false, "has no database 16")
	if keys := held(t, servers(target.Nodes)); len(keys) != 1 || keys["db9 b"] == "" {
		t.Fatalf("the target holds %v", keys)
	}
	source.Must(t, "SWAPDB", "15", "16")
	for db, write := range map[int][]string{20: {"SELECT 20", "SET k v"}, 21: {"COPY k other DB 21"}} {
		r := start(t, source.Addr(), address, "--replace").says(t, following)
		play(t, source, write...)
		r.ends(t, false, "has no database "+strconv.Itoa(db))
		play(t, source, "SELECT "+strconv.Itoa(db), "FLUSHDB")
	}
	start(t, source.Addr(), address, "--finish").ends(t, true, "keeps what had arrived")
	wantSame(t, target, source)
}
