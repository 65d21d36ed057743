package gossip

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"shoal/internal/base/ensure"
	"shoal/internal/wire/certs/certstest"
)

func holding(secrets ...string) func(*Config) { return func(c *Config) { c.Secrets = secrets } }

// mutual shows one identity, and trusts its authority.
type mutual struct{ client, server *tls.Config }

func (m mutual) Client() *tls.Config     { return m.client }
func (m mutual) PeerServer() *tls.Config { return m.server }

func certified(authority *certstest.Authority, secrets ...string) func(*Config) {
	id := authority.Issue("node")
	client := id.Client()
	client.ServerName = loopback.String()
	server := &tls.Config{ClientCAs: client.RootCAs, ClientAuth: tls.RequireAndVerifyClientCert}
	server.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(id.CertFile, id.KeyFile)
		return &pair, err
	}
	return func(c *Config) { c.Certificates, c.Secrets = mutual{client, server}, secrets }
}

// record keeps what several goroutines write.
type record struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (r *record) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.data.Write(p)
}

func (r *record) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.data.String()
}

func (r *record) log(c *Config) { c.Logger = slog.New(slog.NewTextHandler(r, nil)) }

func answering(b *Bus) *record {
	heard := new(record)
	b.Handle("echo", func(_ context.Context, _ Peer, request []byte) ([]byte, error) {
		_, err := heard.Write(request)
		return request, err
	})
	return heard
}

func TestOnlyNodesThatShareCredentialsTalk(t *testing.T) {
	ours, theirs := certstest.New(t), certstest.New(t)
	for name, c := range map[string]struct {
		a, b func(*Config)
		// complaint is empty if they may talk.
		complaint string
	}{
		"one secret":               {holding("sesame"), holding("sesame"), ""},
		"amid a rotation":          {holding("barley", "sesame"), holding("sesame"), ""},
		"amid the first secret":    {holding("sesame", ""), holding(), ""},
		"at the end of that":       {holding("sesame", ""), holding("sesame"), ""},
		"one authority":            {certified(ours), certified(ours), ""},
		"both":                     {certified(ours, "sesame"), certified(ours, "sesame"), ""},
		"another secret":           {holding("sesame"), holding("barley"), "cluster-secret"},
		"no secret":                {holding("sesame"), holding(), "cluster-secret"},
		"only the empty in common": {holding("sesame"), holding("barley", ""), "cluster-secret"},
		"another authority":        {certified(ours), certified(theirs), "tls-cluster"},
		"no certificate":           {certified(ours), holding(), "tls-cluster"},
		"only the secret":          {certified(ours, "sesame"), holding("sesame"), "tls-cluster"},
		"only the certificate":     {certified(ours, "sesame"), certified(ours), "cluster-secret"},
	} {
		t.Run(name, func(t *testing.T) {
			var logA, logB record
			a := start(t, "a", c.a, logA.log)
			b := start(t, "b", c.b, logB.log, knowing(a.Self()))
			for _, pair := range [][2]*Bus{{a, b}, {b, a}} {
				heard := answering(pair[1])
				for range 3 {
					peer, _, err := pair[0].Call(t.Context(), pair[1].Self().Addr, "echo", []byte("x"))
					if c.complaint == "" && err != nil {
						t.Fatal(err)
					}
					if c.complaint != "" && (stateAfter(err) != linkRejected || peer != Peer{} || heard.String() != "") {
						t.Fatalf("got %v, %v, and the other heard %q", peer, err, heard)
					}
				}
			}
			if c.complaint == "" {
				awaitKnown(t, a, b)
				awaitKnown(t, b, a)
				return
			}
			if len(a.Peers()) != 1 || b.Alive("a") {
				t.Errorf("gossip got through: %v", a.Peers())
			}
			for _, log := range []string{logA.String(), logB.String()} {
				if !strings.Contains(log, c.complaint) || strings.Count(log, "\n") > 2 || strings.Contains(log, "sesame") {
					t.Errorf("the log is:\n%s", log)
				}
			}
		})
	}
}

func TestSealedNodesGossipOverLinks(t *testing.T) {
	a := start(t, "a", holding("sesame"), hasty)
	b := start(t, "b", holding("sesame"), hasty, knowing(a.Self()))
	c := start(t, "c", holding("sesame"), hasty, knowing(a.Self()))
	awaitKnown(t, b, c)
	ensure.Eventually(t, "b has a link each way to both", func() bool { return len(b.Links()) == 4 })
	c.Close()
	ensure.Eventually(t, "c is missed", func() bool { return !b.Alive("c") && b.Alive("a") })
}

func TestSealedNodeIgnoresUDP(t *testing.T) {
	sealed := start(t, "a", holding("sesame"))
	open := start(t, "a")
	conn, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(loopback, 0)))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	// The open node shows that the packet is sound, and that there was time to act on it.
	ensure.Eventually(t, "the open node has learnt of b", func() bool {
		for _, b := range []*Bus{sealed, open} {
			if _, err := conn.WriteToUDPAddrPort(alivePacket(t), b.Self().Addr); err != nil {
				t.Fatal(err)
			}
		}
		return open.Alive("b")
	})
	if peers := sealed.Peers(); len(peers) != 1 {
		t.Errorf("the sealed node has learnt %v", peers)
	}
}

