package gossip

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"shoal/internal/base/ensure"
)

func awaitState(t *testing.T, c *Channel, id string, want State) {
	t.Helper()
	ensure.Eventually(t, "the link is "+want.String(), func() bool { return c.State(id) == want })
}

func inbox(t *testing.T, b *Bus, name string) <-chan []byte {
	messages := make(chan []byte)
	b.Open(name, Callbacks{Receive: func(_ Peer, m []byte) {
		select {
		case messages <- m:
		case <-t.Context().Done():
		}
	}})
	return messages
}

func next[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}

func TestMessagesArriveWholeAndInOrder(t *testing.T) {
	a := start(t, "a")
	got := inbox(t, a, "x")
	out := start(t, "b", knowing(a.Self())).Open("x", Callbacks{})

	messages := [][]byte{{}}
	for i := range 1000 {
		messages = append(messages, []byte(strconv.Itoa(i)))
	}
	messages = append(messages, bytes.Repeat([]byte{7}, maxMessage))
	for _, m := range messages {
		if !out.Send("a", m) {
			t.Fatal("Send refused a message")
		}
	}
	for i, want := range messages {
		if m := next(t, got); !bytes.Equal(m, want) {
			t.Fatalf("message %d is %.20q", i, m)
		}
	}
	if links := a.Links(); len(links) != 1 || links[0].Peer != "b" || links[0].Outgoing {
		t.Errorf("the receiver lists %v", links)
	}
	if links := out.bus.Links(); len(links) != 1 || links[0].Peer != "a" || !links[0].Outgoing {
		t.Errorf("the sender lists %v", links)
	}
	if out.Send("a", make([]byte, maxMessage+1)) {
		t.Error("Send took an oversized message")
	}
}

func TestOrderHoldsAcrossRedials(t *testing.T) {
	a := start(t, "a")
	got := inbox(t, a, "x")
	out := start(t, "b", knowing(a.Self())).Open("x", Callbacks{})
	sent, last := 0, -1
	for range 5 {
		// Leave a backlog on the old connection, and wait to hear from the new one.
		first := sent
		for last < first {
			for range 20 {
				out.Send("a", []byte(strconv.Itoa(sent)))
				sent++
			}
			n, _ := strconv.Atoi(string(next(t, got)))
			if n <= last {
				t.Fatalf("message %d came after %d", n, last)
			}
			last = n
		}
		out.drop("a")
	}
}

func TestStuckChannelIsBoundedAndDelaysNoOther(t *testing.T) {
	a := start(t, "a")
	inbox(t, a, "bulk")
	urgent := inbox(t, a, "urgent")
	b := start(t, "b", knowing(a.Self()))
	bulk, chunk := b.Open("bulk", Callbacks{}), make([]byte, 1<<20)
	for sent := 0; bulk.Send("a", chunk); sent += len(chunk) {
		if sent > 8*maxMessage {
			t.Fatal("the queue has no bound")
		}
	}
	b.Open("urgent", Callbacks{}).Send("a", []byte("vote"))
	if m := next(t, urgent); string(m) != "vote" {
		t.Errorf("got %q", m)
	}
}

func TestLinkReportsADeathAndFollowsTheRestart(t *testing.T) {
	a := start(t, "a")
	inbox(t, a, "x")
	b := start(t, "b", knowing(a.Self()))
	states := make(chan State, 100)
	out := b.Open("x", Callbacks{Changed: func(_ string, s State) { states <- s }})
	out.Watch("a")
	expect := func(want State) {
		t.Helper()
		if got := next(t, states); got != want {
			t.Fatalf("the link reported %q, want %q", got, want)
		}
	}
	expect(linkUp)
	a.Close()
	expect(linkReset)
	expect(linkRefused)

	start(t, "stranger", onPortOf(a.Self()))
	expect(linkReplaced)
	if got := b.Probe(t.Context(), "a"); got != linkReplaced {
		t.Errorf("the probe says %q", got)
	}

	got := inbox(t, start(t, "a", knowing(b.Self())), "x")
	awaitState(t, out, "a", linkUp)
	out.Send("a", []byte("again"))
	if m := next(t, got); string(m) != "again" {
		t.Errorf("got %q", m)
	}
}

