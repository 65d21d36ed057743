package persistence_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

func TestBackgroundSaveHoldsTheDataAtItsReply(t *testing.T) {
	s := run(t, proc.Shoal, "--appendonly", "no")
	fill(t, s, "key:", 20000)
	want := digest(t, s)
	replies, err := s.Connect(t).Pipeline([][]string{{"BGSAVE"}, {"DEL", "key:1", "key:2"}, {"SET", "later", "1"}})
	if rig.Check(t, err); replies[0].Text != "Background saving started" {
		t.Fatalf("got %v", replies)
	}
	s.AwaitInfo(t, "rdb_bgsave_in_progress", "0")
	if info := s.Must(t, "INFO", "persistence").Info(); info["rdb_changes_since_last_save"] != "3" || info["rdb_last_save_time"] != s.Must(t, "LASTSAVE").Text {
		t.Errorf("got %v", info)
	}
	rig.Check(t, s.Restart())
	wantDigest(t, s, want)
}

func TestWaysToStop(t *testing.T) {
	for _, c := range []struct {
		rules, stop string
		kept        bool
	}{
		{"3600 1", "SIGTERM", true}, {"3600 1", "", true}, {"3600 1", "NOSAVE", false},
		{"", "SIGTERM", false}, {"", "NOW", false}, {"", "SAVE FORCE", true},
	} {
		s := run(t, proc.Shoal, "--appendonly", "no", "--save", c.rules)
		s.Must(t, "SET", "key", "1")
		if c.stop == "SIGTERM" {
			rig.Check(t, s.Terminate())
		} else {
			shutDown(t, s, strings.Fields(c.stop)...)
		}
		rig.Check(t, s.Restart())
		if kept := !s.Must(t, "GET", "key").Nil; kept != c.kept {
			t.Errorf("%+v: kept is %v", c, kept)
		}
	}
}

func TestShutdownThatCannotSaveKeepsServing(t *testing.T) {
	s := run(t, proc.Shoal)
	rig.Check(t, os.MkdirAll(filepath.Join(s.Dir, "dump.rdb", "in the way"), 0o700))
	wantError(t, s, "ERR", "SAVE")
	wantError(t, s, "ERR Errors trying to SHUTDOWN", "SHUTDOWN", "SAVE")
	wantError(t, s, "ERR No shutdown in progress", "SHUTDOWN", "ABORT")
	wantError(t, s, "ERR syntax error", "SHUTDOWN", "SAVE", "NOSAVE")
	s.Must(t, "SET", "key", "1")
	shutDown(t, s, "SAVE", "FORCE")
}

func TestAppendOnlyAtRunTime(t *testing.T) {
	s := run(t, proc.Shoal, "--appendonly", "no")
	fill(t, s, "before:", 1000)
	wantError(t, s, "ERR WAITAOF cannot be used", "WAITAOF", "1", "0", "0")
	s.Must(t, "CONFIG", "SET", "appendonly", "yes")
	replies, err := s.Connect(t).Pipeline([][]string{{"SET", "after", "1"}, {"WAITAOF", "1", "0", "0"}})
	if rig.Check(t, err); replies[1].String() != "*[:1 :0]" {
		t.Fatalf("got %v", replies)
	}
	want := digest(t, s)
	s.Args = append(s.Args, "--appendonly", "yes")
	rig.Check(t, s.Restart())
	wantDigest(t, s, want)
}

func TestDebugReloads(t *testing.T) {
	s := run(t, proc.Shoal)
	fill(t, s, "base:", 1000)
	s.Must(t, "BGREWRITEAOF")
	s.AwaitInfo(t, "aof_rewrite_in_progress", "0")
	fill(t, s, "increment:", 1000)
	want := digest(t, s)
	for _, subcommand := range []string{"RELOAD", "LOADAOF"} {
		s.Must(t, "DEBUG", subcommand)
		wantDigest(t, s, want)
	}
	rig.Check(t, s.Restart())
	wantDigest(t, s, want)
	wantError(t, proc.Run(t, proc.Options{}), "ERR DEBUG command not allowed", "DEBUG", "DIGEST")
}

func TestReplayDoesNotExpireKeysOnTheWay(t *testing.T) {
	s := run(t, proc.Shoal)
	_, err := s.Connect(t).Pipeline([][]string{
		{"MULTI"}, {"SET", "kept", "1", "PX", "1"}, {"INCR", "kept"}, {"PERSIST", "kept"}, {"SET", "gone", "1", "PX", "1"}, {"INCR", "gone"}, {"EXEC"},
	})
	rig.Check(t, err)
	rig.Check(t, s.Restart())
	if got := s.Must(t, "MGET", "kept", "gone").String(); got != `*["2" $nil]` {
		t.Errorf("got %s", got)
	}
}
