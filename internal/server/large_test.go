package server

import (
	"fmt"
	"strings"
	"testing"

	"shoal/internal/resp"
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
