package server

import (
	"io"
	"strings"
	"testing"
	"time"

	"shoal/internal/config"
	"shoal/internal/wire/resp"
)

func TestTheLargestClientsGiveWayUnderACap(t *testing.T) {
	big := strings.Repeat("x", 256<<10)
	for name, requests := range map[string]string{
		"never reads":          strings.Repeat("READ big\r\n", 200),
		"sends a huge request": "*1\r\n$400000000\r\n" + strings.Repeat(big, 40),
		"queues without end":   "MULTI\r\n" + strings.Repeat(string(resp.AppendCommand(nil, "PUT", "a", big[:1000])), 10_000),
	} {
		t.Run(name, func(t *testing.T) {
			f := serve(t, nil)
			if err := f.Settings.Set(config.Pair{Name: "maxmemory-clients", Value: "4mb"}); err != nil {
				t.Fatal(err)
			}
			polite := f.dial(string(resp.AppendCommand(nil, "PUT", "big", big))).expect("+OK\r\n")
			const rude = 4
			for range rude {
				f.dial(requests)
			}
			f.await("they are cut off", func() bool { return f.Stats.EvictedClients.Load() == rude })
			polite.send("READ big\r\n").expect("+" + big + "\r\n")
			_ = polite.Close()
			f.await("all are forgotten", func() bool { return f.Clients.Len() == 0 })
		})
	}
}

func TestAClientThatTricklesARequestCountsAsIdle(t *testing.T) {
	f := serve(t, func(s *config.Settings) { s.Timeout = 100 * time.Millisecond })
	p := f.dial("*1\r\n$400000000\r\n")
	f.await("it is cut off", func() bool {
		time.Sleep(20 * time.Millisecond)
		_, err := io.WriteString(p, "x")
		return err != nil
	})
	f.await("it is forgotten", func() bool { return f.Clients.Len() == 0 })
}