// alivePacket is memberlist's claim that samplePeer is alive: a label, a type and MessagePack.
func alivePacket(t testing.TB) []byte {
	text := func(s string) string { return string([]byte{0xda, 0, byte(len(s))}) + s }
	return []byte("\xf4\x03one\x04\x86" + text("Incarnation") + "\x01" + text("Node") + text(samplePeer.name()) +
		text("Addr") + text("\x7f\x00\x00\x01") + text("Port") + "\x01" +
		text("Meta") + text(string(sample(t, "metadata-v1.json"))) + text("Vsn") + text("\x01\x05\x02\x00\x00\x00"))
}

func TestRecordedCallIsUnreadableAndCannotBeReplayed(t *testing.T) {
	a, b := start(t, "a", holding("sesame")), start(t, "b", holding("sesame"))
	heard := answering(a)
	tap, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer tap.Close()
	var sent, answered record
	var relay sync.WaitGroup
	onward := sendRaw(t, a, nil)
	relay.Go(func() {
		if conn, err := tap.Accept(); err == nil {
			defer conn.Close()
			relay.Go(func() { _, _ = io.Copy(io.MultiWriter(&sent, onward), conn) })
			_, _ = io.Copy(io.MultiWriter(&answered, conn), onward)
		}
	})
	if _, _, err := b.Call(t.Context(), addrPort(tap.Addr()), "echo", []byte("confidential")); err != nil {
		t.Fatal(err)
	}
	relay.Wait()
	if wire := sent.String() + answered.String(); strings.Contains(wire, "confidential") || strings.Contains(wire, "cluster") {
		t.Errorf("the wire shows %q", wire)
	}
	_, _ = io.ReadAll(sendRaw(t, a, []byte(sent.String())))
	if heard.String() != "confidential" {
		t.Errorf("the node heard %q", heard)
	}
}

func TestProofHoldsForOneRoleInOneSession(t *testing.T) {
	var ring keyring
	if err := ring.set([]string{"sesame", ""}); err != nil {
		t.Fatal(err)
	}
	ss, session := ring.secrets(), bytes.Repeat([]byte{1}, bindingSize)
	var written bytes.Buffer
	if err := writeProofs(&written, ss.prove(diallerRole, session)); err != nil || !bytes.Equal(written.Bytes(), sample(t, "proofs-v1.bin")) {
		t.Errorf("wrote %x, %v", written.Bytes(), err)
	}
	proofs, err := readProofs(bytes.NewReader(sample(t, "proofs-v1.bin")))
	if err != nil || ss.provenBy(proofs, diallerRole, session) != ss[0] {
		t.Errorf("the sample proves nothing: %v", err)
	}
	if ss.provenBy(proofs, listenerRole, session) != nil {
		t.Error("a proof holds when it is sent back")
	}
	if ss.provenBy(proofs, diallerRole, bytes.Repeat([]byte{2}, bindingSize)) != nil {
		t.Error("a proof holds in another session")
	}
}

func TestGivingUpASecretEndsItsConnections(t *testing.T) {
	for _, old := range []string{"barley", ""} {
		a := start(t, "a", holding("sesame", old))
		a.HandlePipe("echo", func(_ context.Context, _ Peer, conn net.Conn) { _, _ = io.Copy(conn, conn) })
		echoes := func(id, secret string) func() bool {
			conn, err := start(t, id, holding(secret), knowing(a.Self())).DialPipe(t.Context(), "a", "echo")
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = conn.Close() })
			return func() bool {
				_, _ = conn.Write([]byte{1})
				_, err := conn.Read(make([]byte, 1))
				return err == nil
			}
		}
		outdated, current := echoes("b", old), echoes("c", "sesame")
		if !outdated() {
			t.Fatalf("%q does not hold to begin with", old)
		}
		if err := a.SetSecrets([]string{"sesame"}); err != nil {
			t.Fatal(err)
		}
		ensure.Eventually(t, "the old connection ends", func() bool { return !outdated() })
		if !current() {
			t.Error("a connection under the remaining secret has ended")
		}
	}
}

func TestIdleConnectionsKeepNoNodeOut(t *testing.T) {
	a := start(t, "a", holding("sesame"))
	answering(a)
	oldest := sendRaw(t, a, nil)
	for range maxHandshakes {
		sendRaw(t, a, nil)
	}
	if _, err := oldest.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest is not closed: %v", err)
	}
	if _, _, err := start(t, "b", holding("sesame")).Call(t.Context(), a.Self().Addr, "echo", nil); err != nil {
		t.Error(err)
	}
}

func TestUnfinishedHandshakeIsCutOff(t *testing.T) {
	conn := sendRaw(t, start(t, "a", holding("sesame"), hasty), []byte{tlsByte, 3})
	if _, err := io.ReadAll(conn); err != nil {
		t.Error(err)
	}
}
