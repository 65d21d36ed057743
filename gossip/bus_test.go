package gossip

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"shoal/internal/base/ensure"
)

// Memberlist's own goroutines wind down on timers after its Shutdown.
func TestMain(m *testing.M) {
	ensure.NoDNS()
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

const (
	patience = 20 * time.Second
	// quick is the timeout of tests that wait for one to pass.
	quick = 200 * time.Millisecond
)

var loopback = netip.MustParseAddr("127.0.0.1")

func start(t *testing.T, id string, edits ...func(*Config)) *Bus {
	t.Helper()
	b, err := tryStart(t, id, edits...)
	ensure.NoError(t, err)
	return b
}

// tryStart gives the bus a timeout that no busy machine outlasts, and a port that no
// other gets by chance once it has closed.
func tryStart(t *testing.T, id string, edits ...func(*Config)) (*Bus, error) {
	cfg := Config{
		Bind:    []netip.Addr{loopback},
		Self:    Peer{ID: id, Cluster: "one", ClientPort: 6379},
		Logger:  slog.New(slog.DiscardHandler),
		Port:    ensure.VacantAddress(t).Port(),
		Timeout: time.Hour, pace: defaultTimeout,
	}
	for _, edit := range edits {
		edit(&cfg)
	}
	b, err := Start(cfg)
	if err == nil {
		t.Cleanup(b.Close)
	}
	return b, err
}

func timingOut(after time.Duration) func(*Config) {
	return func(c *Config) { c.Timeout, c.pace = after, 0 }
}

func knowing(peers ...Peer) func(*Config) { return func(c *Config) { c.Known = peers } }
func onPortOf(p Peer) func(*Config)       { return func(c *Config) { c.Port = p.Addr.Port() } }
func hasty(c *Config)                     { timingOut(quick)(c) }

func awaitKnown(t *testing.T, b, other *Bus) {
	t.Helper()
	ensure.Eventually(t, b.Self().ID+" sees "+other.Self().ID, func() bool {
		p, _ := b.Lookup(other.Self().ID)
		return p == other.Self() && b.Alive(p.ID)
	})
}

// secondLoopback skips the test on systems that have only 127.0.0.1.
func secondLoopback(t *testing.T) netip.Addr {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Skipf("no second loopback address: %v", err)
	}
	defer l.Close()
	return addrPort(l.Addr()).Addr()
}

func TestNodesFindEachOtherThroughAThird(t *testing.T) {
	a := start(t, "a")
	b := start(t, "b", knowing(a.Self()))
	c := start(t, "c", knowing(a.Self()))
	awaitKnown(t, b, c)
	awaitKnown(t, c, b)

	if err := c.SetHostname("c.example"); err != nil {
		t.Fatal(err)
	}
	awaitKnown(t, b, c)
}

func TestRestartOnAnotherAddressIsAnnounced(t *testing.T) {
	a := start(t, "a")
	b := start(t, "b", knowing(a.Self()))
	c := start(t, "c", knowing(a.Self()))
	awaitKnown(t, b, c)
	c.Close()
	old := c.Self()

	moved := start(t, "c", knowing(a.Self(), old))
	for p := old; p != moved.Self(); p, _ = b.Lookup("c") {
		select {
		case <-b.Changes():
		case <-time.After(patience):
			t.Fatal("no notice of the new address")
		}
	}
	b.Learn(old)
	if p, _ := b.Lookup("c"); p != moved.Self() {
		t.Errorf("an old announcement moved the node back to %v", p)
	}
}

func TestVersionGrowsWhenTheClockGoesBack(t *testing.T) {
	earlier := Peer{ID: "a", Version: uint64(time.Now().Add(time.Hour).UnixMicro())}
	if got := start(t, "a", knowing(earlier)).Self().Version; got <= earlier.Version {
		t.Errorf("version %d does not outrank %d", got, earlier.Version)
	}
}

func TestDeadPeerIsRejoined(t *testing.T) {
	a := start(t, "a", hasty)
	b := start(t, "b", hasty, knowing(a.Self()))
	awaitKnown(t, b, a)
	a.Close()
	ensure.Eventually(t, "a seems dead", func() bool { return !b.Alive("a") })

	// It comes back knowing nobody, so only b can restore the contact.
	a = start(t, "a", hasty, onPortOf(a.Self()))
	awaitKnown(t, a, b)
	awaitKnown(t, b, a)
}

