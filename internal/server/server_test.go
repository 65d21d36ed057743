package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"shoal/internal/config"
	"shoal/internal/engine"
	"shoal/internal/engine/enginetest"
	"shoal/internal/wire/certs"
	"shoal/internal/wire/resp"
	"shoal/internal/wire/transport"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type fixture struct {
	*engine.Engine
	t       *testing.T
	address string
	// connect reaches the server by the transport that the test is about.
	connect func() (net.Conn, error)
}

func serve(t *testing.T, change func(*config.Settings)) fixture {
	t.Helper()
	e := enginetest.NewEngine(t, append(enginetest.Toys(), &engine.Spec{
		Name: "MIRROR", Arity: 1, Run: func(c *engine.Call) error {
			c.TakeOver(func(conn net.Conn, unread []byte) {
				_ = conn.RemoteAddr().String() // a successor may ask
				_, _ = io.Copy(conn, io.MultiReader(bytes.NewReader(unread), conn))
			})
			return nil
		},
	})...)
	// Another process may take the port between the two binds.
	for range 20 {
		probe, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		e.Settings.Record(func(s *config.Settings) {
			if s.Port, s.IOThreads = int(netip.MustParseAddrPort(probe.Addr().String()).Port()), 2; change != nil {
				change(s)
			}
		})
		_ = probe.Close()
		connect, logger := chooseTransport(t, e.Settings), slog.New(slog.DiscardHandler)
		certificates, err := certs.Open(e.Settings, logger)
		if err != nil {
			t.Fatal(err)
		}
		if s, err := Listen(e, certificates, logger); err == nil {
			t.Cleanup(s.Close)
			if err := s.Serve(); err != nil {
				t.Fatal(err)
			}
			return fixture{e, t, probe.Addr().String(), connect}
		}
	}
	t.Fatal("no free port")
	return fixture{}
}

func (f fixture) await(what string, holds func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatal("timed out waiting until", what)
		}
	}
}

type peer struct {
	halfCloser
	t *testing.T
}

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

func (f fixture) dial(first string) peer {
	f.t.Helper()
	conn, err := f.connect()
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
	return peer{conn.(halfCloser), f.t}.send(first) //nolint:forcetypeassert // every transport is one
}

// send ignores errors, since the server may have closed the connection on purpose.
func (p peer) send(text string) peer {
	_, _ = io.WriteString(p, text)
	return p
}

func (p peer) expect(want string) peer {
	p.t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(p, got); err != nil || string(got) != want {
		p.t.Errorf("got %.80q and %v, want %.80q", got[:n], err, want)
	}
	return p
}

func (p peer) expectClosed() {
	p.t.Helper()
	if rest, err := io.ReadAll(p); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Errorf("got %.80q and %v, want a closed connection", rest, err)
	}
}

// Clients write everything before they read, with values around the buffer
// sizes and commands that park in the middle of a batch.
func TestPipelinesKeepTheirOrder(t *testing.T) {
	f := serve(t, nil)
	var clients sync.WaitGroup
	for client := range 8 {
		var requests []byte
		var replies strings.Builder
		key := "{shared}" + strconv.Itoa(client)
		for i := range 3000 {
			text := strconv.Itoa(i)
			if i%300 == client {
				text = strings.Repeat("x", i*100)
				requests = resp.AppendCommand(requests, "TAKE", "never", "1")
				replies.WriteString("*-1\r\n")
			}
			requests = resp.AppendCommand(resp.AppendCommand(requests, "PUT", key, text), "READ", key)
			fmt.Fprintf(&replies, "+OK\r\n+%s\r\n", text)
		}
		p := f.dial("")
		clients.Go(func() {
			p.send(string(requests))
			p.expect(replies.String())
		})
	}
	clients.Wait()
}

func TestAProtocolErrorClosesOnlyItsConnection(t *testing.T) {
	f := serve(t, nil)
	other := f.dial("ECHO a\r\n").expect("$1\r\na\r\n")
	f.dial("PUT a 1\r\n*1\r\n$-2\r\nPUT a 2\r\n").expect("+OK\r\n-ERR Protocol error: invalid bulk length\r\n").expectClosed()
	other.send("READ a\r\n").expect("+1\r\n")
}

