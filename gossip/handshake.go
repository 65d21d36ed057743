package gossip

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"shoal/internal/base/version"
)

// Each side opens with linkByte, wireVersion and a hello frame. That much is the same
// in every release, and unknown fields of a hello or a welcome are ignored. The two
// greetings settle the protocol version of all that follows.
const (
	// linkByte differs from the first byte of a memberlist stream and of TLS.
	linkByte    = 'S'
	wireVersion = 1
	maxHello    = 4 << 10
)

// hello is the dialler's greeting. It names a channel, a service or a pipe.
type hello struct {
	From Peer `json:"from"`
	// Protocols is absent if the node speaks only the first.
	Protocols version.Range `json:"protocols,omitzero"`
	// To is the id that the dialler expects. A Call expects none.
	To      string `json:"to,omitempty"`
	Channel string `json:"channel,omitempty"`
	Service string `json:"service,omitempty"`
	Pipe    string `json:"pipe,omitempty"`
	// PatienceMillis is the silence after which the dialler breaks a link. The
	// other side goes by it too, so that nodes may differ in their timeouts.
	PatienceMillis uint32 `json:"patienceMillis,omitempty"`
	// Rival is a twin's claim to the listener's id.
	Rival *claim `json:"rival,omitempty"`
}

// welcome is the answer to a hello.
type welcome struct {
	From      Peer          `json:"from"`
	Protocols version.Range `json:"protocols,omitzero"`
	Standing  standing      `json:"standing,omitempty"`
	Refusal   string        `json:"refusal,omitempty"`
	// Twin is the claim to the dialler's id for which it is refused.
	Twin *claim `json:"twin,omitempty"`
	// Sealed says that the node takes only sealed connections. From is then empty.
	Sealed bool `json:"sealed,omitempty"`

	// protocol is what the dialler makes of the two ranges.
	protocol version.Protocol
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
		return greeting, fmt.Errorf("%w: a greeting of version %d meets version %d", errMalformed, preface[1], wireVersion)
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

// agree returns the version to speak with a node that has greeted with a range, or with none.
func (b *Bus) agree(theirs version.Range) (version.Protocol, error) {
	return b.protocols.Agree(cmp.Or(theirs, version.Range{Oldest: version.First, Newest: version.First}))
}

func isMismatch(err error) bool {
	_, is := errors.AsType[*version.MismatchError](err)
	return is
}

// dialNode connects to the newest address of the node h.To.
func (b *Bus) dialNode(ctx context.Context, h hello) (*stream, error) {
	known, found := b.Lookup(h.To)
	if !found {
		return nil, errNoAddress
	}
	s, peer, err := b.dial(ctx, known.Addr, h)
	if err != nil {
		if stateAfter(err).silent() && ctx.Err() == nil {
			b.setSilent(known, true)
		}
		return nil, err
	}
	if err := b.attach(s, peer); err != nil {
		_ = s.Close()
		return nil, fmt.Errorf("%w: %w", errRejected, err)
	}
	return s, nil
}

// dial connects to a node that accepts the greeting, within the timeout.
func (b *Bus) dial(ctx context.Context, addr netip.AddrPort, h hello) (*stream, Peer, error) {
	s, w, err := b.shakeHands(ctx, addr, h, b.timeout)
	if err == nil && w.Twin != nil {
		b.contest(*w.Twin)
	}
	switch {
	case h.To != "" && w.From.ID != "" && w.From.ID != h.To:
		err = errReplaced
	case err == nil && w.Refusal != "":
		err = fmt.Errorf("%w: %.200q", errRejected, w.Refusal)
	}
	if err != nil {
		if s != nil {
			_ = s.Close()
		}
		b.complain(cannotLink, addr, err)
		return nil, Peer{}, err
	}
	return s, w.From, nil
}

const cannotLink = "Cannot link to a node on the cluster bus"

// shakeHands connects and trades greetings, within the timeout. It returns the other
// side's even if the two share no version.
func (b *Bus) shakeHands(ctx context.Context, addr netip.AddrPort, h hello, toConnect time.Duration) (*stream, welcome, error) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	s, err := b.connect(ctx, addr, toConnect)
	if err != nil {
		return nil, welcome{}, err
	}
	keep := closeWhenDone(ctx, s.socket)
	w, err := b.greet(s, h)
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		_ = s.Close()
		return nil, w, err
	}
	s.protocol = w.protocol
	return s, w, nil
}

// connect makes a connection that has passed the guard, before ctx ends. The other
// host must accept it within toConnect.
func (b *Bus) connect(ctx context.Context, addr netip.AddrPort, toConnect time.Duration) (*stream, error) {
	connecting, cancel := context.WithTimeout(ctx, toConnect)
	defer cancel()
	conn, err := b.sockets.dial(connecting, addr)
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

func (b *Bus) greet(s *stream, h hello) (welcome, error) {
	if h.Service != claimService {
		b.adoptLocalIP(s)
	}
	h.From, h.Protocols = b.Self(), b.protocols
	if err := writeGreeting(s, h); err != nil {
		return welcome{}, err
	}
	w, err := readGreeting[welcome](s)
	if err != nil {
		return welcome{}, err
	}
	if w.Sealed {
		return welcome{}, errUnsealed
	}
	if err := w.From.validate(); err != nil {
		return welcome{}, fmt.Errorf("%w: %w", errMalformed, err)
	}
	w.protocol, err = b.agree(w.Protocols)
	return w, err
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
