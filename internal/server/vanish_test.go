package server

import (
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"shoal/internal/wire/resp"
)

func TestClientsMayVanishAtAnyPoint(t *testing.T) {
	f := serve(t, nil)
	put := string(resp.AppendCommand(nil, "PUT", "big", strings.Repeat("x", 200<<10)))
	f.dial(put).expect("+OK\r\n")
	steps := []string{"ECHO a\r\n", "MIRROR\r\n", "TAKE q 0\r\n", "MULTI\r\n", put, put[:100<<10], strings.Repeat("READ big\r\n", 40)}
	random, message := rand.New(rand.NewPCG(1, 2)), make([]byte, 100<<10)
	for range 200 {
		p := f.dial(steps[random.IntN(len(steps))] + steps[random.IntN(len(steps))])
		if all := f.Clients.All(); len(all) > 1 {
			all[len(all)-1].Push(message, nil)
		}
		if tcp, ok := p.halfCloser.(*net.TCPConn); ok {
			_ = tcp.SetLinger(0) // a reset
		}
		_ = p.Close()
	}
	f.dial("ECHO a\r\n").expect("$1\r\na\r\n")
	f.await("nothing is left of them", func() bool { return f.Clients.Len() == 2 && f.Memory.Clients.Load() == 0 })
}

func TestSharedMessagesKeepTheirPlaceAmongReplies(t *testing.T) {
	f := serve(t, nil)
	big := strings.Repeat("x", 300<<10)
	p := f.dial(string(resp.AppendCommand(nil, "PUT", "big", big))).expect("+OK\r\n")
	client := f.onlyClient()
	var want strings.Builder
	for round := range 30 {
		for _, message := range []string{"+small\r\n", "+" + strings.Repeat("y", round<<13) + "\r\n", "+last\r\n"} {
			client.Push([]byte(message), nil)
			want.WriteString(message)
		}
		before := f.Stats.Commands.Load()
		p.send("READ big\r\nECHO a\r\n")
		want.WriteString("+" + big + "\r\n$1\r\na\r\n")
		f.await("they have run", func() bool { return f.Stats.Commands.Load() >= before+2 })
	}
	p.expect(want.String())
	f.await("its memory is given back", func() bool { return f.Memory.Clients.Load() == 0 })
}
