package migration

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"shoal/internal/base/version"
	"shoal/slots"
)

var firstSlot = []slots.Range{{}}

func readSample(t *testing.T) []byte {
	t.Helper()
	sample, err := os.ReadFile("testdata/version1.stream")
	if err != nil {
		t.Fatal(err)
	}
	return sample
}

// play gives a new target a stream, and returns its outcome and its last frame.
func play(t *testing.T, stream []byte) (target *testNode, last kind, outcome error) {
	t.Helper()
	target = newNode(t)
	near, far := connect(t)
	result := target.receive(t.Context(), far, Job{Slots: moving, Patience: ample})
	if _, err := near.Write(stream); err != nil {
		t.Fatal(err)
	}
	if tcp, ok := near.(*net.TCPConn); !ok || tcp.CloseWrite() != nil {
		t.Fatal("cannot end the stream")
	}
	for source := newLink(near, "target", ample); ; {
		k, _, err := source.receive(nil)
		if err != nil {
			return target, last, result()
		} else if k != confirmed {
			last = k
		}
	}
}

func TestTheSampleOfVersionOneIsReceived(t *testing.T) {
	target, last, err := play(t, readSample(t))
	if got := target.do("MGET {b}text {b}count") + target.do("PEXPIRETIME {b}text"); err != nil || last != finished ||
		got != "*2\r\n$5\r\nhello\r\n$1\r\n2\r\n:99999999999999\r\n" {
		t.Errorf("got %q, a last frame of kind %c, and %v", got, last, err)
	}
}

func TestAStreamOfEveryVersionInTheRangeIsReceived(t *testing.T) {
	stream := strings.Replace(string(readSample(t)), greeting, fmt.Sprintf(greetingForm, version.Protocols.Newest), 1)
	if _, last, err := play(t, []byte(stream)); err != nil || last != finished {
		t.Errorf("got a last frame of kind %c, and %v", last, err)
	}
}

func TestADamagedStreamIsRefused(t *testing.T) {
	sample := readSample(t)
	body := string(sample[:len(sample)-headerSize-8])
	for stream, want := range map[string]string{
		strings.Replace(string(sample), greeting, "shoal slots 9", 1): "the other version 9; upgrade",
		strings.Replace(string(sample), greeting, "shoal stops 1", 1): "no stream of slots",
		strings.Replace(string(sample), "INCR", "KEYS", 1):            "KEYS",
		body:                               "closed the link",
		body + "D\x7f\x00\x00\x00":         "kind 'D'",
		body + "?\x00\x00\x00\x00":         "kind '?'",
		body + "E\x00\x00\x00\x0812345678": "kind 'E'",
	} {
		_, last, err := play(t, []byte(stream))
		if wantError(t, err, want); last != refused {
			t.Errorf("%s: the last frame is of kind %c", want, last)
		}
	}
}

func TestATransactionThatIsCutShortLeavesNothing(t *testing.T) {
	cut, _, _ := bytes.Cut(readSample(t), []byte("EXEC"))
	target, _, err := play(t, cut)
	if got := target.do("EXISTS {b}text {b}count"); err == nil || got != ":1\r\n" {
		t.Errorf("got %q and %v, want only the key before the transaction, and an error", got, err)
	}
}

func TestASilentPeerIsAnError(t *testing.T) {
	job := Job{Slots: moving, Patience: 20 * time.Millisecond}
	conn, _ := connect(t)
	wantError(t, newNode(t).send(conn, job).Finish(t.Context()), "the target has been silent for 20ms")
	conn, _ = connect(t)
	wantError(t, newNode(t).Receive(t.Context(), conn, job), "the source has been silent for 20ms")
}

func TestASideWithNothingToSayBeats(t *testing.T) {
	job := Job{Slots: moving, Patience: 20 * time.Millisecond}
	for name, run := range map[string]func(net.Conn){
		"source": func(conn net.Conn) { newNode(t).send(conn, job) },
		"target": func(conn net.Conn) { newNode(t).receive(t.Context(), conn, job) },
	} {
		near, far := connect(t)
		run(untimed{near})
		for peer, beats := newLink(far, name, ample), 0; beats < 3; {
			if k, _, err := peer.receive(nil); err != nil {
				t.Fatal(err)
			} else if k == beat {
				beats++
			}
		}
	}
}

// untimed is a connection whose reads never time out.
type untimed struct{ net.Conn }

func (untimed) SetReadDeadline(time.Time) error { return nil }