func TestRepliesWaitAtTheGate(t *testing.T) {
	f := serve(t, nil)
	f.Log.KeepBacklog(true)
	replica := f.Gate.Hold(0)
	first := f.dial("PUT a 1\r\nECHO b\r\n")
	_ = first.CloseWrite()
	f.await("the first write is logged", func() bool { return f.Changes() == 1 })
	firstEnd := f.Log.End()
	second := f.dial("PUT c 1\r\n")
	f.await("the second write is logged", func() bool { return f.Changes() == 2 })
	reader := f.dial("READ c\r\n")
	f.await("the read has run", func() bool { return f.Stats.Hits.Load() == 1 })
	f.dial("READ d\r\n").expect("+\r\n")

	replica.Advance(firstEnd)
	first.expect("+OK\r\n$1\r\nb\r\n").expectClosed()
	f.Gate.Abandon()
	replica.Release()
	second.expectClosed()
	reader.expectClosed()
}

func TestABlockedClientThatLeavesTakesNothing(t *testing.T) {
	f := serve(t, nil)
	gone := f.dial("TAKE q 0\r\n")
	f.await("it blocks", func() bool { return f.Clients.Blocked() == 1 })
	_ = gone.Close()
	f.await("it is forgotten", func() bool { return f.Clients.Blocked() == 0 && f.Clients.Len() == 0 })
	f.dial("PUT q a\r\nREAD q\r\n").expect("+OK\r\n+a\r\n")
}

func TestABlockedClientHearsOfEveryEndToItsWait(t *testing.T) {
	f := serve(t, nil)
	waiter := f.dial("ECHO a\r\n").expect("$1\r\na\r\n")
	client := f.onlyClient()
	for want, end := range map[string]func(){
		"+a\r\n":       func() { f.dial("PUT q a\r\n").expect("+OK\r\n") },
		"-stopped\r\n": func() { client.Unblock(engine.Error("stopped")) },
		"-UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)\r\n": func() {
			f.Control.SetRole(true, false)
		},
	} {
		waiter.send("TAKE q 0\r\nECHO next\r\n")
		f.await("it blocks", func() bool { return f.Clients.Blocked() == 1 })
		end()
		waiter.expect(want + "$4\r\nnext\r\n")
		f.Control.SetRole(false, false)
	}
}

func TestTakeOverAndKill(t *testing.T) {
	f := serve(t, nil)
	p := f.dial("PUT a 1\r\nMIRROR\r\nearly").expect("+OK\r\nearly").send("late").expect("late")
	f.Clients.All()[0].Kill()
	p.expectClosed()
	f.await("it is forgotten", func() bool { return f.Clients.Len() == 0 })
}

func TestLimits(t *testing.T) {
	t.Run("maxclients", func(t *testing.T) {
		f := serve(t, func(s *config.Settings) { s.MaxClients = 1 })
		f.dial("READ a\r\n").expect("+\r\n")
		f.dial("").expect("-ERR max number of clients reached\r\n").expectClosed()
	})
	t.Run("timeout", func(t *testing.T) {
		serve(t, func(s *config.Settings) { s.Timeout = time.Millisecond }).dial("").expectClosed()
	})
	t.Run("input", func(t *testing.T) {
		f := serve(t, func(s *config.Settings) { s.ClientQueryBufferLimit = 1 << 20 })
		f.dial("*1\r\n$9000000\r\n" + strings.Repeat("x", 2<<20)).expectClosed()
	})
	t.Run("output", func(t *testing.T) {
		f := serve(t, func(s *config.Settings) { s.ClientOutputBufferLimit.Normal.Hard = 1 << 20 })
		f.dial(string(resp.AppendCommand(nil, "PUT", "a", strings.Repeat("x", 100<<10))) + strings.Repeat("READ a\r\n", 500))
		f.await("the client is cut off", func() bool { return f.Stats.OutputCutoff.Load() == 1 })
	})
	t.Run("protected mode", func(t *testing.T) {
		settings, outsider := config.Defaults(), netip.MustParseAddr("192.0.2.1")
		s := newServer(nil, enginetest.NewEngine(t), nil)
		if s.refusal(settings, outsider) != transport.ProtectedMode || s.refusal(settings, netip.IPv6Loopback()) != "" {
			t.Error("protected mode does not tell loopback from the rest")
		}
		if s.engine.Users.RequirePassword("secret"); s.refusal(settings, outsider) != "" {
			t.Error("a password does not lift protected mode")
		}
	})
}
