package gossip

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"shoal/internal/base/ensure"
	"shoal/internal/base/version"
)

func witnessedBy(witnesses ...*Bus) func(*Config) {
	return func(c *Config) {
		var ids []string
		for _, w := range witnesses {
			c.Known, ids = append(c.Known, w.Self()), append(ids, w.Self().ID)
		}
		c.Witnesses = func() []string { return ids }
	}
}

// copyOf starts from what an earlier process stored.
func copyOf(p Peer) func(*Config) { return func(c *Config) { c.Known = append(c.Known, p) } }

func wantTwin(t *testing.T, err error, twin *Bus) {
	t.Helper()
	if lost, ok := errors.AsType[*twinError](err); !ok || lost.Twin.Process != twin.Self().Process {
		t.Fatalf("got %v, want the twin at %v", err, twin.Self().Addr)
	}
}

func wantHolder(t *testing.T, peer, holder *Bus) {
	t.Helper()
	if p, _ := peer.Lookup("n"); p.Process != holder.Self().Process || holder.Err() != nil {
		t.Fatalf("%s has %v, want %v, whose error is %v", peer.Self().ID, p, holder.Self(), holder.Err())
	}
}

func awaitConfirmed(t *testing.T, b *Bus) {
	t.Helper()
	ensure.Eventually(t, "the claim is confirmed", func() bool { return b.standing() == confirmed })
}

func TestATwinIsFoundAtTheFormerAddress(t *testing.T) {
	for _, release := range []func(*Config){knowing(), speaking(version.First, version.First), speaking(8, 9)} {
		original := start(t, "n", release)
		_, err := tryStart(t, "n", copyOf(original.Self()))
		wantTwin(t, err, original)
		ensure.NoError(t, original.Err())
	}
}

func TestATwinThatHasMovedIsFoundByAWitness(t *testing.T) {
	w := start(t, "w")
	original := start(t, "n", witnessedBy(w))
	awaitKnown(t, w, original)
	stored := original.Self()
	stored.Addr = ensure.VacantAddress(t)
	_, err := tryStart(t, "n", witnessedBy(w), copyOf(stored))
	wantTwin(t, err, original)
	wantHolder(t, w, original)
}

// A process that has not moved does not wait, so its peers must keep it out.
func TestPeersRefuseASecondProcess(t *testing.T) {
	peer := start(t, "p")
	got := serveAll(t, peer)
	original := start(t, "n", knowing(peer.Self()))
	link := original.Open("x", Callbacks{})
	for name, intrude := range map[string]func(*Bus){
		"channel": func(b *Bus) { b.Open("x", Callbacks{}).Send("p", []byte("from the copy")) },
		"call":    func(b *Bus) { _, _, _ = b.Call(t.Context(), peer.Self().Addr, "x", nil) },
		"pipe":    func(b *Bus) { _, _ = b.DialPipe(t.Context(), "p", "x") },
		"gossip":  func(*Bus) {},
	} {
		link.Send("p", []byte("before"))
		next(t, got)
		opened := peer.Links()[0].Created
		twin := start(t, "n", knowing(peer.Self()))
		intrude(twin)
		next(t, twin.Lost())
		wantTwin(t, twin.Err(), original)
		wantHolder(t, peer, original)
		link.Send("p", []byte("after"))
		if m := next(t, got); string(m) != "after" || !peer.Links()[0].Created.Equal(opened) {
			t.Errorf("%s: got %q on the links %v", name, m, peer.Links())
		}
	}
}

func TestOfCopiesThatStartAtOnceOneRuns(t *testing.T) {
	for range 10 {
		witnesses := []*Bus{start(t, "v"), start(t, "w"), start(t, "x")}
		original := start(t, "n", witnessedBy(witnesses...))
		awaitConfirmed(t, original)
		original.Close()

		var starting sync.WaitGroup
		started := make(chan *Bus, 3)
		for range cap(started) {
			starting.Go(func() {
				if b, err := tryStart(t, "n", witnessedBy(witnesses...), copyOf(original.Self())); err == nil {
					started <- b
				}
			})
		}
		starting.Wait()
		if len(started) != 1 {
			t.Fatalf("%d copies started", len(started))
		}
		winner := <-started
		for _, w := range witnesses {
			awaitKnown(t, w, winner)
			w.Close()
		}
		ensure.NoError(t, winner.Err())
	}
}

// valve passes connections on to an address, and holds them while it is shut.
type valve struct {
	sync.RWMutex
	addr netip.AddrPort
}

func newValve(t *testing.T, to netip.AddrPort) *valve {
	l := listenTCP(t)
	v := &valve{addr: addrPort(l.Addr())}
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go v.pass(conn, to)
		}
	}()
	return v
}

