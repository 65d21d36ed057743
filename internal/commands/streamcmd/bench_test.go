package streamcmd

import (
	"bytes"
	"testing"

	"shoal/internal/engine"
	"shoal/internal/engine/enginetest"
	"shoal/internal/wire/resp"
)

// repeater returns a function that runs a command again.
func repeater(tb testing.TB, line string) func() {
	e := enginetest.NewEngine(tb, Commands()...)
	client, worker := enginetest.NewClient(e), e.NewWorker()
	batch := []engine.Request{{Args: bytes.Fields([]byte(line))}}
	var reply resp.Writer
	worker.Begin()
	tb.Cleanup(worker.Finish)
	worker.Prepare(batch)
	return func() {
		reply.Rewind(0)
		if worker.Run(client.Session, &batch[0], &reply); reply.Buf[0] == '-' {
			tb.Fatalf("%s", reply.Buf)
		}
	}
}

func TestAddDoesNotAllocate(t *testing.T) {
	if n := testing.AllocsPerRun(1000, repeater(t, "XADD s MAXLEN ~ 500 * field value")); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkAdd(b *testing.B) {
	run := repeater(b, "XADD s * field value")
	for b.Loop() {
		run()
	}
}
