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

func TestALentValueIsSentAsItWasRead(t *testing.T) {
	f := serve(t, nil)
	f.Log.KeepBacklog(true)
	p, writer := f.dial(""), f.dial("")
	for _, size := range []int{300 << 10, 6 << 20} { // The socket takes only part of the second.
		text := strings.Repeat("01234567", size/8)
		put, reply := string(resp.AppendCommand(nil, "PUT", "key", text)), fmt.Sprintf("$%d\r\n%s\r\n", size, text)
		writer.send(put).expect("+OK\r\n")
		p.send("ECHO a\r\nFETCH key\r\n").expect("$1\r\na\r\n" + reply)
		p.send("FETCH key\r\nFETCH key\r\nECHO b\r\n").expect(reply + reply + "$1\r\nb\r\n")

		// Neither a client that does not read nor a closed gate keeps the key from its writers.
		for _, held := range []bool{false, true} {
			replica, reads := f.Gate.Hold(f.Log.End()), f.Stats.Hits.Load()
			if !held {
				replica.Release()
			}
			changes := f.Changes()
			writer.send(put)
			f.await("it is written", func() bool { return f.Changes() == changes+1 })
			p.send("FETCH key\r\n")
			f.await("it is read", func() bool { return f.Stats.Hits.Load() == reads+1 })
			writer.send("PUT key small\r\n")
			f.await("it is replaced", func() bool { return f.Changes() == changes+2 })
			replica.Release()
			writer.expect("+OK\r\n+OK\r\n")
			p.expect(reply)
		}
	}
}

func TestALentValueWaitsAtTheGate(t *testing.T) {
	f := serve(t, nil)
	f.Log.KeepBacklog(true)
	replica := f.Gate.Hold(0)
	f.dial(string(resp.AppendCommand(nil, "PUT", "key", strings.Repeat("x", 300<<10))))
	f.await("it is written", func() bool { return f.Changes() == 1 })
	reader := f.dial("FETCH key\r\n")
	f.await("it is read", func() bool { return f.Stats.Hits.Load() == 1 })
	f.Gate.Abandon()
	replica.Release()
	reader.expectClosed()
}

func TestAHugeRequestGetsItsArenaBufferOnlyAsItArrives(t *testing.T) {
	f := serve(t, nil)
	request := string(resp.AppendCommand(nil, "PUT", "key", strings.Repeat("x", maxArenaBuffers)))
	const early = maxArenaBuffers / hugeProof / 2
	p := f.dial(request[:early])
	f.await("that much is read", func() bool { return f.Stats.BytesIn.Load() == early })
	if blocks := f.Keyspace.Memory().Blocks; blocks > 0 {
		t.Errorf("the arena has given %d bytes", blocks)
	}
	p.send(request[early : 4*early])
	f.await("it has an arena buffer", func() bool { return f.Keyspace.Memory().Blocks > maxArenaBuffers })
	p.send(request[4*early:] + "TAKE other 1\r\nFETCH key\r\n").expect("+OK\r\n*-1\r\n" + request[strings.LastIndex(request, "$"):])
}