func TestSilenceIsATimeout(t *testing.T) {
	// Like a frozen process, this listener completes connections and says nothing.
	l := listenTCP(t)
	frozen := Peer{ID: "a", Cluster: "one", Addr: addrPort(l.Addr())}
	b := start(t, "b", hasty, knowing(frozen))
	if got := b.Probe(t.Context(), "a"); got != linkTimedOut {
		t.Errorf("the probe says %q", got)
	}

	states := make(chan State, 100)
	b.Open("x", Callbacks{Changed: func(_ string, s State) { states <- s }}).Watch("a")
	var greeter sync.WaitGroup
	defer greeter.Wait()
	defer b.Close()
	defer l.Close()
	greeter.Go(func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			if h, err := readGreeting[hello](conn); err == nil && h.Channel == "x" {
				_ = writeGreeting(conn, welcome{From: frozen})
				_, _ = io.Copy(io.Discard, conn)
			}
			_ = conn.Close()
		}
	})
	for state := next(t, states); state != linkUp; state = next(t, states) {
		t.Logf("the link reported %q, as on a machine so busy that a handshake times out", state)
	}
	if got := next(t, states); got != linkTimedOut {
		t.Errorf("the link reported %q after falling silent", got)
	}
}

func TestUnknownNodeIsUnreachable(t *testing.T) {
	out := start(t, "b").Open("x", Callbacks{})
	out.Send("nobody", []byte("lost"))
	awaitState(t, out, "nobody", linkUnreachable)
	ensure.Eventually(t, "the message is dropped", func() bool {
		l := out.find("nobody")
		l.mu.Lock()
		defer l.mu.Unlock()
		return len(l.queue) == 0
	})
}

func TestCallReachesAnotherCluster(t *testing.T) {
	a := start(t, "a", func(c *Config) { c.Self.Cluster = "two" })
	b := start(t, "b")
	a.Handle("echo", func(_ context.Context, from Peer, request []byte) ([]byte, error) {
		return append(request, from.ID...), nil
	})
	a.Handle("fail", func(context.Context, Peer, []byte) ([]byte, error) { return nil, errors.New("slots overlap") })

	peer, reply, err := b.Call(t.Context(), a.Self().Addr, "echo", []byte("from "))
	if err != nil || peer != a.Self() || string(reply) != "from b" {
		t.Errorf("got %v, %q, %v", peer, reply, err)
	}
	for service, want := range map[string]string{"fail": "slots overlap", "absent": "not ready"} {
		if _, _, err := b.Call(t.Context(), a.Self().Addr, service, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", service, err, want)
		}
	}
	if len(a.Peers()) != 1 || len(b.Peers()) != 1 {
		t.Error("a call changed an address book")
	}
}

func TestAbandonedCallEndsItsHandler(t *testing.T) {
	a := start(t, "a")
	ctx, giveUp := context.WithCancel(t.Context())
	ended := make(chan struct{})
	a.Handle("wait", func(ctx context.Context, _ Peer, _ []byte) ([]byte, error) {
		giveUp()
		<-ctx.Done()
		close(ended)
		return nil, ctx.Err()
	})
	if _, _, err := start(t, "b").Call(ctx, a.Self().Addr, "wait", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	next(t, ended)
}

// Probe shakes hands with a node on a new connection, and returns the outcome.
// It takes no longer than Config.Timeout or than ctx allows.
func (b *Bus) Probe(ctx context.Context, id string) State {
	s, err := b.dialNode(ctx, hello{To: id})
	if err != nil {
		return stateAfter(err)
	}
	_ = s.Close()
	return linkUp
}

// Watch keeps a link to a node, dialling again whenever it breaks, until drop.
func (c *Channel) Watch(id string) { c.linkTo(id) }

// State returns the state of the link to a node, or zero if there is no link
// or its first attempt has not ended.
func (c *Channel) State(id string) State {
	if l := c.find(id); l != nil {
		return State(l.state.Load())
	}
	return 0
}

func TestIdleLinkClosesAndOpensForTheNextMessage(t *testing.T) {
	a := start(t, "a")
	got := inbox(t, a, "x")
	// A link notices that it is idle at a beat, and loses its messages if a handshake times out.
	b := start(t, "b", timingOut(8*time.Second), knowing(a.Self()))
	b.idleLinkLife = quick
	out := b.Open("x", Callbacks{})
	for _, text := range []string{"first", "second"} {
		out.Send("a", []byte(text))
		if m := next(t, got); string(m) != text {
			t.Fatalf("got %q, want %q", m, text)
		}
		awaitState(t, out, "a", linkIdle)
		ensure.Eventually(t, "both sides have hung up", func() bool { return len(a.Links())+len(b.Links()) == 0 })
	}
	out.Send("nobody", nil)
	awaitState(t, out, "nobody", linkIdle)
}
