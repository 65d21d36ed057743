package command_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"shoal/internal/command"
	"shoal/internal/command/commandtest"
	"shoal/internal/command/stringcmd"
	"shoal/internal/resp"
)

// BenchmarkRequestPath parses and runs batches of 16 requests on 2M keys, as a loop does.
func BenchmarkRequestPath(b *testing.B) {
	const keys, pipeline = 2_000_000, 16
	e := commandtest.NewEngine(b, stringcmd.Commands()...)
	client, worker, parser := commandtest.NewClient(e).Client, e.NewWorker(), resp.Parser{MaxBulk: 100}
	var batch [pipeline]command.Request
	var args [][]byte
	var out resp.Writer
	run := func(input []byte) []byte {
		args, out.Buf = args[:0], out.Buf[:0]
		for i := range batch {
			var length int
			start := len(args)
			args, length, _ = parser.Parse(input, args)
			batch[i].Args, input = args[start:], input[length:]
		}
		worker.Begin()
		worker.Prepare(batch[:])
		for i := range batch {
			worker.Run(client, &batch[i], &out)
		}
		worker.Finish()
		return input
	}
	for _, format := range []string{"SET key:%012[1]d %064[1]d", "GET key:%012d"} {
		var input []byte
		for _, key := range rand.Perm(keys) {
			input = append(input, encode(fmt.Sprintf(format, key))...)
		}
		for rest := input; len(rest) > 0; {
			rest = run(rest)
		}
		b.Run(format[:3], func(b *testing.B) {
			for rest, n := input, 0; n < b.N; n += pipeline {
				if rest = run(rest); len(rest) == 0 {
					rest = input
				}
			}
		})
	}
}
