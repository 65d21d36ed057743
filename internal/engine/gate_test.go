package engine_test

import (
	"testing"

	"shoal/internal/engine/enginetest"
	"shoal/internal/replication/replog"
)

func TestATimedOutWaitPassesTheGate(t *testing.T) {
	e, c := start(t)
	defer e.Log.NewReader().Close()
	e.Gate.Abandon() // so that the era is not the zero one
	hold := e.Gate.Hold(0)
	play(t, c, "PUT k x -> +OK")
	hold.Advance(e.Log.End())
	play(t, c, "TAKE k 0 -> +x")

	// The null says that the key is gone, which a failover could still undo.
	_, task := enginetest.NewClient(e).Start("TAKE", "k", "1")
	if !task.Run() || string(task.Reply.Buf) != "*-1\r\n" {
		t.Fatalf("got %q, want a null", task.Reply.Buf)
	}
	if e.Gate.Check(task.Ticket) != replog.Held {
		t.Fatal("the null was not held for the write that emptied the key")
	}
	if hold.Advance(e.Log.End()); e.Gate.Check(task.Ticket) != replog.Passed {
		t.Fatal("the null did not pass with that write")
	}
}
