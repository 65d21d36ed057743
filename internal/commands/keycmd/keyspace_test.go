package keycmd

import (
	"testing"

	"shoal/internal/engine/enginetest"
	"shoal/slots"
)

func TestRandomKeyLeavesTheLoopOnlyToWait(t *testing.T) {
	e := enginetest.NewEngine(t, append(enginetest.Toys(), Commands()...)...)
	c := enginetest.NewClient(e)
	if reply := c.Do("RANDOMKEY"); reply != "$-1\r\n" {
		t.Errorf("with no keys, the reply is %q", reply)
	}
	c.Do("PUT", "key", "value")
	const want = "$3\r\nkey\r\n"
	if reply, task := c.Start("RANDOMKEY"); reply != want || task != nil {
		t.Errorf("the reply is %q, and the task %v", reply, task)
	}

	holder := e.Keyspace.NewTx()
	holder.Lock(slots.Of([]byte("key")))
	reply, task := c.Start("RANDOMKEY")
	if holder.Unlock(); reply != "" || task == nil {
		t.Fatalf("with the slot locked, the reply is %q, and the task %v", reply, task)
	}
	if task.Run(); string(task.Reply.Buf) != want {
		t.Errorf("the task replies %q", task.Reply.Buf)
	}
}
