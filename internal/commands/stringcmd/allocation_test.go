package stringcmd

import (
	"bytes"
	"net/netip"
	"testing"

	"shoal/internal/engine"
	"shoal/internal/engine/enginetest"
	"shoal/internal/wire/resp"
)

func TestCommonCommandsAllocateNothing(t *testing.T) {
	e := enginetest.NewEngine(t, Commands()...)
	client := e.Connect(netip.AddrPort{}, netip.AddrPort{}, func() {})
	worker := e.NewWorker()
	var reply resp.Writer
	for _, line := range []string{"SET k v", "SET k v XX EX 1000", "GET k", "GET missing", "INCR n", "MSET a 1 b 2", "MGET a b missing"} {
		args, batch := bytes.Fields([]byte(line)), make([]engine.Request, 1)
		allocations := testing.AllocsPerRun(100, func() {
			batch[0] = engine.Request{Args: args}
			reply.Rewind(0)
			worker.Begin()
			worker.Prepare(batch)
			worker.Run(client, &batch[0], &reply)
			worker.Finish()
		})
		if len(reply.Buf) == 0 || reply.Buf[0] == '-' || allocations != 0 {
			t.Errorf("%s replies %q, with %v allocations", line, reply.Buf, allocations)
		}
	}
}
