package scripting_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"shoal/e2e/internal/move"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
	"shoal/e2e/internal/wire"
)

const (
	endless      = "while true do end"
	endlessWrite = "redis.call('set', KEYS[1], 'half') while true do end"
)

var soonBusy = []string{"--busy-reply-threshold", "20"}

// hang starts an endless request on a key, and returns once others are refused.
func hang(t *testing.T, s *proc.Server, verb, code, key string) *wire.Conn {
	t.Helper()
	conn := s.Connect(t)
	rig.Check(t, conn.Send(verb, code, "1", key))
	awaitBusy(t, s, key)
	return conn
}

func awaitBusy(t *testing.T, s *proc.Server, key string) {
	t.Helper()
	proc.Eventually(t, "BUSY", func() error {
		if reply, err := s.Do("GET", key); err != nil || !strings.HasPrefix(reply.Text, "BUSY") {
			return fmt.Errorf("GET gave %v, %w", reply, err)
		}
		return nil
	})
}

func endsWith(t *testing.T, conn *wire.Conn, want string) {
	t.Helper()
	if reply, err := conn.Receive(); err != nil || !strings.Contains(reply.Text, want) {
		t.Fatalf("the script gave %v, %v; want %q", reply, err, want)
	}
}

func exits(t *testing.T, s *proc.Server) {
	t.Helper()
	select {
	case <-s.Exited():
		rig.Check(t, s.Wait())
	case <-time.After(proc.Patience):
		t.Fatal("the server did not stop")
	}
}

func TestKillingScriptsAndFunctions(t *testing.T) {
	s := proc.Run(t, proc.Options{Args: soonBusy})
	conn := hang(t, s, "EVAL", "while true do pcall(function() "+endless+" end) end", "k")
	refuses(t, s, "BUSY", "FUNCTION", "KILL")
	s.Must(t, "SCRIPT", "KILL")
	endsWith(t, conn, "killed by user with SCRIPT KILL")

	s.Must(t, "FUNCTION", "LOAD", "#!lua name=l\nredis.register_function('spin', function() "+endless+" end)")
	conn = hang(t, s, "FCALL", "spin", "k")
	if got := s.Must(t, "FUNCTION", "STATS").Field("running_script").Field("name").Text; got != "spin" {
		t.Errorf("FUNCTION STATS names %q", got)
	}
	s.Must(t, "FUNCTION", "KILL")
	endsWith(t, conn, "killed by user")
}

func TestAKilledScriptLeavesNothingOfItsTransaction(t *testing.T) {
	s := proc.Run(t, proc.Options{Args: append([]string{"--appendonly", "yes", "--notify-keyspace-events", "KEA"}, soonBusy...)})
	s.Must(t, "SET", "k", "whole")
	listener, conn := s.Connect(t), s.Connect(t)
	_, err := listener.Call("PSUBSCRIBE", "*")
	rig.Check(t, err)
	_, err = conn.Pipeline([][]string{
		{"MULTI"}, {"SET", "before", "1"}, {"PUBLISH", "news", "queued"}, {"SELECT", "1"},
		{"EVAL", "redis.call('publish', 'news', 'scripted') redis.call('flushall') " + endlessWrite, "1", "k"}, {"CONFIG", "SET", "timeout", "77"},
	})
	rig.Check(t, err)
	rig.Check(t, conn.Send("EXEC"))
	awaitBusy(t, s, "k")
	s.Must(t, "SCRIPT", "KILL")
	endsWith(t, conn, "EXECABORT Transaction discarded because of: Script killed")

	rig.Check(t, conn.Send("GET", "k"))
	endsWith(t, conn, "whole")
	if got := s.Must(t, "CONFIG", "GET", "timeout").Field("timeout").Text; got == "77" {
		t.Error("the command after the script was run")
	}
	_, err = conn.Call("PUBLISH", "news", "later")
	rig.Check(t, err)
	if first, err := listener.Receive(); err != nil || first.Strings()[3] != "later" {
		t.Errorf("the first message was %v, %v", first, err)
	}
	rig.Check(t, s.Restart())
	if keys, value := s.Must(t, "INFO", "keyspace").Info(), s.Must(t, "GET", "k").Text; len(keys) != 1 || !strings.HasPrefix(keys["db0"], "keys=1,") || value != "whole" {
		t.Errorf("the log left %v, and %q in the key", keys, value)
	}
}

func TestAScriptsOwnErrorUndoesNothing(t *testing.T) {
	s := proc.Run(t, proc.Options{})
	refuses(t, s, "faulty", "EVAL", "redis.call('set', 'k', 'half') error('faulty')", "0")
	if got := s.Must(t, "GET", "k").Text; got != "half" {
		t.Errorf("the key holds %q", got)
	}
}

