package persistence_test

import (
	"syscall"
	"testing"

	"shoal/e2e/internal/fault"
	"shoal/e2e/internal/proc"
	"shoal/e2e/internal/rig"
)

// strike does harm to a server's disk until undo, or the end of the test.
func strike(t *testing.T, s *proc.Server, harm func(*proc.Server) (func() error, error)) (undo func() error) {
	t.Helper()
	proc.Tool(t, "strace")
	undo, err := harm(s)
	if err != nil {
		proc.Missing(t, err.Error())
	}
	t.Cleanup(func() { rig.Check(t, undo()) })
	return undo
}

// send runs a command in the background.
func send(s *proc.Server, args ...string) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := s.Call(args...)
		done <- err
	}()
	return done
}

func TestHungWriteHangsOnlyItsReplies(t *testing.T) {
	t.Parallel()
	// With one loop, every connection is on the one that made the write.
	s := run(t, proc.Shoal, "--io-threads", "1", "--cluster-node-timeout", "500")
	replica := run(t, proc.Shoal, "--replicaof", s.Host, port(s))
	replica.AwaitInfo(t, "master_link_status", "up")
	s.Must(t, "SET", "old", "1")
	undo := strike(t, s, fault.HangWrites)
	held := send(s, "SET", "new", "1")
	s.AwaitInfo(t, "disk_state", "hung")
	s.AwaitLog(t, "the disk is hung")
	replica.AwaitInfo(t, "db0", "keys=2,expires=0,avg_ttl=0,subexpiry=0,keys_with_volatile_items=0")
	s.Must(t, "GET", "old")
	s.Must(t, "CONFIG", "SET", "appendfsync", "always")
	if len(held) > 0 {
		t.Fatalf("a write that the file lacks was answered: %v", <-held)
	}

	rig.Check(t, undo())
	rig.Check(t, <-held)
	s.AwaitInfo(t, "disk_state", "sound")
	want := digest(t, s)
	rig.Check(t, s.Restart())
	wantDigest(t, s, want)
}

func TestHungDiskDoesNotKeepANodeFromStopping(t *testing.T) {
	t.Parallel()
	s := run(t, proc.Shoal, "--shutdown-timeout", "1", "--cluster-node-timeout", "500")
	undo := strike(t, s, fault.HangDisk)
	held := send(s, "SET", "key", "1")
	s.AwaitInfo(t, "disk_state", "hung")
	wantError(t, s, "ERR Errors trying to SHUTDOWN", "SHUTDOWN")
	rig.Check(t, s.Signal(syscall.SIGTERM))
	if <-held == nil {
		t.Error("a write that the file lacks was acknowledged")
	}
	// That is the last word of the process, which its tracer may keep from being reaped.
	s.AwaitLog(t, "stopping: the disk hangs")
	if rig.Check(t, undo()); s.Wait() == nil {
		t.Error("the server ended without an error")
	}
}
