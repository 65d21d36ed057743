package engine_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"shoal/internal/commands/stringcmd"
	"shoal/internal/engine"
	"shoal/internal/engine/enginetest"
	"shoal/internal/wire/resp"
)

const (
	benchKeys = 2_000_000
	// A round is as if eight connections had each sent a pipeline of 16.
	benchBatch, benchRound = 32, 128
)

// benchLoop parses and runs requests as an event loop does, without its sockets.
type benchLoop struct {
	client *engine.Session
	worker *engine.Worker
	parser resp.Parser
	batch  [benchBatch]engine.Request
	args   [][]byte
	out    resp.Writer
	_      [64]byte // another loop's may follow
}

// run runs about n requests, going round the input from its start.
func (l *benchLoop) run(input []byte, n int) {
	for rest := input; n > 0; n -= benchRound {
		l.worker.Begin()
		for range benchRound / benchBatch {
			l.args, l.out.Buf = l.args[:0], l.out.Buf[:0]
			for i := range l.batch {
				var length int
				start := len(l.args)
				l.args, length, _ = l.parser.Parse(rest, l.args)
				l.batch[i].Args, l.batch[i].Raw = l.args[start:], rest[:length]
				if rest = rest[length:]; len(rest) == 0 {
					rest = input
				}
			}
			l.worker.Prepare(l.batch[:])
			for i := range l.batch {
				l.worker.Run(l.client, &l.batch[i], &l.out)
			}
			l.worker.Ticket(l.client)
		}
		l.worker.Finish()
	}
}

// everyKey returns a request for each key, in random order. The key must come second.
func everyKey(args ...string) (input []byte) {
	for _, key := range rand.Perm(benchKeys) {
		args[1] = fmt.Sprintf("key:%012d", key)
		input = resp.AppendCommand(input, args...)
	}
	return input
}

// BenchmarkLoops runs the request path on one loop and on two, which share all
// keys. Its figure is the time by the clock over the requests of both. The log
// has a reader that takes each round's bytes and writes them nowhere.
// `scripts/bench loops` prints it.
func BenchmarkLoops(b *testing.B) {
	e := enginetest.NewEngine(b, stringcmd.Commands()...)
	var loops [2]*benchLoop
	var sets, gets [2][]byte
	for i := range loops {
		loops[i] = &benchLoop{client: enginetest.NewClient(e).Session, worker: e.NewWorker(), parser: resp.Parser{MaxBulk: 100}}
		sets[i], gets[i] = everyKey("SET", "", fmt.Sprintf("%064d", i)), everyKey("GET", "")
	}
	loops[0].run(sets[0], benchKeys)

	measure := func(name string, inputs [2][]byte) {
		for i, count := range []string{"one", "two"} {
			b.Run(name+"/"+count, func(b *testing.B) {
				var running sync.WaitGroup
				for j, loop := range loops[:i+1] {
					running.Go(func() { loop.run(inputs[j], b.N/(i+1)) })
				}
				running.Wait()
			})
		}
	}
	measure("GET", gets)
	measure("SET", sets)

	reader := e.Log.NewReader()
	defer reader.Close()
	defer e.Log.AddSink(func() { reader.SkipTo(e.Log.End()) })()
	measure("LoggedSET", sets)
}
