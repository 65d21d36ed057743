package gossip

import (
	"bytes"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/hashicorp/memberlist"
)

func checkPrintable(t *testing.T, p Peer) {
	t.Helper()
	if text := p.ID + p.Cluster + p.Hostname + p.Addr.String(); strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == ',' }) {
		t.Errorf("%q would break a line of CLUSTER NODES", text)
	}
}

func FuzzReadGreeting(f *testing.F) {
	f.Add(sample(f, "link-v1.bin"))
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := readGreeting[hello](bytes.NewReader(data))
		if err != nil || h.From.validate() != nil {
			return
		}
		checkPrintable(t, h.From)
		var again bytes.Buffer
		if err := writeGreeting(&again, welcome{From: h.From}); err != nil {
			t.Fatal(err)
		}
		if w, err := readGreeting[welcome](&again); err != nil || w.From != h.From {
			t.Errorf("%v comes back as %v, %v", h.From, w.From, err)
		}
	})
}

func FuzzMetadata(f *testing.F) {
	f.Add(samplePeer.name(), sample(f, "metadata-v1.json"))
	f.Add("b@[fe80::1%a b]:1", []byte("{}"))
	f.Fuzz(func(t *testing.T, name string, meta []byte) {
		d := delegate{self: samplePeer}
		if p, err := d.peerOf(&memberlist.Node{Name: name, Meta: meta}); err == nil {
			checkPrintable(t, p)
		}
	})
}

func FuzzReadProofs(f *testing.F) {
	f.Add(sample(f, "proofs-v1.bin"))
	f.Add([]byte{proofVersion, 255})
	f.Fuzz(func(t *testing.T, data []byte) {
		proofs, err := readProofs(bytes.NewReader(data))
		if err != nil {
			return
		}
		var again bytes.Buffer
		if err := writeProofs(&again, proofs); err != nil || len(proofs) > maxSecrets || !bytes.HasPrefix(data, again.Bytes()) {
			t.Errorf("the proofs read encode as %x, %v", again.Bytes(), err)
		}
	})
}

// scripted is a connection that has said all it will, and hears nothing.
type scripted struct {
	net.Conn
	said io.Reader
}

func (c scripted) Read(p []byte) (int, error)  { return c.said.Read(p) }
func (c scripted) Write(p []byte) (int, error) { return len(p), nil }
func (c scripted) Close() error                { return nil }
func (c scripted) RemoteAddr() net.Addr        { return net.TCPAddrFromAddrPort(netip.AddrPort{}) }

func FuzzGuard(f *testing.F) {
	var g guard
	if err := g.set([]string{"sesame"}); err != nil {
		f.Fatal(err)
	}
	f.Add(sample(f, "link-v1.bin"))
	f.Add(sample(f, "proofs-v1.bin"))
	f.Add(alivePacket(f))
	f.Add([]byte("\x16\x03\x01\x00\x04\x01\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := g.accept(scripted{said: bytes.NewReader(data)}); err == nil {
			t.Error("a dialler without the secret is let in")
		}
		if _, err := g.dial(scripted{said: bytes.NewReader(data)}); err == nil {
			t.Error("a listener without the secret is believed")
		}
	})
}
