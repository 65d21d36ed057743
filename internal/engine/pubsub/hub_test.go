package pubsub

import (
	"bytes"
	"context"
	"os"
	"strings"
	"sync"
	"testing"

	"shoal/internal/replication/replog"
	"shoal/internal/wire/spool"
)

// ear passes on the last line of each push.
type ear chan string

func (e ear) Share(resp2, _ *spool.Message) {
	lines := strings.Fields(string(resp2.Bytes))
	e <- lines[len(lines)-1]
}

func (e ear) expect(t *testing.T, payloads ...string) {
	t.Helper()
	for _, want := range payloads {
		if got := <-e; got != want {
			t.Fatalf("heard %q, want %q", got, want)
		}
	}
	if len(e) > 0 {
		t.Fatalf("also heard %q", <-e)
	}
}

func listen(t *testing.T, gate *replog.Gate, kind Kind) (*Hub, ear) {
	t.Helper()
	h, e := NewHub(gate), make(ear, 16)
	h.Subscribe(new(Subscriber), e, kind, "news")
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { h.Run(ctx) })
	t.Cleanup(func() {
		cancel()
		running.Wait()
	})
	return h, e
}

func news(payload string) []Message {
	return []Message{{Channel: []byte("news"), Payload: []byte(payload)}}
}

func TestHeldMessagesKeepTheirPublishersOrder(t *testing.T) {
	var gate replog.Gate
	var a, b Publisher
	hold := gate.Hold(0)
	h, e := listen(t, &gate, Channel)
	h.Post(&a, replog.Ticket{After: 10}, outbox(news("a1")))
	h.Post(&a, replog.Ticket{}, outbox(news("a2")))
	h.Post(&b, replog.Ticket{}, outbox(news("b1")))
	e.expect(t, "b1")
	hold.Advance(10)
	e.expect(t, "a1", "a2")
}

func TestAMessageFollowsThoseThatHavePassed(t *testing.T) {
	var gate replog.Gate
	hold, h, e := gate.Hold(0), NewHub(&gate), make(ear, 2)
	h.Subscribe(new(Subscriber), e, Channel, "news")
	h.Post(new(Publisher), replog.Ticket{After: 10}, outbox(news("cause")))
	hold.Advance(10)
	h.Post(new(Publisher), replog.Ticket{}, outbox(news("effect")))
	e.expect(t, "cause", "effect")
}

func TestAbandonedMessagesAreNeverHeard(t *testing.T) {
	var gate replog.Gate
	var p Publisher
	hold := gate.Hold(0)
	h, e := listen(t, &gate, Channel)
	h.Post(&p, replog.Ticket{After: 10}, outbox(news("unknown")))
	gate.Abandon()
	hold.Release()
	h.Post(&p, replog.Ticket{}, outbox(news("next")))
	e.expect(t, "next")
}

func TestHeldMessagesAreBounded(t *testing.T) {
	var gate replog.Gate
	gate.Hold(0)
	h, _ := listen(t, &gate, Channel)
	large := []Message{{Payload: make([]byte, maxHeld/4)}}
	for range 6 {
		h.Post(new(Publisher), replog.Ticket{After: 10}, outbox(large))
	}
	if !h.Full() || h.Dropped.Load() != 2 {
		t.Fatalf("full: %v, dropped: %d", h.Full(), h.Dropped.Load())
	}
}

func TestLeavingKeepsTheOthers(t *testing.T) {
	h, subscribers := NewHub(nil), make([]Subscriber, 4)
	ears := make([]ear, len(subscribers))
	for i := range subscribers {
		ears[i] = make(ear, 1)
		h.Subscribe(&subscribers[i], ears[i], Channel, "news")
	}
	for _, i := range []int{0, 3, 2} {
		h.Leave(&subscribers[i])
	}
	if heard := h.Send(&news("x")[0]); heard != 1 || len(ears[1]) != 1 || h.Subscribers() != 1 {
		t.Fatalf("%d heard, and %d are subscribed", heard, h.Subscribers())
	}
}

func TestFormat1(t *testing.T) {
	for kind, name := range map[Kind]string{Channel: "channel-v1.bin", Shard: "shard-v1.bin"} {
		sample, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		if got := appendMessage(nil, &Message{Kind: kind, Channel: []byte("news"), Payload: []byte("hello\r\n")}); !bytes.Equal(got, sample) {
			t.Errorf("%s: wrote %q", name, got)
		}
		h, e := listen(t, new(replog.Gate), kind)
		if err := h.Receive(sample); err != nil {
			t.Fatal(err)
		}
		e.expect(t, "hello")
	}
	for _, bad := range []string{"", "\x01", "\x01\x00", "\x09\x00\x00", "\x01\x01\x00", "\x01\x00\x02a", "\x01\x00\xff"} {
		if NewHub(nil).Receive([]byte(bad)) == nil {
			t.Errorf("%q was taken", bad)
		}
	}
}

func outbox(messages []Message) (o Outbox) {
	for _, m := range messages {
		o.Add(m)
	}
	return o
}