func TestForgottenNodeStaysOutUntilAdmitted(t *testing.T) {
	var forgotten atomic.Bool
	a := start(t, "a", func(c *Config) { c.Admit = func(id string) bool { return id != "b" || !forgotten.Load() } })
	a.Open("x", Callbacks{})
	b := start(t, "b", timingOut(defaultTimeout), knowing(a.Self())) // A link is turned out at a beat.
	link := b.Open("x", Callbacks{})
	link.Watch("a")
	awaitKnown(t, a, b)
	awaitState(t, link, "a", linkUp)

	forgotten.Store(true)
	a.Forget("b")
	awaitState(t, link, "a", linkRejected)
	// This node brings word of b with it.
	c := start(t, "c", knowing(b.Self()))
	awaitKnown(t, a, c)
	if p, known := a.Lookup("b"); known {
		t.Errorf("the forgotten node is back: %v", p)
	}

	forgotten.Store(false)
	awaitState(t, link, "a", linkUp)
	awaitKnown(t, a, b)
}

func TestClustersStayApartUntilOneNodeJoins(t *testing.T) {
	a := start(t, "a")
	a.Open("x", Callbacks{})
	b := start(t, "b", knowing(a.Self()), func(c *Config) { c.Self.Cluster = "two" })
	link := b.Open("x", Callbacks{})
	link.Watch("a")
	awaitState(t, link, "a", linkRejected)
	if _, known := a.Lookup("b"); known || b.Alive("a") {
		t.Error("two clusters have mixed")
	}

	if err := b.SetIdentity("b", "one"); err != nil {
		t.Fatal(err)
	}
	awaitState(t, link, "a", linkUp)
	awaitKnown(t, a, b)
}

func TestLargestAnnouncementFitsMemberlist(t *testing.T) {
	largest := func(c *Config) {
		c.Self.Cluster, c.Self.Hostname, c.Self.ClientPort = strings.Repeat("c", 64), strings.Repeat("h", 255), 65535
	}
	a := start(t, strings.Repeat("a", 64), largest)
	awaitKnown(t, a, start(t, "b", largest, knowing(a.Self())))

	for _, bad := range []string{strings.Repeat("h", 256), "two words", "line\nbreak", "end\n"} {
		if a.SetHostname(bad) == nil {
			t.Errorf("hostname %q was accepted", bad)
		}
	}
}

func TestConnectionsComeFromTheBoundAddress(t *testing.T) {
	second := secondLoopback(t)
	l := listenTCP(t)
	b := start(t, "b", func(c *Config) { c.Bind, c.Port = []netip.Addr{second}, 0 })
	b.spawn(func() { _, _, _ = b.Call(t.Context(), addrPort(l.Addr()), "meet", nil) })
	conn, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if got := addrPort(conn.RemoteAddr()).Addr(); got != second {
		t.Errorf("the connection came from %v, want %v", got, second)
	}
}

func TestLoneNodeAnnouncesTheAddressThatItWasMetOn(t *testing.T) {
	second := secondLoopback(t)
	a := start(t, "a", func(c *Config) { c.Bind, c.Port = []netip.Addr{loopback, second}, 0 })
	a.Handle("meet", func(context.Context, Peer, []byte) ([]byte, error) { return nil, nil })
	addr := netip.AddrPortFrom(second, a.Self().Addr.Port())
	peer, _, err := start(t, "b").Call(t.Context(), addr, "meet", nil)
	if err != nil || peer.Addr != addr || a.Self() != peer {
		t.Errorf("met %v (%v), which announces %v; want address %v", peer, err, a.Self(), addr)
	}
}

func TestTakenPortIsNamed(t *testing.T) {
	taken := start(t, "a").Self()
	_, err := Start(Config{Bind: []netip.Addr{loopback}, Port: taken.Addr.Port(), Self: taken})
	if err == nil || !strings.Contains(err.Error(), taken.Addr.String()) {
		t.Errorf("got %v, want an error that names %v", err, taken.Addr)
	}
}

func listenTCP(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}
