package zsetcmd

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strconv"
	"testing"

	"shoal/internal/engine"
	"shoal/internal/engine/enginetest"
	"shoal/internal/wire/resp"
)

func BenchmarkCommands(b *testing.B) {
	for _, size := range []int{10, 100, 100_000} {
		e := enginetest.NewEngine(b, Commands()...)
		client, worker := e.Connect(netip.AddrPort{}, netip.AddrPort{}, func() {}), e.NewWorker()
		var reply resp.Writer
		batch := make([]engine.Request, 1)
		run := func(args [][]byte) {
			batch[0] = engine.Request{Args: args}
			reply.Rewind(0)
			worker.Begin()
			worker.Prepare(batch)
			worker.Run(client, &batch[0], &reply)
			worker.Finish()
		}
		for i := range size {
			run(bytes.Fields(fmt.Appendf(nil, "ZADD k %d member:%d", i, i)))
		}
		b.Run(fmt.Sprint("ZADD/", size), func(b *testing.B) {
			args := bytes.Fields([]byte("ZADD k 0 member:0"))
			for b.Loop() {
				args[2] = strconv.AppendInt(args[2][:0], int64(rand.N(size)), 10)
				args[3] = strconv.AppendInt(args[3][:len("member:")], int64(rand.N(size)), 10)
				run(args)
			}
		})
		b.Run(fmt.Sprint("ZRANGE/", size), func(b *testing.B) {
			for args := bytes.Fields([]byte("ZRANGE k 0 99")); b.Loop(); {
				run(args)
			}
		})
	}
}
