package gossip

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
)

// samplePeer is the sender in the files of testdata.
var samplePeer = Peer{
	ID: "b", Cluster: "one", Addr: netip.MustParseAddrPort("127.0.0.1:1"),
	ClientPort: 6379, Hostname: "b.example", Version: 7,
}

func sample(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func sendRaw(t *testing.T, b *Bus, data []byte) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", b.Self().Addr.String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	if _, err := conn.Write(data); err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestVersion1LinkIsUnderstood(t *testing.T) {
	a := start(t, "a")
	got := inbox(t, a, "x")
	sendRaw(t, a, sample(t, "link-v1.bin"))
	for _, want := range []string{"first", "second"} {
		if m := next(t, got); string(m) != want {
			t.Errorf("got %q, want %q", m, want)
		}
	}
	if p, _ := a.Lookup("b"); p != samplePeer {
		t.Errorf("the sender is %v", p)
	}
}

func TestVersion1GreetingIsStillWritten(t *testing.T) {
	var written bytes.Buffer
	err := writeGreeting(&written, hello{From: samplePeer, To: "a", Channel: "x", PatienceMillis: 2000})
	if err != nil || !bytes.HasPrefix(sample(t, "link-v1.bin"), written.Bytes()) {
		t.Errorf("wrote %q, %v", written.Bytes(), err)
	}
}

func TestVersion1MetadataIsUnderstood(t *testing.T) {
	d := delegate{self: Peer{Cluster: "one"}}
	p, err := d.peerOf(&memberlist.Node{Name: "b@127.0.0.1:1", Meta: sample(t, "metadata-v1.json")})
	if err != nil || p != samplePeer {
		t.Errorf("got %v, %v", p, err)
	}
}

func TestBadGreetingIsRefusedWithTheReason(t *testing.T) {
	a := start(t, "a")
	greeting := func(text string) string {
		return string(appendFrame([]byte{linkByte, wireVersion}, helloFrame, []byte(text)))
	}
	for input, want := range map[string]string{
		"PING\r\n":                         "not a Shoal cluster bus",
		"S\x02":                            "version 2 meets version 1",
		"S\x01\x01\xff\xff\xff\xff":        "over the limit",
		"S\x01\x09\x00\x00\x00\x00":        "kind 9",
		greeting("{"):                      "no greeting",
		greeting(`{"from":{"id":"a\nb"}}`): "node id",
	} {
		conn := sendRaw(t, a, []byte(input))
		if w, err := readGreeting[welcome](conn); err != nil || !strings.Contains(w.Refusal, want) {
			t.Errorf("%q: got %q, %v; want %q", input, w.Refusal, err, want)
		}
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("%q: the connection is not closed: %v", input, err)
		}
	}
}

// widestRead records the largest buffer that it was asked to fill.
type widestRead struct {
	io.Reader
	widest int
}

func (r *widestRead) Read(p []byte) (int, error) {
	r.widest = max(r.widest, len(p))
	return r.Reader.Read(p)
}

func FuzzReadFrame(f *testing.F) {
	f.Add(sample(f, "link-v1.bin")[2:])
	f.Add([]byte("\x02\x00\xff\xff\xffshort"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := &widestRead{Reader: bytes.NewReader(data)}
		var again []byte
		for {
			kind, payload, err := readFrame(r, maxMessage)
			if err != nil {
				break
			}
			again = appendFrame(again, kind, payload)
		}
		if !bytes.HasPrefix(data, again) {
			t.Errorf("the frames read encode as %q", again)
		}
		if r.widest > max(firstChunk, len(data)) {
			t.Errorf("%d bytes of input got a buffer of %d", len(data), r.widest)
		}
	})
}
