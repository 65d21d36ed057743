package server

import (
	"bufio"
	"net/netip"
	"strings"
	"testing"
	"time"

	"shoal/internal/config"
	"shoal/internal/engine/clients"
	"shoal/internal/wire/resp"
	"shoal/internal/wire/spool"
)

func (f fixture) onlyClient() *clients.Client {
	f.t.Helper()
	f.await("the client is known", func() bool { return f.Clients.Len() == 1 })
	return f.Clients.All()[0]
}

func TestPushesReachIdleAndBlockedClients(t *testing.T) {
	f := serve(t, nil)
	p := f.dial("ECHO a\r\n").expect("$1\r\na\r\n")
	client := f.onlyClient()
	client.Push([]byte("+two\r\n"), []byte("+three\r\n"))
	p.expect("+two\r\n").send("TAKE q 0\r\n")
	f.await("it blocks", func() bool { return f.Clients.Blocked() == 1 })
	client.Push([]byte("+meanwhile\r\n"), nil)
	p.expect("+meanwhile\r\n")
	f.dial("PUT q x\r\n")
	p.expect("+x\r\n")
}

func TestPushesComeOnlyBetweenWholeReplies(t *testing.T) {
	f := serve(t, nil)
	p := f.dial("ECHO a\r\n").expect("$1\r\na\r\n")
	client := f.onlyClient()
	const rounds = 2000
	go p.send(strings.Repeat("MULTI\r\nREAD a\r\nREAD a\r\nEXEC\r\n", rounds))
	lines := bufio.NewScanner(p)
	for replies, pushes := 0, 0; replies < rounds || pushes < rounds; {
		if !lines.Scan() {
			t.Fatalf("after %d replies and %d pushes: %v", replies, pushes, lines.Err())
		}
		switch lines.Text() {
		case "+push":
			pushes++
		case "*2":
			if !lines.Scan() || lines.Text() != "+" || !lines.Scan() || lines.Text() != "+" {
				t.Fatalf("found %q inside a reply", lines.Text())
			}
			replies++
			client.Push([]byte("+push\r\n"), nil)
		}
	}
}

func TestAClientThatReadsNoPushesIsCutOff(t *testing.T) {
	f := serve(t, func(s *config.Settings) {
		s.ClientOutputBufferLimit.PubSub = config.OutputLimit{Hard: 1 << 20, SoftFor: time.Hour}
	})
	f.dial("ECHO a\r\n").expect("$1\r\na\r\n")
	client, message := f.onlyClient(), make([]byte, 256<<10)
	f.await("the client is cut off", func() bool {
		client.Push(message, nil)
		return f.Stats.OutputCutoff.Load() == 1
	})
}

func TestPushesAreBoundedWhileTheLoopCannotSendThem(t *testing.T) {
	const hard = 2 << 20
	f := serve(t, func(s *config.Settings) { s.ClientOutputBufferLimit.PubSub = config.OutputLimit{Hard: hard} })
	client, message := f.Connect(netip.AddrPort{}, netip.AddrPort{}, func() {}), make([]byte, hard/8)
	client.OnPush(func() {})
	for range 100 {
		client.Push(message, nil)
	}
	if size, overflowed := client.Pushes(); size != hard || !overflowed || client.TakePushes(new(resp.Writer), new(spool.Queue), false) != 0 {
		t.Errorf("%d bytes wait, overflowed: %v", size, overflowed)
	}
}
