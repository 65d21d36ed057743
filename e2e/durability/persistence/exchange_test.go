package persistence_test

import (
	"os"
	"path/filepath"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

var peers = []proc.Program{proc.Valkey, proc.Redis}

func eachPeer(t *testing.T, test func(*testing.T, proc.Program)) {
	for _, peer := range peers {
		t.Run(string(peer), func(t *testing.T) { test(t, peer) })
	}
}

func TestInByReplicationThroughAKillAndOutBySnapshot(t *testing.T) {
	eachPeer(t, func(t *testing.T, peer proc.Program) {
		// A ping would take the replica past the offset that is awaited.
		source := run(t, peer, "--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "3600")
		fill(t, source, "synced:", 2000)
		shoal := run(t, proc.Shoal, "--replicaof", source.Host, port(source))
		shoal.AwaitInfo(t, "master_link_status", "up")
		writer := source.Connect(t)
		fill(t, source, "streamed:", 2000)
		_, err := writer.Call("SET", "last", "1")
		rig.Check(t, err)
		if reply, err := writer.Call("WAITAOF", "0", "1", "0"); err != nil {
			t.Fatal(reply, err)
		}

		shoal.Kill()
		fill(t, source, "missed:", 100)
		rig.Check(t, shoal.Restart())
		shoal.AwaitInfo(t, "master_link_status", "up")
		shoal.AwaitInfo(t, "master_repl_offset", source.Must(t, "INFO", "replication").Info()["master_repl_offset"])
		if stats := source.Must(t, "INFO", "stats").Info(); stats["sync_full"] != "1" || stats["sync_partial_ok"] != "1" {
			t.Errorf("%s full and %s partial syncs, want one of each", stats["sync_full"], stats["sync_partial_ok"])
		}
		shoal.Must(t, "REPLICAOF", "NO", "ONE")
		shutDown(t, shoal, "SAVE")
		check(t, string(peer)+"-check-rdb", filepath.Join(shoal.Dir, "dump.rdb"))
		check(t, string(peer)+"-check-aof", filepath.Join(shoal.Dir, "appendonlydir", "appendonly.aof.manifest"))

		for _, appendOnly := range []string{"no", "yes"} {
			target := prepare(t, peer, "--appendonly", appendOnly)
			copyFiles(t, shoal, target)
			rig.Check(t, target.Restart())
			wantDigest(t, target, digest(t, source))
		}
	})
}

func TestOneDirectoryGoesBackAndForth(t *testing.T) {
	eachPeer(t, func(t *testing.T, peer proc.Program) {
		for _, preamble := range []string{"yes", "no"} {
			other := run(t, peer, "--appendonly", "yes", "--aof-use-rdb-preamble", preamble, "--aof-timestamp-enabled", "yes")
			fill(t, other, "base:", 500)
			other.Must(t, "BGREWRITEAOF")
			other.AwaitInfo(t, "aof_rewrite_in_progress", "0")
			shoal := prepare(t, proc.Shoal)
			shoal.Dir = other.Dir
			for turn, from, to := 0, other, shoal; turn < 3; turn, from, to = turn+1, to, from {
				fill(t, from, "turn:"+string(rune('a'+turn)), 200)
				want := digest(t, from)
				shutDown(t, from)
				rig.Check(t, to.Restart())
				wantDigest(t, to, want)
			}
		}
	})
}

func TestSnapshotOfAPeerSeedsTheAppendOnlyFile(t *testing.T) {
	eachPeer(t, func(t *testing.T, peer proc.Program) {
		source, shoal := run(t, peer), prepare(t, proc.Shoal)
		fill(t, source, "key:", 2000)
		source.Must(t, "SAVE")
		copyFiles(t, source, shoal)
		rig.Check(t, shoal.Restart())
		rig.Check(t, os.Remove(filepath.Join(shoal.Dir, "dump.rdb")))
		rig.Check(t, shoal.Restart())
		wantDigest(t, shoal, digest(t, source))
	})
}

func TestADatabaseBeyondTheSettingStopsTheStartAndIsKept(t *testing.T) {
	for _, appendOnly := range []string{"no", "yes"} {
		source, shoal := run(t, proc.Valkey, "--appendonly", appendOnly, "--databases", "64"), prepare(t, proc.Shoal, "--save", "1 1")
		_, err := source.Connect(t).Pipeline([][]string{{"SELECT", "40"}, {"SET", "elsewhere", "1"}})
		rig.Check(t, err)
		want := digest(t, source)
		shutDown(t, source, "SAVE")
		copyFiles(t, source, shoal)
		refusesToStart(t, shoal, "database 40 has keys", "databases 41")
		shoal.Args = append(shoal.Args, "--databases", "41")
		rig.Check(t, shoal.Restart())
		wantDigest(t, shoal, want)
	}
}

// Each step leaves the log in database 3, and the next one writes there with no SELECT in the log.
func TestDatabasesGoBackAndForthThroughRewritesAndKills(t *testing.T) {
	eachPeer(t, func(t *testing.T, peer proc.Program) {
		shoal, other := run(t, proc.Shoal, "--appendonly", "yes"), prepare(t, peer, "--appendonly", "yes")
		other.Dir = shoal.Dir
		write := func(s *proc.Server, key string) {
			t.Helper()
			replies, err := s.Connect(t).Pipeline([][]string{
				{"SELECT", "3"}, {"RPUSH", key, "a"}, {"SET", "moved" + key, "1", "EX", "10000"}, {"MOVE", "moved" + key, "15"},
				{"MULTI"}, {"SELECT", "0"}, {"INCR", key}, {"SELECT", "7"}, {"SADD", key, "b"}, {"COPY", key, key, "DB", "8"}, {"EXEC"},
				{"SWAPDB", "8", "9"}, {"SELECT", "3"}, {"RPUSH", key, "c"},
			})
			rig.Check(t, err)
			for _, reply := range replies {
				rig.Check(t, reply.Err())
			}
		}
		handOver := func(from, to *proc.Server, stop func()) {
			t.Helper()
			want := digest(t, from)
			stop()
			rig.Check(t, to.Restart())
			wantDigest(t, to, want)
		}
		rewrite := func(s *proc.Server) {
			s.Must(t, "BGREWRITEAOF")
			s.AwaitInfo(t, "aof_rewrite_scheduled", "0")
			s.AwaitInfo(t, "aof_rewrite_in_progress", "0")
		}
		write(shoal, "first")
		rewrite(shoal)
		write(shoal, "rewritten")
		handOver(shoal, shoal, shoal.Kill)
		write(shoal, "killed")
		want := digest(t, shoal)
		for _, how := range []string{"RELOAD", "LOADAOF"} {
			shoal.Must(t, "DEBUG", how)
			wantDigest(t, shoal, want)
		}
		check(t, string(peer)+"-check-rdb", filepath.Join(shoal.Dir, "dump.rdb"))
		check(t, string(peer)+"-check-aof", filepath.Join(shoal.Dir, "appendonlydir", "appendonly.aof.manifest"))
		handOver(shoal, other, func() { shutDown(t, shoal) })
		write(other, "peer")
		handOver(other, shoal, func() { shutDown(t, other) })
		write(shoal, "back")
		handOver(shoal, other, func() { shutDown(t, shoal) })
		rewrite(other)
		write(other, "peer rewritten")
		handOver(other, shoal, func() { shutDown(t, other) })
	})
}