func (v *valve) pass(conn net.Conn, to netip.AddrPort) {
	defer conn.Close()
	v.RLock()
	far, err := net.Dial("tcp", to.String())
	v.RUnlock()
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(far, conn)
		_ = far.Close()
	}()
	_, _ = io.Copy(conn, far)
}

func TestAnOriginalThatWasGivenUpYieldsWhenItReturns(t *testing.T) {
	w := start(t, "w", timingOut(time.Second))
	original := start(t, "n", witnessedBy(w))
	v := newValve(t, original.Self().Addr)
	ensure.NoError(t, original.SetAddress(v.addr, 1))
	awaitConfirmed(t, original)
	ensure.Eventually(t, "the address is known", func() bool { p, _ := w.Lookup("n"); return p.Addr == v.addr })

	v.Lock()
	open := sync.OnceFunc(v.Unlock)
	defer open()
	twin := start(t, "n", timingOut(defaultTimeout), witnessedBy(w), copyOf(original.Self()))
	awaitConfirmed(t, twin)
	open()
	next(t, original.Lost())
	wantTwin(t, original.Err(), twin)
	awaitKnown(t, w, twin)
	ensure.NoError(t, twin.Err())
}

func TestACopyThatNobodyConfirmedYieldsToTheOriginal(t *testing.T) {
	original := start(t, "n")
	v := newValve(t, original.Self().Addr)
	stored := original.Self()
	stored.Addr = v.addr
	v.Lock()
	twin, err := tryStart(t, "n", hasty, copyOf(stored))
	v.Unlock()
	ensure.NoError(t, err)
	next(t, twin.Lost())
	wantTwin(t, twin.Err(), original)
	ensure.NoError(t, original.Err())
}

func TestAGreetingOfADeadProcessDisplacesNobody(t *testing.T) {
	peer := start(t, "p")
	serveAll(t, peer)
	dead := start(t, "n")
	dead.Close()
	living := start(t, "n", knowing(peer.Self()))
	awaitKnown(t, peer, living)

	conn := sendRaw(t, peer, nil)
	ensure.NoError(t, writeGreeting(conn, hello{From: dead.Self(), To: "p", Channel: "x"}))
	if w, err := readGreeting[welcome](conn); err != nil || w.Refusal == "" {
		t.Errorf("got %v, %v", w, err)
	}
	wantHolder(t, peer, living)
}

// The timeout is an hour, so any wait for it would hang the test.
func TestARestartWaitsForNobody(t *testing.T) {
	patient := timingOut(time.Hour)
	frozen := Peer{ID: "f", Cluster: "one", Addr: addrPort(listenTCP(t).Addr())}
	v, w := start(t, "v", patient), start(t, "w", patient)
	got := serveAll(t, w)
	witnesses := func(c *Config) {
		c.Known, c.Witnesses = []Peer{frozen, v.Self(), w.Self()}, func() []string { return []string{"f", "v", "w"} }
	}
	b := start(t, "n", patient, witnesses)
	for _, place := range []func(Peer) func(*Config){onPortOf, func(Peer) func(*Config) { return func(*Config) {} }} {
		b.Open("x", Callbacks{}).Send("w", nil)
		next(t, got)
		b.Close()
		b = start(t, "n", patient, witnesses, copyOf(b.Self()), place(b.Self()))
	}
	b.Open("x", Callbacks{}).Send("w", nil)
	next(t, got)
	wantHolder(t, w, b)
}

func TestARestartedProcessDoesNotDisplaceItself(t *testing.T) {
	peer, l := start(t, "p"), listenTCP(t)
	earlier := Peer{ID: "n", Cluster: "one", Addr: addrPort(l.Addr()), Version: 1, Process: "01"}
	restarted := earlier
	restarted.Version, restarted.Process = 2, "02"
	old, err := peer.vet(earlier)
	ensure.NoError(t, err)
	old.streams.Add(1) // whose end the peer has yet to notice

	slow := make(chan *holder, 1)
	go func() {
		h, _ := peer.vet(restarted)
		slow <- h
	}()
	probe, err := l.Accept()
	ensure.NoError(t, err)
	old.streams.Add(-1)
	seated, err := peer.vet(restarted)
	ensure.NoError(t, errors.Join(err, probe.Close()))
	if next(t, slow) != seated || seated.ctx.Err() != nil {
		t.Error("one of its connections ends the others")
	}
}

func TestARunWhoseClockIsBehindStillAnnouncesItself(t *testing.T) {
	earlier := Peer{ID: "n", Cluster: "one", Addr: ensure.VacantAddress(t), Version: uint64(time.Now().Add(time.Hour).UnixMicro()), Process: "ff"}
	peer := start(t, "p", knowing(earlier))
	serveAll(t, peer)
	b := start(t, "n", knowing(peer.Self()))
	b.Open("x", Callbacks{}).Watch("p")
	awaitKnown(t, peer, b)
}
