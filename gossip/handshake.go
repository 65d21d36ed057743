package gossip

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"
)

// Each side opens with linkByte, wireVersion and a hello frame. Unknown fields
// of a hello or a welcome are ignored, so that a release can add some.
const (
	// linkByte differs from the first byte of a memberlist stream and of TLS.
	linkByte    = 'S'
	wireVersion = 1
	maxHello    = 4 << 10
)

// hello is the dialler's greeting. With no channel, service or pipe, it is a
// probe.
type hello struct {
	From Peer `json:"from"`
	// To is the id that the dialler expects. A Call expects none.
	To      string `json:"to,omitempty"`
	Channel string `json:"channel,omitempty"`
	Service string `json:"service,omitempty"`
	Pipe    string `json:"pipe,omitempty"`
	// PatienceMillis is the silence after which the dialler breaks a link. The
	// other side goes by it too, so that nodes may differ in their timeouts.
	PatienceMillis uint32 `json:"patienceMillis,omitempty"`
}

// welcome is the answer to a hello.
type welcome struct {
	From    Peer   `json:"from"`
	Refusal string `json:"refusal,omitempty"`
	// Sealed says that the node takes only sealed connections. From is then empty.
	Sealed bool `json:"sealed,omitempty"`
}

var (
	errNoAddress = errors.New("no address is known")
	errReplaced  = errors.New("another node has the address")
	errRejected  = errors.New("rejected")
)

func writeGreeting[G hello | welcome](w io.Writer, greeting G) error {
	payload, err := json.Marshal(greeting)
	if err != nil {
		return err
	}
	_, err = w.Write(appendFrame([]byte{linkByte, wireVersion}, helloFrame, payload))
	return err
}

func readGreeting[G hello | welcome](r io.Reader) (greeting G, err error) {
	var preface [2]byte
	if _, err := io.ReadFull(r, preface[:]); err != nil {
		return greeting, err
	}
	if preface[0] != linkByte {
		return greeting, fmt.Errorf("%w: the other side is not a Shoal cluster bus", errMalformed)
	}
	if preface[1] != wireVersion {
		return greeting, fmt.Errorf("%w: bus protocol version %d meets version %d", errMalformed, preface[1], wireVersion)
	}
	kind, payload, err := readFrame(r, maxHello)
	if err != nil {
		return greeting, err
	}
	if kind != helloFrame || json.Unmarshal(payload, &greeting) != nil {
		return greeting, fmt.Errorf("%w: no greeting", errMalformed)
	}
	return greeting, nil
}

// dialNode connects to the newest address of the node h.To.
func (b *Bus) dialNode(ctx context.Context, h hello) (*stream, error) {
	known, found := b.Lookup(h.To)
	if !found {
		return nil, errNoAddress
	}
	s, peer, err := b.dial(ctx, known.Addr, h)
	if err == nil {
		b.Learn(peer)
	}
	return s, err
}

// dial connects and shakes hands, within the timeout.
func (b *Bus) dial(ctx context.Context, addr netip.AddrPort, h hello) (*stream, Peer, error) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	s, err := b.connect(ctx, addr)
	if err != nil {
		return nil, Peer{}, err
	}
	keep := closeWhenDone(ctx, s)
	peer, err := b.greet(s, h)
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		_ = s.Close()
		b.complain(cannotLink, addr, err)
		return nil, Peer{}, err
	}
	return s, peer, nil
}

const cannotLink = "Cannot link to a node on the cluster bus"

// connect makes a connection that has passed the guard, before ctx ends.
func (b *Bus) connect(ctx context.Context, addr netip.AddrPort) (*stream, error) {
	conn, err := b.sockets.dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	keep := closeWhenDone(ctx, conn)
	s, err := b.guard.dial(conn)
	if !keep() {
		if err == nil {
			_ = s.Close()
		}
		return nil, ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		b.complain(cannotLink, addr, err)
	}
	return s, err
}

func (b *Bus) greet(s *stream, h hello) (Peer, error) {
	b.adoptLocalIP(s)
	h.From = b.Self()
	if err := writeGreeting(s, h); err != nil {
		return Peer{}, err
	}
	w, err := readGreeting[welcome](s)
	if err != nil {
		return Peer{}, err
	}
	if w.Sealed {
		return Peer{}, errUnsealed
	}
	if err := w.From.validate(); err != nil {
		return Peer{}, fmt.Errorf("%w: %w", errMalformed, err)
	}
	switch {
	case h.To != "" && w.From.ID != h.To:
		return Peer{}, errReplaced
	case w.Refusal != "":
		return Peer{}, fmt.Errorf("%w: %.200q", errRejected, w.Refusal)
	}
	return w.From, nil
}

// adoptLocalIP lets a node that listens on several addresses, and knows nobody
// yet, announce the address that its first contact uses.
func (b *Bus) adoptLocalIP(conn net.Conn) {
	if !b.floating.Load() || !b.book.isAlone() {
		return
	}
	// An address that cannot be announced, such as a link-local one, is passed over.
	changed, _ := b.book.announce(func(self *Peer) {
		self.Addr = netip.AddrPortFrom(addrPort(conn.LocalAddr()).Addr(), self.Addr.Port())
	})
	if changed {
		b.members.wake()
	}
}

// closeWhenDone closes conn when ctx ends. Calling keep cancels that, and
// reports whether it came in time.
func closeWhenDone(ctx context.Context, conn io.Closer) (keep func() bool) {
	return context.AfterFunc(ctx, func() { _ = conn.Close() })
}

// pause waits for d, for a notice or for the end of ctx.
func pause(ctx context.Context, d time.Duration, notice <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-notice:
	case <-ctx.Done():
	}
}