func TestAShutdownKeepsNoHalfOfAScript(t *testing.T) {
	s := proc.Run(t, proc.Options{Args: append([]string{"--save", "3600 1"}, soonBusy...)})
	for name, stop := range map[string]func() error{
		"SHUTDOWN": func() error { return s.Connect(t).Send("SHUTDOWN") },
		"SIGTERM":  func() error { return s.Signal(syscall.SIGTERM) },
	} {
		s.Must(t, "SET", "k", name)
		conn := hang(t, s, "EVAL", endlessWrite, "k")
		rig.Check(t, stop())
		exits(t, s)
		if reply, err := conn.Receive(); err == nil && !strings.HasPrefix(reply.Text, "TRYAGAIN") {
			t.Errorf("after %s the script was answered with %v", name, reply)
		}
		rig.Check(t, s.Restart())
		if got := s.Must(t, "GET", "k").Text; got != name {
			t.Errorf("after %s the key holds %q", name, got)
		}
	}
}

func TestAnEndlessScriptStopsOnlyItsSlot(t *testing.T) {
	c := rig.Run(t, rig.Options{Replicas: 1, Brisk: true, Args: soonBusy})
	master, replica := c.MustShard(t, "a")
	other, otherReplica := c.MustShard(t, "b")
	master.Must(t, "SET", "a", "whole")
	hang(t, master.Server, "EVAL", endlessWrite, "a")

	// Slots leave and arrive beside it, and another shard fails over, which takes longer than a lease.
	away := move.Move{Spelling: move.Valkey, Source: master, Target: other, First: rig.Slot("a") + 1, Last: rig.Slot("a") + 9}
	rig.Check(t, away.Run())
	rig.Check(t, move.Move{Spelling: move.Valkey, Source: other, Target: master, First: rig.Slot("b"), Last: rig.Slot("b")}.Run())
	rig.Check(t, other.Freeze())
	proc.Eventually(t, "the other shard's failover", func() error { return otherReplica.Expect("role", "master", "INFO") })
	proc.Eventually(t, "a write beside the script", func() error { _, err := master.Call("SET", "b", "1"); return err })
	master.Must(t, "FUNCTION", "LOAD", kit("beside").library())
	rig.Check(t, replica.Expect("role", "slave", "INFO"))
	refuses(t, master.Server, "BUSY", "GET", "a")

	rig.Check(t, master.Connect(t).Send("SHUTDOWN", "NOSAVE"))
	exits(t, master.Server)
	proc.Eventually(t, "the replica to serve the key as it was", func() error {
		if reply, err := replica.Call("GET", "a"); err != nil || reply.Text != "whole" {
			return fmt.Errorf("GET gave %v, %w", reply, err)
		}
		return nil
	})
}

func TestAMoveUndoesAScript(t *testing.T) {
	c := rig.Run(t, rig.Options{Args: soonBusy})
	source, _ := c.MustShard(t, "a")
	target, _ := c.MustShard(t, "b")
	source.Must(t, "SET", "a", "whole")
	conn := hang(t, source.Server, "EVAL", endlessWrite, "a")
	rig.Check(t, move.Move{Spelling: move.Valkey, Source: source, Target: target, First: rig.Slot("a"), Last: rig.Slot("a")}.Run())
	endsWith(t, conn, "TRYAGAIN")
	if got := target.Must(t, "GET", "a").Text; got != "whole" {
		t.Errorf("the key holds %q", got)
	}
}

// writeThroughAFailover runs a script that writes "late" over "before" and goes on
// while condition holds. It returns the value on which both nodes agree in the end.
func writeThroughAFailover(t *testing.T, condition string) (answered bool, value string) {
	t.Helper()
	c := rig.Run(t, rig.Options{Replicas: 1, Args: soonBusy})
	master, replica := c.MustShard(t, "a")
	master.Must(t, "SET", "a", "before")
	conn := hang(t, master.Server, "EVAL", "redis.call('set', KEYS[1], 'late') while "+condition+" do end", "a")
	rig.Check(t, c.Promote(replica))
	reply, err := conn.Receive()
	if answered = err == nil && reply.Err() == nil; err == nil && !answered && !strings.HasPrefix(reply.Text, "TRYAGAIN") {
		t.Errorf("the script gave %v", reply)
	}
	c.MustSettle(t)
	value = replica.Must(t, "GET", "a").Text
	replies, err := master.Connect(t).Pipeline([][]string{{"READONLY"}, {"GET", "a"}})
	if err != nil || replies[1].Text != value {
		t.Errorf("the new master holds %q, and the old one %v, %v", value, replies, err)
	}
	return answered, value
}

func TestAFailoverUndoesAScript(t *testing.T) {
	if answered, value := writeThroughAFailover(t, "true"); answered || value != "before" {
		t.Errorf("answered: %t; the key holds %q", answered, value)
	}
}

func TestAScriptThatOutlastsAFailoverIsNeitherAnsweredNorKept(t *testing.T) {
	answered, value := writeThroughAFailover(t, "redis.call('info', 'replication'):find('connected_slaves:1')")
	if answered || value != "before" {
		t.Errorf("answered: %t; the key holds %q", answered, value)
	}
}

// The topology changes a moment before the link to the replica closes, so this write may still reach it.
func TestAScriptThatEndsInAFailoverIsKeptIfAnswered(t *testing.T) {
	answered, value := writeThroughAFailover(t, "redis.call('cluster', 'nodes'):find('myself,master')")
	if value != "late" && (answered || value != "before") {
		t.Errorf("answered: %t; the key holds %q", answered, value)
	}
}
