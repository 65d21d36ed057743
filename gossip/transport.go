package gossip

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/hashicorp/memberlist"
)

// maxWaitingPackets bounds the packets that memberlist has yet to read. More
// are dropped, as the network might have done.
const maxWaitingPackets = 256

// transport lends the bus port to one memberlist, until ctx ends.
type transport struct {
	ctx     context.Context
	bus     *Bus
	addr    netip.AddrPort
	packets chan *memberlist.Packet
	streams chan net.Conn
}

var _ memberlist.NodeAwareTransport = (*transport)(nil)

func newTransport(ctx context.Context, b *Bus, announced netip.AddrPort) *transport {
	return &transport{
		ctx: ctx, bus: b, addr: announced,
		packets: make(chan *memberlist.Packet, maxWaitingPackets), streams: make(chan net.Conn),
	}
}

func (t *transport) takePacket(p *memberlist.Packet) {
	select {
	case t.packets <- p:
	default:
	}
}

// serveStream returns when memberlist has finished with the connection.
func (t *transport) serveStream(conn net.Conn) {
	lent, closed := t.lend(conn)
	select {
	case t.streams <- lent:
	case <-closed:
	}
	<-closed
}

// lentConn is closed by memberlist, or when the transport ends.
type lentConn struct {
	net.Conn
	release context.CancelFunc
}

func (c lentConn) Close() error {
	c.release()
	return nil
}

func (t *transport) lend(conn net.Conn) (lent net.Conn, closed <-chan struct{}) {
	ctx, release := context.WithCancel(t.ctx)
	closeWhenDone(ctx, conn)
	return lentConn{conn, release}, ctx.Done()
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return t.addr.Addr().AsSlice(), int(t.addr.Port()), nil
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }

// Shutdown leaves the sockets open: they belong to the bus.
func (t *transport) Shutdown() error { return nil }

func (t *transport) WriteTo(packet []byte, addr string) (time.Time, error) {
	return t.WriteToAddress(packet, memberlist.Address{Addr: addr})
}

func (t *transport) WriteToAddress(packet []byte, addr memberlist.Address) (time.Time, error) {
	if t.bus.guard.seals() {
		id, _, _ := strings.Cut(addr.Name, "@")
		t.bus.members.sendSealed(id, packet)
		return time.Now(), nil
	}
	to, err := netip.ParseAddrPort(addr.Addr)
	if err == nil {
		t.bus.sent.add(packet)
		err = t.bus.sockets.sendPacket(packet, to)
	}
	return time.Now(), err
}

func (t *transport) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	to, err := netip.ParseAddrPort(addr)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	conn, err := t.bus.connect(ctx, to, timeout)
	if err != nil {
		return nil, err
	}
	lent, _ := t.lend(conn)
	return lent, nil
}

func (t *transport) DialAddressTimeout(addr memberlist.Address, timeout time.Duration) (net.Conn, error) {
	return t.DialTimeout(addr.Addr, timeout)
}
