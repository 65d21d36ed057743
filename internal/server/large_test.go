package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"shoal/internal/wire/resp"
)

func TestLargeValuesOfSeveralClientsStayApart(t *testing.T) {
	f := serve(t, nil)
	peers := []peer{f.dial(""), f.dial(""), f.dial("")}
	for _, size := range []int{60 << 10, 70 << 10, 130 << 10, 300 << 10, 1 << 20, 5 << 20, 200 << 10} {
		text := func(i int) string { return strings.Repeat(fmt.Sprintf("%d%07d", i, size), size/8) }
		for i, p := range peers {
			key := fmt.Sprint("key", i)
			// Each has more of its pipeline behind the value than the one before.
			p.send(string(resp.AppendCommand(nil, "PUT", key, text(i))) + strings.Repeat("PUT other value\r\n", i*i*100) + "READ " + key + "\r\n")
		}
		for i, p := range peers {
			p.expect(strings.Repeat("+OK\r\n", 1+i*i*100) + "+" + text(i) + "\r\n")
		}
	}
}

func TestALargeRequestThatEndsBadlyIsRefused(t *testing.T) {
	request := resp.AppendCommand(nil, "PUT", "key", strings.Repeat("x", 100<<10))
	request[len(request)-1] = 'x'
	serve(t, nil).dial(string(request)).expect("-ERR Protocol error: invalid CRLF in request\r\n").expectClosed()
}

func TestALargeRequestMayArriveInAnyPieces(t *testing.T) {
	f := serve(t, nil)
	p, other, text := f.dial(""), f.dial(""), strings.Repeat("0123456789", 30_000)
	for _, request := range [][]string{{"PUT", "key", text}, {"PUT", "key", text, "0", text}} {
		whole := resp.AppendCommand(nil, request...)
		for _, size := range []int{len(whole) - 1, len(text) + 30, 70 << 10, 5000} {
			for piece := range slices.Chunk(whole, size) {
				p.send(string(piece))
				other.send("ECHO round\r\n").expect("$5\r\nround\r\n") // time for the piece to be read
			}
			p.send("READ key\r\nPUT key small\r\n").expect("+OK\r\n+" + text + "\r\n+OK\r\n")
		}
	}
}

func TestAnAbandonedLargeRequestLeavesNoMemory(t *testing.T) {
	f := serve(t, nil)
	empty := f.Keyspace.Used()
	p := f.dial("*3\r\n$3\r\nPUT\r\n$3\r\nkey\r\n$1000000\r\nonly this")
	f.await("it has an arena buffer that is not counted", func() bool { return f.Keyspace.Memory().Blocks > 0 && f.Keyspace.Used() == empty })
	_ = p.Close()
	f.await("the arena buffer is freed", func() bool { return f.Keyspace.Memory().Blocks == 0 })
}
