package gossip

import (
	"context"
	"encoding/json"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"shoal/internal/base/broadcast"
	"shoal/internal/base/pulse"
)

// maxJoins bounds the missing peers that are being contacted at once.
const maxJoins = 8

// searchers is about how many members try to contact one missing peer. Each contact
// trades the whole member list, and gossip spreads what one of them finds.
const searchers = 5

const packetChannel = "memberlist"

// membership runs memberlist. A memberlist's name and label are fixed, so each
// announcement of this node gets a new one, on the same sockets.
type membership struct {
	bus       *Bus
	notices   broadcast.Wakeup
	transport atomic.Pointer[transport] // of the running memberlist
	// sealed carries the packets of a node that sends no UDP.
	sealed *Channel
}

func newMembership(b *Bus) *membership {
	m := &membership{bus: b, notices: broadcast.NewWakeup()}
	m.sealed = b.Open(packetChannel, Callbacks{Receive: func(from Peer, packet []byte) {
		if len(packet) > 0 && len(packet) <= maxPacket {
			m.takePacket(&memberlist.Packet{Buf: packet, From: net.UDPAddrFromAddrPort(from.Addr), Timestamp: time.Now()})
		}
	}})
	return m
}

// sendSealed may lose the packet, as UDP would.
func (m *membership) sendSealed(id string, packet []byte) {
	if _, known := m.bus.Lookup(id); known {
		m.sealed.Send(id, packet)
	}
}

// wake says that this node's announcement or the address book has changed.
func (m *membership) wake() { m.notices.Send() }

func (m *membership) run() {
	for m.bus.ctx.Err() == nil {
		if err := m.runAs(m.bus.Self()); err != nil {
			m.bus.log.Error("cannot start gossip", "error", err)
			_ = pulse.SleepUntil(m.bus.ctx, m.bus.pace, m.notices)
		}
	}
}

// runAs returns when the bus closes or self is out of date.
func (m *membership) runAs(self Peer) error {
	b := m.bus
	ctx, cancel := context.WithCancel(b.ctx)
	defer cancel()
	metadata, err := json.Marshal(metadataOf(self))
	if err != nil {
		return err
	}
	t := newTransport(ctx, b, self.Addr)
	d := &delegate{ctx: ctx, bus: b, self: self, metadata: metadata}
	list, err := memberlist.Create(m.config(self, t, d))
	if err != nil {
		return err
	}
	pulse.Reset() // memberlist has just started its tickers, which cannot be moved.
	m.transport.Store(t)

	joins := joiner{list: list, lastTry: map[string]time.Time{}, inFlight: make(chan struct{}, maxJoins)}
	interval := b.pace / 2
	for ctx.Err() == nil && b.Self() == self {
		joins.contact(ctx, b.book.missing(), b.admit, interval)
		_ = pulse.SleepUntil(ctx, pulse.Until(max(interval/2, minPatience)), m.notices)
	}
	cancel()
	joins.tasks.Wait()
	err = list.Shutdown()
	list.NumMembers() // Takes memberlist's lock, and so outwaits a running callback.
	b.book.clearAlive()
	return err
}

func (m *membership) config(self Peer, t *transport, d *delegate) *memberlist.Config {
	timeout := m.bus.pace
	c := memberlist.DefaultLANConfig()
	c.Name = self.name()
	// Packets and streams with another label are dropped.
	c.Label = self.Cluster
	c.Transport = t
	c.Delegate, c.Events, c.Alive = d, d, d
	c.Logger = slog.NewLogLogger(m.bus.log.Handler(), slog.LevelDebug)
	c.TCPTimeout = timeout
	c.ProbeInterval = timeout / 4
	c.ProbeTimeout = timeout / 8
	c.SuspicionMaxTimeoutMult = 2
	c.GossipInterval = min(timeout/10, c.GossipInterval)
	c.PushPullInterval = min(5*timeout, c.PushPullInterval)
	// Its LZW tables cost more than the few bytes that they save.
	c.EnableCompression = false
	return c
}

// joiner keeps contacting missing peers, since memberlist never looks for a
// node that it has declared dead.
type joiner struct {
	list     *memberlist.Memberlist
	lastTry  map[string]time.Time // by memberlist name
	inFlight chan struct{}
	tasks    sync.WaitGroup
}

// contact starts joining some of the peers that were not tried within interval.
func (j *joiner) contact(ctx context.Context, missing []Peer, admit func(id string) bool, interval time.Duration) {
	for name, tried := range j.lastTry {
		if time.Since(tried) >= interval {
			delete(j.lastTry, name)
		}
	}
	rand.Shuffle(len(missing), func(a, b int) { missing[a], missing[b] = missing[b], missing[a] })
	for _, p := range missing {
		if _, tried := j.lastTry[p.name()]; tried || !admit(p.ID) {
			continue
		}
		if rand.IntN(max(1, j.list.NumMembers())) >= searchers {
			j.lastTry[p.name()] = time.Now()
			continue
		}
		select {
		case j.inFlight <- struct{}{}:
		default:
			return
		}
		j.lastTry[p.name()] = time.Now()
		j.tasks.Go(func() {
			defer func() { <-j.inFlight }()
			// A peer that stays missing is tried again, and memberlist logs the error.
			_, _ = j.list.Join([]string{p.Addr.String()})
			_, _ = j.list.Join(addressesByName(ctx, p, interval))
		})
	}
}

func (m *membership) takePacket(p *memberlist.Packet) {
	if t := m.transport.Load(); t != nil {
		t.takePacket(p)
	}
}

func (m *membership) serveStream(s *stream) {
	if t := m.transport.Load(); t != nil {
		t.serveStream(s)
	}
}
